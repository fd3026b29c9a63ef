#include "ptx/maths/values.h"

#include <algorithm>

namespace kerneq::ptx::maths {
namespace {

constexpr unsigned most_constants = 4;
constexpr unsigned most_choice_steps = 1000;

}  // namespace

Value Values::intern(Node node) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(node), end());
  if (!is_new) return entry->second;
  const Node& made = entry->first;
  unsigned constants = made.op == Op::constant ? 1 : 0;
  if (made.op == Op::choice && made.bits > 1) {
    const unsigned then = nodes_[made.sources[1].id / 2].constants;
    const unsigned otherwise = nodes_[made.sources[2].id / 2].constants;
    if (then != 0 && otherwise != 0 && then + otherwise <= most_constants) constants = then + otherwise;
  }
  nodes_.push_back({&made, constants});
  return entry->second;
}

Value Values::constant(unsigned bits, std::uint64_t number) {
  return intern({Op::constant, bits, {}, number & (top_bit(bits) - 1)}).flipped((number & top_bit(bits)) != 0);
}

std::optional<std::uint64_t> Values::as_constant(Value value) const {
  const Entry& entry = nodes_[value.id / 2];
  if (entry.constants != 1) return std::nullopt;
  return entry.node->number | (value.is_flipped() ? top_bit(entry.node->bits) : 0);
}

std::optional<Value> Values::first_test(Value value) const {
  const Node& node = (*this)[value];
  if (node.op == Op::choice) return node.sources[0];
  if (node.bits == 1 && !as_constant(value)) return value.plain();
  return std::nullopt;
}

Value Values::given(Value value, Value test, bool holds) {
  if (first_test(value) != test) return value;
  const Value result = value.plain() == test ? constant(1, holds ? 1 : 0) : (*this)[value].sources[holds ? 1 : 2];
  return result.flipped(value.is_flipped());
}

// The latest test comes first, so that a running maximum grows by one node at each step.
std::optional<Value> Values::choose_within(Value condition, Value then, Value otherwise, unsigned& steps) {
  if (const auto known = as_constant(condition)) return *known != 0 ? then : otherwise;
  if (then == otherwise) return then;
  if (const auto found = choices_.find(std::tuple(condition, then, otherwise)); found != choices_.end())
    return found->second;
  if (++steps > most_choice_steps) return std::nullopt;

  const Value test = *std::max({first_test(condition), first_test(then), first_test(otherwise)});
  const auto arm = [&](bool holds) {
    return choose_within(given(condition, test, holds), given(then, test, holds), given(otherwise, test, holds), steps);
  };
  const std::optional<Value> high = arm(true);
  const std::optional<Value> low = high ? arm(false) : std::nullopt;
  if (!low) return std::nullopt;

  const unsigned bits = (*this)[then].bits;
  const bool flip = high->is_flipped();
  Value result = *high;
  if (bits == 1 && as_constant(*high) && *low == high->flipped()) {
    result = test.flipped(!flip);
  } else if (*high != *low) {
    result = intern({Op::choice, bits, {test, high->flipped(flip), low->flipped(flip)}}).flipped(flip);
  }
  choices_.emplace(std::tuple(condition, then, otherwise), result);
  return result;
}

Value Values::choose(Value condition, Value then, Value otherwise) {
  const unsigned bits = (*this)[then].bits;
  if ((*this)[condition].bits != 1 || (*this)[otherwise].bits != bits) return unknown(bits);
  unsigned steps = 0;
  const std::optional<Value> result = choose_within(condition, then, otherwise, steps);
  return result ? *result : unknown(bits);
}

/// An operation on constants and one choice among constants is such a choice itself.
std::optional<Value> Values::tabulate(const Node& node) {
  std::optional<std::size_t> varying;
  for (std::size_t at = 0; at < node.sources.size(); ++at) {
    const unsigned constants = nodes_[node.sources[at].id / 2].constants;
    if (constants == 0 || (constants > 1 && varying)) return std::nullopt;
    if (constants > 1) varying = at;
  }
  if (!varying) {
    const std::optional<std::uint64_t> folded = fold(*this, node);
    return folded ? std::optional(constant(node.bits, *folded)) : std::nullopt;
  }
  const Value test = *first_test(node.sources[*varying]);
  const auto arm = [&](bool holds) {
    Node part = node;
    part.sources[*varying] = given(part.sources[*varying], test, holds);
    return make(std::move(part));
  };
  const Value then = arm(true);
  return choose(test, then, arm(false));
}

Value Values::make(Node node) {
  if (node.op == Op::choice) return choose(node.sources[0], node.sources[1], node.sources[2]);
  if (node.sources.empty() || node.op == Op::carried) return intern(std::move(node));
  if (const auto table = tabulate(node)) return *table;
  if (const auto normal = normalise(*this, node)) return *normal;
  return intern(std::move(node));
}

Value Values::substitute(Value value, Substitution& substitution) {
  if (const auto found = substitution.find(value.plain()); found != substitution.end())
    return found->second.flipped(value.is_flipped());
  Node node = (*this)[value];
  if (node.sources.empty()) return value;
  for (Value& source : node.sources) source = substitute(source, substitution);
  const Value result = make(std::move(node));
  substitution.emplace(value.plain(), result);
  return result.flipped(value.is_flipped());
}

}  // namespace kerneq::ptx::maths
