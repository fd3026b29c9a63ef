#include "term/nodes.h"

#include <algorithm>
#include <limits>

#include "base/budget.h"

namespace kerneq::term {
namespace {

constexpr std::size_t kInitialSlots = 256;
constexpr std::size_t kMaxNodes = std::numeric_limits<std::int32_t>::max();

std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const __uint128_t product = static_cast<__uint128_t>(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xd6e8feb86659fd93U);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

std::uint64_t pack(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32U | low; }

}  // namespace

Nodes::Nodes() : slots_(kInitialSlots) {}

template <class Matches>
Nodes::Slot& Nodes::find(std::uint32_t hash, Matches matches) {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = hash & mask;; at = (at + 1) & mask) {
    Slot& slot = slots_[at];
    if (slot.index_plus_one == 0 || (slot.hash == hash && matches(nodes_[slot.index_plus_one - 1]))) return slot;
  }
}

std::uint32_t Nodes::add(Slot& slot, std::uint32_t hash, const Node& node) {
  if (nodes_.size() == kMaxNodes) throw LimitReached("one CTA computes more than 2^31 different terms");
  nodes_.push_back(node);
  const auto size = static_cast<std::uint32_t>(nodes_.size());
  slot = {hash, size};
  if (2 * nodes_.size() > slots_.size()) grow();
  return size - 1;
}

void Nodes::grow() {
  std::vector<Slot> old(2 * slots_.size());
  old.swap(slots_);
  for (const Slot& slot : old) {
    if (slot.index_plus_one != 0) find(slot.hash, [](const Node&) { return false; }) = slot;
  }
}

std::uint32_t Nodes::intern(const Node& node) {
  const std::uint32_t kind = static_cast<unsigned>(node.op) << 16U | node.width << 8U | node.detail;
  const auto hash =
      static_cast<std::uint32_t>(mix(mix(node.left.bits(), node.right.bits()), pack(node.condition, kind)));
  Slot& slot = find(hash, [&](const Node& other) { return other == node; });
  return slot.index_plus_one != 0 ? slot.index_plus_one - 1 : add(slot, hash, node);
}

std::uint32_t Nodes::intern(std::span<const Run> sum) {
  std::uint64_t state = 0;
  for (const Run& run : sum) {
    state = mix(state + mix(run.left.bits(), run.right.bits()), pack(run.left_step, run.right_step) + run.count);
  }
  const auto hash = static_cast<std::uint32_t>(state);
  Slot& slot =
      find(hash, [&](const Node& other) { return other.op == Op::sum && std::ranges::equal(runs(other), sum); });
  if (slot.index_plus_one != 0) return slot.index_plus_one - 1;
  const Node node{.left = TermId(runs_.size()), .right = TermId(sum.size()), .op = Op::sum};
  runs_.insert(runs_.end(), sum.begin(), sum.end());
  for (const Run& run : sum) products_ += run.count;
  return add(slot, hash, node);
}

void Nodes::freeze() {
  slots_ = std::vector<Slot>();
  nodes_.shrink_to_fit();
  runs_.shrink_to_fit();
}

}  // namespace kerneq::term
