// The reads of a granule that a bulk copy has filled, or that are themselves asynchronous, in one word.
//
// A pipeline overwrites each buffer thousands of times in one epoch, so its writes cannot all be hazards. Few agents
// read a buffer, and each reads a whole tile at one time, so the granules of a tile share one short list of them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <span>
#include <vector>

#include "exec/cta/clock.h"

namespace kerneq::exec {

class ReaderLists {
 public:
  /// An agent's latest read.
  struct Read {
    Agent agent = 0;
    Time time = 0;

    bool operator==(const Read&) const = default;
  };

  /// Lists are numbered after all agents.
  static constexpr Agent kEmpty = Agent{1} << 31U;
  static constexpr Agent kUnlisted = ~Agent{0};
  [[nodiscard]] static bool is_list(Agent reader) { return reader >= kEmpty && reader != kUnlisted; }

  [[nodiscard]] std::span<const Read> operator[](Agent list) const { return lists_[list - kEmpty]; }
  /// `kUnlisted` if that would be long, or there are too many.
  [[nodiscard]] Agent with(Agent list, const Read& read) {
    if (read != read_) made_.clear();
    read_ = read;
    const auto [made, is_new] = made_.try_emplace(list);
    if (is_new) made->second = add(lists_[list - kEmpty]);
    return made->second;
  }

 private:
  /// CUTLASS has all 32 threads of a warp store each tile.
  static constexpr std::size_t kLongest = 40;
  static constexpr std::size_t kMostLists = 1U << 21U;
  using List = absl::InlinedVector<Read, 2>;

  Agent add(List list) {
    auto* const own = std::ranges::find(list, read_.agent, &Read::agent);
    if (own != list.end()) list.erase(own);
    if (list.size() == kLongest || lists_.size() == kMostLists) return kUnlisted;
    list.push_back(read_);
    lists_.push_back(std::move(list));
    return kEmpty + static_cast<Agent>(lists_.size() - 1);
  }

  std::vector<List> lists_{1};
  Read read_;
  absl::flat_hash_map<Agent, Agent> made_;  ///< by adding `read_`
};

}  // namespace kerneq::exec
