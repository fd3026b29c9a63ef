#include "certify/sample.h"

#include <algorithm>

#include "term/ops.h"
#include "term/table.h"

namespace kerneq::certify {
namespace {

using term::Op;
using term::TermId;

/// Whether something changes where the last operand is 0.
bool has_pole(Op op) { return op == Op::divide || (term::is_function(op) && term::function_of(op).domain.low == 0); }

/// At random, but a constant only if there is nothing else. None for a leaf.
std::optional<TermId> any_operand(const term::Store& store, TermId term, std::mt19937_64& random) {
  term::Operands in = store.operands(term);
  if (store.op(term) == Op::sum) {
    const term::Run& run = store.runs(term)[random() % store.runs(term).size()];
    const auto i = static_cast<std::uint32_t>(random() % run.count);
    in = {run.left_at(i), run.right_at(i)};
  }
  if (in.empty()) return std::nullopt;
  const std::size_t drawn = random() % in.size();
  return store.op(in[drawn]) == Op::constant ? in[(drawn + 1) % in.size()] : in[drawn];
}

}  // namespace

void Sample::add(exec::Element element, bool even_if_same) {
  Cell added{element};
  for (std::size_t side = 0; side < 2; ++side) {
    const exec::Span span = programs_[side]->contents(element.tensor).at(element.position);
    const std::uint64_t weight =
        span.source == nullptr || span.source->loops.empty() ? 0 : reduce::expanded_weight(span);
    if (weight > most_unrolled_) weight_in_loops_ += weight;
    const exec::Cell cell = (weight > most_unrolled_ ? keeping_ : unrolling_).cell(element.tensor, span);
    const TermId value = store_.exact(cell.value);
    const TermId nothing = value.sort() == term::Sort::real ? term::kZero : store_.word(store_.width(value), 0);
    added.terms[side] = store_.select(cell.written, value, nothing);
  }
  if (even_if_same || added.terms[0] != added.terms[1] || added.terms[0].has(TermId::kPartial)) cells_.push_back(added);
}

void Sample::close() {
  std::vector<TermId> roots;
  for (const Cell& cell : cells_) roots.insert(roots.end(), cell.terms.begin(), cell.terms.end());
  cone_.emplace(store_, roots, turns_);
  term::Table<char> is_constant;
  cone_->for_each_node([&](TermId term) {
    const Op op = store_.op(term);
    const auto is_fixed = [&](TermId operand) { return !operand.is_variable() && is_constant.contains(operand); };
    const auto has_fixed_factors = [&](const term::Run& run) {
      for (std::uint32_t i = 0; i < run.count; ++i) {
        if (!is_fixed(run.left_at(i)) || !is_fixed(run.right_at(i))) return false;
      }
      return true;
    };
    if (!(op == Op::sum ? std::ranges::all_of(store_.runs(term), has_fixed_factors)
                        : std::ranges::all_of(store_.operands(term), is_fixed)))
      return;
    is_constant.entry(term) = 1;
    if (term.sort() == term::Sort::real && op != Op::constant && op != Op::mark) expressions_.push_back(term);
  });
  for (const TermId term : cone_->outer_nodes()) {
    const Op op = store_.op(term);
    if (term::is_comparison(op) || (has_pole(op) && !is_constant.contains(store_.operands(term).back())))
      boundaries_.push_back(term);
  }
}

std::vector<Number> Sample::constants() const {
  std::vector<Number> found;
  for (const TermId term : cone_->outer_nodes()) {
    if (store_.op(term) != Op::constant) continue;
    if (const auto literal = store_.literal_value(term); literal && std::isfinite(*literal)) found.push_back(*literal);
    if (const auto word = store_.word_value(term)) found.push_back(sign_extend(*word, store_.width(term)));
  }
  return found;
}

std::vector<exec::Element> Sample::reads(const Point& point) const {
  std::vector<exec::Element> found;
  const Evaluation evaluation(*cone_, point, {}, [&](exec::Element element) { found.push_back(element); });
  for (const Cell& cell : cells_) {
    for (const TermId root : cell.terms) {
      if (root.is_variable()) found.push_back({store_.tensor_index(root), root.offset()});
    }
  }
  return found;
}

void Sample::aim(Point& point, std::mt19937_64& random) const {
  const TermId boundary = boundaries_[random() % boundaries_.size()];
  const term::Operands sides = store_.operands(boundary);
  const bool is_tie = term::is_comparison(store_.op(boundary));
  const term::RolledCone under(store_, std::span(sides).last(is_tie ? 2 : 1), turns_);
  const auto gap = [&]() -> Number {
    const Evaluation values(under, point);
    const auto number = [&](TermId side) -> Number {
      const Value value = values[side];
      if (value.bits) return sign_extend(*value.bits, store_.width(side));
      return (value.real.low + value.real.high) / 2;
    };
    return number(sides.back()) - (is_tie ? number(sides.front()) : 0);
  };

  TermId variable = is_tie ? boundary : sides.back();
  while (const std::optional<TermId> operand = any_operand(store_, variable, random)) variable = *operand;
  if (!variable.is_variable()) return;

  // One step of the secant method, which is exact where the gap is linear in the element.
  const exec::Element element{store_.tensor_index(variable), variable.offset()};
  const Number start = point.value(element);
  const Number first_gap = gap();
  if (!point.set(element, start + 1) && !point.set(element, start - 1) && !point.set(element, start / 2)) return;
  const Number root = start - first_gap * (point.value(element) - start) / (gap() - first_gap);
  if (!point.set(element, std::isfinite(root) ? root : start)) point.set(element, start);
}

}  // namespace kerneq::certify
