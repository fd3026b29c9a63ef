#include "certify/sample.h"

#include <algorithm>

#include "base/strides.h"
#include "term/ops.h"

namespace kerneq::certify {
namespace {

using term::Op;
using term::TermId;

/// Whether something changes where the last operand is 0.
bool has_pole(Op op) { return op == Op::divide || (term::is_function(op) && term::function_of(op).domain.low == 0); }

}  // namespace

void Sample::add(exec::Element element, bool even_if_same) {
  Cell added{element};
  for (std::size_t side = 0; side < 2; ++side) {
    const exec::Span span = programs_[side]->contents(element.tensor).at(element.position);
    const exec::Cell cell = instantiation_.cell(element.tensor, span);
    const TermId value = store_.exact(cell.value);
    const TermId nothing = value.sort() == term::Sort::real ? term::kZero : store_.word(store_.width(value), 0);
    added.terms[side] = store_.select(cell.written, value, nothing);
  }
  if (even_if_same || added.terms[0] != added.terms[1] || added.terms[0].has(TermId::kPartial)) cells_.push_back(added);
}

void Sample::close() {
  std::vector<TermId> roots;
  for (const Cell& cell : cells_) roots.insert(roots.end(), cell.terms.begin(), cell.terms.end());
  cone_ = std::make_unique<term::Cone>(store_, roots);
  std::vector<bool> varies(cone_->size());
  for (term::Cone::Position at = 0; at < cone_->size(); ++at) {
    const TermId term = cone_->term(at);
    const auto in = cone_->operands(at);
    varies[at] = term.is_variable() || std::ranges::any_of(in, [&](auto operand) -> bool { return varies[operand]; });
    if (in.empty()) continue;
    if (!varies[at] && term.sort() == term::Sort::real) expressions_.push_back(term);
    if (term::is_comparison(store_.op(term)) || (has_pole(store_.op(term)) && varies[in.back()]))
      boundaries_.push_back(at);
  }
}

std::vector<Number> Sample::constants() const {
  std::vector<Number> found;
  for (term::Cone::Position at = 0; at < cone_->size(); ++at) {
    const TermId term = cone_->term(at);
    if (const auto literal = store_.literal_value(term); literal && std::isfinite(*literal)) found.push_back(*literal);
    if (const auto word = store_.word_value(term)) found.push_back(sign_extend(*word, store_.width(term)));
  }
  return found;
}

std::vector<exec::Element> Sample::reads(std::span<const Value> values) const {
  std::vector<exec::Element> found;
  for (term::Cone::Position at = 0; at < cone_->size(); ++at) {
    const TermId term = cone_->term(at);
    if (!store_.is_input(term)) continue;
    const auto in = cone_->operands(at);
    const auto first = static_cast<std::uint64_t>((in.empty() ? term : cone_->term(in[0])).offset());
    const auto position = static_cast<std::int64_t>(first + (in.empty() ? 0 : values[in[1]].bits.value_or(0)));
    if (position >= 0 && position < storage_size(store_.tensor(term)))
      found.push_back({store_.tensor_index(term), position});
  }
  return found;
}

void Sample::aim(Point& point, std::mt19937_64& random) const {
  const term::Cone::Position boundary = boundaries_[random() % boundaries_.size()];
  const auto sides = cone_->operands(boundary);
  const bool is_tie = term::is_comparison(store_.op(cone_->term(boundary)));
  const auto gap = [&]() -> Number {
    const std::vector<Value> values = evaluate(store_, *cone_, point, {}, std::ranges::max(sides));
    const auto number = [&](term::Cone::Position at) -> Number {
      if (values[at].bits) return sign_extend(*values[at].bits, store_.width(cone_->term(at)));
      return (values[at].real.low + values[at].real.high) / 2;
    };
    return number(sides.back()) - (is_tie ? number(sides.front()) : 0);
  };

  term::Cone::Position leaf = is_tie ? boundary : sides.back();
  while (!cone_->operands(leaf).empty()) {
    const auto in = cone_->operands(leaf);
    const std::size_t drawn = random() % in.size();
    leaf = store_.op(cone_->term(in[drawn])) == Op::constant ? in[(drawn + 1) % in.size()] : in[drawn];
  }
  const TermId variable = cone_->term(leaf);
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
