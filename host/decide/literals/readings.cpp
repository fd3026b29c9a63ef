#include "decide/literals/readings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/types.h"
#include "decide/print/print.h"
#include "term/cone.h"
#include "term/copy.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

TermId copy_closed(const term::Store& source, TermId closed, term::Store& target) {
  return term::Copier(source, target, nullptr).copy(closed);
}

bool is_finite_literal(const term::Store& store, TermId term) {
  return !term.has(TermId::kNonFinite) && store.literal_value(term);
}

std::string spelled(Literal literal, double sign = 1) {
  const double value = sign * literal.magnitude;
  return literal.format == Type::f64
             ? fmt::format("the f64 literal {}", value)
             : fmt::format("the {} literal {}", type_name(literal.format), static_cast<float>(value));
}

}  // namespace

void Readings::read(Literal literal, const term::Store& store, TermId number) {
  auto own = std::make_shared<term::Store>(store.tensors());
  const TermId copy = copy_closed(store, number, *own);
  const term::Cone cone(*own, {&copy, 1});
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    if (is_finite_literal(*own, cone.term(i))) used_.insert(Literal::of(*own, cone.term(i)));
  }
  numbers_.emplace(literal, Closed{std::move(own), copy});
}

std::optional<TermId> Readings::number(Literal literal, term::Store& store) const {
  const auto found = numbers_.find(literal);
  if (found == numbers_.end()) return std::nullopt;
  return copy_closed(*found->second.store, found->second.term, store);
}

std::vector<std::string> Readings::assumptions() const {
  std::vector<std::string> lines;
  for (const auto& [literal, number] : numbers_) {
    lines.push_back(fmt::format("{} is read as {}", spelled(literal), print::expression(*number.store, number.term)));
  }
  for (const Literal literal : masks_) {
    lines.push_back(fmt::format("{} masks the argument of an exponential, and is read as -inf", spelled(literal, -1)));
  }
  return lines;
}

AsRead::AsRead(term::Store& store, Readings readings, const Budget& budget)
    : store_(store),
      readings_(std::move(readings)),
      masks_(store, budget),
      numbers_(store, budget, [this](TermId term) { return as_number(term); }),
      infinities_(
          store, budget, [this](TermId term) { return tests_a_mask(term) ? std::optional(term) : std::nullopt; },
          nullptr,
          [this](TermId user, TermId operand) {
            if (masks_.is_other_use(user, operand)) return std::optional(operand);
            return masks_.is_use(user, operand) && is_mask(operand) ? std::optional<TermId>(term::kMinusInfinity)
                                                                    : std::nullopt;
          }) {}

reduce::CellPair AsRead::operator()(reduce::CellPair pair) {
  if (readings_.size() == 0 || pair.reference == pair.candidate) return pair;
  if (readings_.has_masks()) {
    masks_.look_under(pair.reference);
    masks_.look_under(pair.candidate);
  }
  const reduce::CellPair read{apply(pair.reference), apply(pair.candidate)};
  if (!readings_.has_masks() || !read.reference.has(TermId::kNonFinite)) return read;
  const TermId unmasked = numbers_.apply(pair.reference);
  if (unmasked == read.reference) return read;
  // Nothing is asked of a candidate where the reference is NaN, so where a mask would make it so, none is read.
  const TermId spoiled = store_.split(read.reference).nan;
  return {store_.select(spoiled, unmasked, read.reference),
          store_.select(spoiled, numbers_.apply(pair.candidate), read.candidate)};
}

TermId AsRead::apply(TermId root) {
  if (readings_.has_masks()) {
    // Masks come first: a literal shows the sign of its product with -inf, and a reading does not.
    const TermId masked = numbers_.apply(infinities_.apply(root));
    const bool constant = store_.op(masked) == Op::constant;
    // Where the mask is chosen by data, the other program's own infinities leave the same arms for a fully masked row.
    const bool only_may_be_nan =
        !constant && store_.split(masked).minus == term::kFalse && store_.split(masked).plus == term::kFalse;
    if (!masked.has(TermId::kNonFinite) || only_may_be_nan) return masked;
  }
  return numbers_.apply(root);
}

std::optional<TermId> AsRead::as_number(TermId term) {
  if (!is_finite_literal(store_, term)) return std::nullopt;
  const auto number = readings_.number(Literal::of(store_, term), store_);
  return number && *store_.literal_value(term) < 0 ? store_.make(Op::negate, *number) : number;
}

bool AsRead::is_mask(TermId term) const {
  return is_finite_literal(store_, term) && *store_.literal_value(term) < 0 &&
         readings_.is_mask(Literal::of(store_, term));
}

bool AsRead::tests_a_mask(TermId term) const {
  return term.sort() == term::Sort::truth &&
         std::ranges::any_of(store_.operands(term), [&](TermId x) { return is_mask(x); });
}

}  // namespace kerneq::literals
