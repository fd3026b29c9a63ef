#include "exec/cta/factors.h"

namespace kerneq::exec {
namespace {

void line_up(term::Store& store, std::span<term::TermId> line) {
  std::size_t bends = 0;
  for (std::size_t i = 2; i < line.size(); ++i) {
    const bool is_straight = line[i].bits() - line[i - 1].bits() == line[i - 1].bits() - line[i - 2].bits();
    bends += !is_straight && !line[i].is_variable() && line[i] != term::kZero ? 1 : 0;
  }
  if (bends <= line.size() / 4 || store.arithmetic() != term::Arithmetic::exact) return;
  for (term::TermId& factor : line) {
    if (!factor.is_variable() && !factor.has(term::TermId::kNonFinite) && store.op(factor) != term::Op::constant)
      factor = store.as_is({term::Op::multiply, term::kOne, factor});
  }
}

}  // namespace

Factors::Factors(term::Store& store, std::vector<term::TermId> lines, std::size_t depth)
    : stretches_(lines.size()), depth_(depth) {
  for (std::size_t start = 0; start < lines.size(); start += depth) {
    if (!lines[start].is_variable() || !lines[start + depth - 1].is_variable())
      line_up(store, std::span(lines).subspan(start, depth));
    stretches_[start + depth - 1].first = lines[start + depth - 1];
    for (std::size_t i = start + depth - 1; i-- > start;) {
      const term::TermId here = lines[i];
      const Stretch& next = stretches_[i + 1];
      const auto step = static_cast<std::int32_t>(next.first.bits() - here.bits());
      // A step never reaches the flags, so all the terms of a stretch have the same.
      const bool joins = here.advanced(step) == next.first && !here.has(term::TermId::kNonFinite) &&
                         (here == term::kZero) == (next.first == term::kZero);
      stretches_[i] = joins ? Stretch{here, step, next.step == step ? next.count + 1 : 2} : Stretch{here};
    }
  }
}

}  // namespace kerneq::exec
