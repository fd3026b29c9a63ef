// Sets of numbers as hash-consed Patricia tries: equal sets have one id, and a union shares what it does not change.
//
// Adding one element costs a logarithm, so all the prefixes of a long chain of `max` are near-linear together.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace kerneq::decide {

enum class SetId : std::uint32_t {};

class Sets {
 public:
  struct Node {
    std::uint32_t prefix = 0;  ///< the bits above `bit`, which all elements share; for a singleton, its element
    std::uint32_t bit = 0;     ///< the highest in which elements differ; 0 for a singleton
    std::uint32_t size = 1;
    SetId low{};  ///< the elements without `bit`
    SetId high{};
  };

  [[nodiscard]] SetId singleton(std::uint32_t element);
  [[nodiscard]] SetId unite(SetId a, SetId b);

  [[nodiscard]] const Node& operator[](SetId set) const { return nodes_[static_cast<std::size_t>(set)]; }
  [[nodiscard]] std::size_t count() const { return nodes_.size(); }

 private:
  SetId merge(SetId a, SetId b);
  SetId branch(SetId low, SetId high);

  std::vector<Node> nodes_;
  absl::flat_hash_map<std::uint32_t, SetId> singletons_;
  absl::flat_hash_map<std::pair<SetId, SetId>, SetId> branches_;
  absl::flat_hash_map<std::pair<SetId, SetId>, SetId> unions_;
};

}  // namespace kerneq::decide
