#include "decide/masks/facts.h"

#include "decide/prove/finiteness.h"
#include "term/walk.h"

namespace kerneq::masks {

using term::Op;
using term::TermId;

std::vector<std::pair<TermId, TermId>> products_of(const term::Store& store, TermId sum) {
  std::vector<std::pair<TermId, TermId>> products;
  for (const term::Run& run : store.runs(sum)) {
    for (std::uint32_t i = 0; i < run.count; ++i) products.emplace_back(run.left_at(i), run.right_at(i));
  }
  return products;
}

void Facts::spend(std::size_t steps) {
  constexpr std::size_t kMostSteps = std::size_t{1} << 26U;
  budget_.poll();
  if ((steps_ += steps) > kMostSteps) throw TooTangled{};
}

Fact Facts::operator[](TermId term) {
  constexpr std::uint32_t kMostNodes = 1U << 21U;
  const auto finish = [&](TermId node) {
    budget_.poll();
    const Fact fact = node.sort() == term::Sort::truth  ? of_condition(node)
                      : node.sort() == term::Sort::real ? of_real(node)
                                                        : Fact{};
    // A diagram is named by its root, which was made after all its other nodes.
    if (static_cast<std::uint32_t>(std::max({fact.holds, fact.zero, fact.positive})) > kMostNodes) throw TooTangled{};
    facts_.emplace(node, fact);
  };
  term::walk(
      store_, term, [&](TermId node) { return facts_.contains(node); }, finish);
  return known(term);
}

Fact Facts::of_condition(TermId term) {
  const Op op = store_.op(term);
  if (op == Op::constant) return {.holds = paths.where(term)};
  const term::Operands operands = store_.operands(term);
  const Fact x = known(operands.front());
  const Fact y = known(operands.back());
  switch (op) {
    case Op::logical_not: return {.holds = paths.negation(x.holds), .on_reals = x.on_reals};
    case Op::logical_and: return {.holds = paths.both(x.holds, y.holds), .on_reals = x.on_reals || y.on_reals};
    case Op::logical_or: return {.holds = paths.either(x.holds, y.holds), .on_reals = x.on_reals || y.on_reals};
    case Op::select: {
      const Fact then = known(operands[1]);
      return {.holds = choose(x.holds, then.holds, y.holds), .on_reals = x.on_reals || then.on_reals || y.on_reals};
    }
    default: break;
  }
  if (operands.front().sort() == term::Sort::word) {
    guards_.push_back(term);
    return {.holds = paths.where(term)};
  }
  Path holds = paths.where(term);
  const auto settle = [&](Path where, bool truth) {
    holds = truth ? paths.either(holds, where) : without(holds, where);
  };
  settle(paths.both(x.zero, y.zero), op == Op::less_equal || op == Op::equal);
  settle(paths.both(x.zero, y.positive), op != Op::equal);
  settle(paths.both(x.positive, y.zero), op == Op::differs);
  if (op != Op::differs) settle(paths.either(x.nan, y.nan), false);
  if (const auto tested = prove::tested_for_finiteness(store_, term))
    settle(paths.negation(known(*tested).doubtful), true);
  return {.holds = holds, .on_reals = true};
}

Fact Facts::sum(const Fact& x, const Fact& y) {
  const Path rises = paths.both(x.positive, paths.either(y.positive, y.zero));
  return {paths.both(x.zero, y.zero), paths.either(rises, paths.both(x.zero, y.positive)),
          paths.either(x.spoiled, y.spoiled), paths.either(x.doubtful, y.doubtful), paths.either(x.nan, y.nan)};
}

Fact Facts::product(const Fact& x, const Fact& y) {
  const Path doubtful = paths.either(x.doubtful, y.doubtful);
  return {without(paths.either(x.zero, y.zero), doubtful), paths.both(x.positive, y.positive),
          paths.either(x.spoiled, y.spoiled), doubtful,
          paths.either(paths.both(x.zero, y.spoiled), paths.both(x.spoiled, y.zero))};
}

Fact Facts::of_select(const term::Operands& operands) {
  const Path test = known(operands[0]).holds;
  const Fact x = known(operands[1]);
  const Fact y = known(operands[2]);
  if (!is_guard(test)) {
    return {paths.both(x.zero, y.zero), paths.both(x.positive, y.positive), paths.both(x.spoiled, y.spoiled),
            paths.either(x.doubtful, y.doubtful), paths.both(x.nan, y.nan)};
  }
  return {choose(test, x.zero, y.zero), choose(test, x.positive, y.positive), choose(test, x.spoiled, y.spoiled),
          choose(test, x.doubtful, y.doubtful), choose(test, x.nan, y.nan)};
}

Fact Facts::of_partial(TermId term, const prove::Obligation& obligation) {
  const term::Operands operands = store_.operands(term);
  const Fact x = known(operands.front());
  const Fact needed = known(obligation.operand);
  Fact fact{.doubtful = paths.either(x.doubtful, known(operands.back()).doubtful)};
  if (ranges_.doubtful(term))
    fact.doubtful =
        is_on_sign(obligation.need) ? paths.either(fact.doubtful, paths.negation(needed.positive)) : Path::always;
  if (store_.op(term) != Op::divide) return fact;
  fact.zero = without(x.zero, fact.doubtful);
  fact.positive = paths.both(x.positive, needed.positive);
  fact.spoiled = paths.either(x.spoiled, needed.zero);
  fact.nan = paths.both(x.zero, needed.zero);
  return fact;
}

Fact Facts::of_real(TermId term) {
  if (const auto value = store_.literal_value(term)) {
    const auto where = [](bool truth) { return truth ? Path::always : Path::never; };
    const bool is_finite = !term.has(TermId::kNonFinite);
    return {.zero = where(*value == 0),
            .positive = where(is_finite && *value > 0),
            .doubtful = where(!is_finite),
            .varies = false};
  }
  const Op op = store_.op(term);
  const term::Operands operands = store_.operands(term);
  Fact fact;
  if (const auto obligation = prove::obligation_of(store_, term)) {
    fact = of_partial(term, *obligation);
  } else if (op == Op::select) {
    fact = of_select(operands);
  } else if (op == Op::add || op == Op::multiply) {
    fact =
        op == Op::add ? sum(known(operands[0]), known(operands[1])) : product(known(operands[0]), known(operands[1]));
  } else if (op == Op::sum) {
    fact.zero = Path::always;
    for (const term::Run& run : store_.runs(term)) {
      for (std::uint32_t i = 0; i < run.count; ++i)
        fact = sum(fact, product(known(run.left_at(i)), known(run.right_at(i))));
    }
  } else {
    for (const TermId operand : operands) fact.doubtful = paths.either(fact.doubtful, known(operand).doubtful);
    if (op == Op::exp || op == Op::exp2) fact.positive = paths.negation(fact.doubtful);
    // Dividing by a literal that is not 0 leaves no obligation.
    if (op == Op::negate || op == Op::divide) fact.zero = without(known(operands[0]).zero, fact.doubtful);
  }
  fact.guarded = op == Op::select;
  fact.has_power = op == Op::exp || op == Op::exp2;
  fact.varies =
      operands.empty() || op == Op::sum || std::ranges::any_of(operands, [&](TermId x) { return known(x).varies; });
  const bool passes_nan = op != Op::select && op != Op::max && op != Op::min && op != Op::pow;
  term::for_each_node_operand(store_, term, [&](TermId operand) {
    if (passes_nan) fact.nan = paths.either(fact.nan, known(operand).nan);
    fact.guarded |= known(operand).guarded;
    fact.has_power |= known(operand).has_power;
  });
  fact.spoiled = paths.either(fact.spoiled, fact.nan);
  return fact;
}

}  // namespace kerneq::masks
