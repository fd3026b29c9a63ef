// The arena and the hash table under a store. It shares equal nodes, and knows nothing of what they mean.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "term/term.h"

namespace kerneq::term {

struct Node {
  TermId left;                  ///< for a leaf, its payload; for a sum, the position of its first run
  TermId right;                 ///< for a sum, the number of its runs
  std::uint32_t condition = 0;  ///< for a select, the index of its condition
  Op op = Op::constant;
  std::uint8_t width = 0;
  std::uint8_t detail = 0;  ///< a format or a first bit; for a select, the flags of its condition
  std::uint8_t arms = 0;    ///< for a small tree of selects whose leaves are all constants, the number of leaves

  bool operator==(const Node&) const = default;
};

class Nodes {
 public:
  Nodes();

  /// The index of an equal node, which is added if it is new.
  [[nodiscard]] std::uint32_t intern(const Node& node);
  [[nodiscard]] std::uint32_t intern(std::span<const Run> sum);

  [[nodiscard]] const Node& operator[](TermId term) const { return nodes_[term.index()]; }
  [[nodiscard]] std::span<const Run> runs(TermId sum) const { return runs((*this)[sum]); }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] std::size_t weight() const { return nodes_.size() + products_; }
  void freeze();

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t index_plus_one = 0;
  };

  [[nodiscard]] std::span<const Run> runs(const Node& sum) const {
    return std::span(runs_).subspan(sum.left.bits(), sum.right.bits());
  }
  template <class Matches>
  Slot& find(std::uint32_t hash, Matches matches);
  std::uint32_t add(Slot& slot, std::uint32_t hash, const Node& node);
  void grow();

  std::vector<Node> nodes_;
  std::vector<Run> runs_;
  std::vector<Slot> slots_;
  std::size_t products_ = 0;
};

}  // namespace kerneq::term
