#include "exec/cta/lengths.h"

#include <algorithm>
#include <array>

#include "term/cases.h"
#include "term/ops.h"
#include "term/walk.h"
#include "term/word_values.h"

namespace kerneq::exec {

using term::Op;
using term::TermId;

std::optional<bool> Lengths::settle(TermId condition, TermId known) {
  constexpr std::size_t kMostWork = std::size_t{1} << 24U;
  if (known == term::kTrue || work_ > kMostWork) return std::nullopt;
  const auto [entry, is_new] = settled_.try_emplace({condition, known});
  if (is_new) entry->second = try_values(condition, known);
  return entry->second;
}

std::optional<bool> Lengths::try_values(TermId condition, TermId known) {
  TermId variable = condition;
  for (; !variable.is_variable(); ++work_) {
    const term::Operands in = store_.operands(variable);
    const auto* next = std::ranges::find_if(in, [&](TermId x) { return store_.op(x) != Op::constant; });
    if (next == in.end() || next->sort() == term::Sort::real || store_.op(variable) == Op::element) return std::nullopt;
    variable = *next;
  }
  const std::vector<std::uint64_t> values = term::few_values(store_, variable);
  if (values.empty()) return std::nullopt;
  Table& table = tables_[variable];
  table.emplace(variable, values);
  for (const TermId root : {condition, known}) {
    term::walk(
        store_, root, [&](TermId term) { return term.sort() == term::Sort::real || table.contains(term); },
        [&](TermId term) {
          work_ += 16 + table.emplace(term, compute(table, term, values.size())).first->second.size();
        });
  }
  const Column& tested = table.at(condition);
  const Column& reached = table.at(known);
  std::array<bool, kEither + 1> seen{};
  for (std::size_t i = 0; i < tested.size(); ++i) seen.at(tested[i]) |= reached.empty() || reached[i] != 0;
  return seen[kEither] || seen[0] == seen[1] ? std::nullopt : std::optional(seen[1]);
}

Lengths::Column Lengths::compute(const Table& table, TermId term, std::size_t count) const {
  const Op op = store_.op(term);
  if (op == Op::constant) return Column(count, store_.payload(term));
  const term::Operands in = store_.operands(term);
  absl::InlinedVector<const Column*, 3> columns;
  for (const TermId operand : in) {
    const auto found = table.find(operand);
    columns.push_back(found == table.end() || found->second.empty() ? nullptr : &found->second);
  }
  const bool is_logic = term.sort() == term::Sort::truth && !term::is_comparison(op);
  const auto missing = static_cast<std::size_t>(std::ranges::count(columns, nullptr));
  if (op == Op::element || missing == in.size() || (missing != 0 && !is_logic)) return {};

  const auto choose = [](std::uint64_t test, std::uint64_t then, std::uint64_t otherwise) {
    return test == 1 || then == otherwise ? then : test == 0 ? otherwise : kEither;
  };
  Column result(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto at = [&](std::size_t operand) { return columns[operand] != nullptr ? (*columns[operand])[i] : kEither; };
    switch (op) {
      case Op::select:
        if (!is_logic && at(0) == kEither) return {};
        result[i] = choose(at(0), at(1), at(2));
        break;
      case Op::logical_not: result[i] = choose(at(0), 0, 1); break;
      case Op::logical_and: result[i] = choose(at(0), at(1), 0); break;
      case Op::logical_or: result[i] = choose(at(0), 1, at(1)); break;
      case Op::concat: result[i] = at(0) << store_.width(in[1]) | at(1); break;
      case Op::extract: result[i] = at(0) >> store_.first_bit(term) & low_mask(store_.width(term)); break;
      case Op::sign_extend: result[i] = sign_extend(at(0), store_.width(in[0])) & low_mask(store_.width(term)); break;
      default: result[i] = term::word_result(op, store_.width(in[0]), at(0), at(1));
    }
  }
  return result;
}

}  // namespace kerneq::exec
