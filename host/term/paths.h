// Path conditions, as binary decision diagrams over the conditions of branches.
//
// The form is canonical, so paths that have all met again are `always`, however the branches were tangled.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "term/bounds.h"

namespace kerneq::term {

enum class Path : std::uint32_t { never, always };

class Paths {
 public:
  explicit Paths(Store& store);

  /// The path on which an unmarked condition holds.
  [[nodiscard]] Path where(TermId condition);
  [[nodiscard]] Path both(Path a, Path b) { return choose(a, b, Path::never); }
  [[nodiscard]] Path either(Path a, Path b) { return choose(a, Path::always, b); }
  [[nodiscard]] Path negation(Path path) { return choose(path, Path::never, Path::always); }
  /// A simple path that agrees with `path` wherever `known` holds.
  [[nodiscard]] Path given(Path path, Path known);

  [[nodiscard]] TermId condition(Path path) { return path == Path::always ? kTrue : build_condition(path); }
  /// What holds of words all along the path. The reference lasts until the next call.
  [[nodiscard]] const Premises& premises(Path path);
  /// The most branches that the path depends on at once.
  [[nodiscard]] std::uint32_t depth(Path path) const { return node(path).depth; }

 private:
  struct Node {
    std::uint32_t level = 0;  ///< later branches are higher, and nearer the root
    Path then{};
    Path otherwise{};
    std::uint32_t depth = 0;
    TermId condition;
  };

  [[nodiscard]] const Node& node(Path path) const { return nodes_[static_cast<std::size_t>(path)]; }
  [[nodiscard]] Path arm(Path path, std::uint32_t level, bool taken) const;
  Path make(std::uint32_t level, Path then, Path otherwise);
  Path choose(Path test, Path then, Path otherwise);
  TermId build_condition(Path path);

  Store& store_;
  std::vector<Node> nodes_;
  std::vector<TermId> branches_;  ///< by level
  absl::flat_hash_map<TermId, std::uint32_t> levels_;
  absl::flat_hash_map<std::tuple<std::uint32_t, Path, Path>, Path> unique_;
  absl::flat_hash_map<std::tuple<Path, Path, Path>, Path> chosen_;
  absl::flat_hash_map<std::pair<Path, Path>, Path> simplified_;
  absl::flat_hash_map<Path, Premises> premises_;
};

}  // namespace kerneq::term
