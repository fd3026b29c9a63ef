#include "term/rules.h"

#include <array>
#include <limits>

namespace kerneq::term {
namespace {

/// The table by operation, for stores of one kind.
class RuleIndex {
 public:
  using Apply = decltype(Rule::apply);

  explicit RuleIndex(Arithmetic arithmetic) {
    for (const Rule& rule : rules()) {
      if (arithmetic == Arithmetic::machine && rule.holds != Rule::Holds::always) continue;
      for (const Op op : rule.ops) by_op_[static_cast<std::size_t>(op)].push_back(rule.apply);
    }
  }
  [[nodiscard]] std::span<const Apply> operator[](Op op) const { return by_op_[static_cast<std::size_t>(op)]; }

 private:
  std::array<std::vector<Apply>, std::numeric_limits<std::uint8_t>::max() + 1> by_op_;
};

}  // namespace

std::span<const Rule> rules() {
  static const std::vector<Rule> kTable = [] {
    std::vector<Rule> table;
    for (const auto section : {logic_rules, real_rules, word_rules, packing_rules})
      std::ranges::move(section(), std::back_inserter(table));
    return table;
  }();
  return kTable;
}

Rewritten simplify(Store& store, const Application& application) {
  static const RuleIndex kAll(Arithmetic::exact);
  static const RuleIndex kForMachine(Arithmetic::machine);
  for (const auto apply : (store.arithmetic() == Arithmetic::machine ? kForMachine : kAll)[application.op]) {
    if (const Rewritten result = apply(store, application)) return result;
  }
  return std::nullopt;
}

std::vector<Op> ops_of(Family family) {
  std::vector<Op> ops;
  for (const Operator& row : kOperators) {
    if (row.family == family) ops.push_back(row.op);
  }
  return ops;
}

TermId into_arms(Store& store, Application application, TermId Application::*operand) {
  return on_each_arm(store, application.*operand, [&](TermId arm) {
    application.*operand = arm;
    return store.make(application);
  });
}

}  // namespace kerneq::term
