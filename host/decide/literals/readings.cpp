#include "decide/literals/readings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/types.h"
#include "decide/exact/evaluator.h"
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

Readings::Closed Readings::closed(const term::Store& store, TermId term) {
  auto own = std::make_shared<term::Store>(store.tensors());
  const TermId copy = copy_closed(store, term, *own);
  return {std::move(own), copy};
}

void Readings::read(Literal literal, const term::Store& store, TermId number) {
  const term::Cone cone(store, {&number, 1});
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    if (is_finite_literal(store, cone.term(i))) used_.insert(Literal::of(store, cone.term(i)));
  }
  numbers_.emplace(literal, closed(store, number));
}

void Readings::fold(Literal literal, const term::Store& store, TermId expression) {
  folds_.emplace(literal, closed(store, expression));
}

std::vector<std::pair<Literal, Number>> Readings::values(const Budget& budget) const {
  std::vector<std::pair<Literal, Number>> result;
  for (const auto* kind : {&numbers_, &folds_}) {
    for (const auto& [literal, number] : *kind)
      result.emplace_back(literal, std::fabs(exact::evaluate(*number.store, number.term, {}, budget).approximate()));
  }
  return result;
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
  for (const auto& [literal, number] : folds_) {
    lines.push_back(fmt::format("{} is read as {}, which the machine rounds to it", spelled(literal),
                                print::expression(*number.store, number.term)));
  }
  const std::string reach =
      std::isinf(masking_.size)
          ? ""
          : fmt::format("; that is proved for inputs of size up to {} where no bound is declared", masking_.size);
  for (const Literal literal : masking_.literals) {
    lines.push_back(
        fmt::format("{} masks the argument of an exponential, and is read as -inf{}", spelled(literal, -1), reach));
  }
  return lines;
}

AsRead::AsRead(term::Store& store, Readings readings, const Budget& budget)
    : store_(store),
      readings_(std::move(readings)),
      folding_(store, budget),
      folds_(store, budget, [this](TermId term) { return as_folded(term); }),
      masks_(store, readings_.masking(), budget),
      numbers_(
          store, [this](TermId literal) { return as_number(literal); }, budget) {}

reduce::CellPair AsRead::operator()(reduce::CellPair pair) {
  if (pair.reference == pair.candidate) return pair;
  const auto read = [&](TermId side) { return with_numbers(with_masks(with_folds(side))); };
  return {read(pair.reference), read(pair.candidate)};
}

std::optional<TermId> AsRead::as_folded(TermId term) {
  for (const TermId literal : folding_.literals_for(term)) {
    if (readings_.is_folded(Literal::of(store_, literal))) return literal;
  }
  return std::nullopt;
}

std::optional<TermId> AsRead::as_number(TermId literal) {
  const auto number = readings_.number(Literal::of(store_, literal), store_);
  return number && *store_.literal_value(literal) < 0 ? store_.make(Op::negate, *number) : number;
}

}  // namespace kerneq::literals
