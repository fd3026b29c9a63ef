// The granules of one allocation, made as they are touched.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "exec/memory/shadow.h"

namespace kerneq::exec {

class Region {
 public:
  /// A dense region has a table of all its pages, and a sparse one a hash map.
  Region(unsigned granule_bytes, bool dense) : shift_(std::countr_zero(granule_bytes)), dense_(dense) {}

  [[nodiscard]] unsigned granule_bytes() const { return 1U << shift_; }
  [[nodiscard]] bool untouched() const { return pages_.empty(); }
  /// Only while it is untouched.
  void set_granule_bytes(unsigned bytes) { shift_ = std::countr_zero(bytes); }

  [[nodiscard]] Granule& at(std::int64_t offset) {
    const auto index = static_cast<std::uint64_t>(offset) >> shift_;
    const std::uint64_t number = index / kPageGranules;
    Page* page = number < table_.size() ? table_[number] : nullptr;
    return (page != nullptr ? *page : find_or_add(number))[index % kPageGranules];
  }

  /// Calls `visit(offset, granule)` on those that were touched, in order, and if it is dense on their neighbours.
  template <class Visit>
  void for_each(Visit visit) {
    std::ranges::sort(pages_);
    for (const auto& [number, page] : pages_) {
      for (std::uint64_t i = 0; i < kPageGranules; ++i) {
        if (dense_ || (*page)[i].touched)
          visit(static_cast<std::int64_t>((number * kPageGranules + i) << shift_), (*page)[i]);
      }
    }
  }

 private:
  /// Two elements of the widest type, in the narrowest granules, so that no element straddles pages.
  static constexpr std::uint64_t kPageGranules = 16;
  using Page = std::array<Granule, kPageGranules>;

  [[gnu::noinline]] Page& find_or_add(std::uint64_t number) {
    if (dense_ && number >= table_.size()) table_.resize(2 * number + 1);
    Page*& page = dense_ ? table_[number] : map_[number];
    if (page == nullptr) page = pages_.emplace_back(number, std::make_unique<Page>()).second.get();
    return *page;
  }

  unsigned shift_;
  bool dense_;
  std::vector<std::pair<std::uint64_t, std::unique_ptr<Page>>> pages_;
  std::vector<Page*> table_;
  absl::flat_hash_map<std::uint64_t, Page*> map_;
};

}  // namespace kerneq::exec
