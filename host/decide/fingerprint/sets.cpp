#include "decide/fingerprint/sets.h"

#include <algorithm>
#include <bit>

namespace kerneq::decide {
namespace {

std::uint32_t bits_above(std::uint32_t number, std::uint32_t bit) { return number & ~(bit | (bit - 1)); }

}  // namespace

SetId Sets::singleton(std::uint32_t element) {
  const auto [known, is_new] = singletons_.try_emplace(element, static_cast<SetId>(nodes_.size()));
  if (is_new) nodes_.push_back({.prefix = element});
  return known->second;
}

SetId Sets::unite(SetId a, SetId b) {
  if (a == b) return a;
  if ((*this)[a].size == 1 || (*this)[b].size == 1) return merge(a, b);
  const std::pair<SetId, SetId> pair = std::minmax(a, b);
  if (const auto known = unions_.find(pair); known != unions_.end()) return known->second;
  const SetId united = merge(a, b);
  unions_.emplace(pair, united);
  return united;
}

// Each level of the recursion takes one bit, so it is at most 32 deep.
SetId Sets::merge(SetId a, SetId b) {
  if ((*this)[a].bit < (*this)[b].bit) std::swap(a, b);
  const Node wide = (*this)[a];
  const Node narrow = (*this)[b];
  if (wide.bit == 0 || bits_above(narrow.prefix, wide.bit) != wide.prefix) {
    return wide.prefix < narrow.prefix ? branch(a, b) : branch(b, a);
  }
  if (wide.bit == narrow.bit) {
    const SetId low = unite(wide.low, narrow.low);
    return branch(low, unite(wide.high, narrow.high));
  }
  if ((narrow.prefix & wide.bit) == 0) return branch(unite(wide.low, b), wide.high);
  return branch(wide.low, unite(wide.high, b));
}

SetId Sets::branch(SetId low, SetId high) {
  const auto [known, is_new] = branches_.try_emplace({low, high}, static_cast<SetId>(nodes_.size()));
  if (is_new) {
    const std::uint32_t prefix = (*this)[low].prefix;
    const std::uint32_t bit = std::bit_floor(prefix ^ (*this)[high].prefix);
    nodes_.push_back({bits_above(prefix, bit), bit, (*this)[low].size + (*this)[high].size, low, high});
  }
  return known->second;
}

}  // namespace kerneq::decide
