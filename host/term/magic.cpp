#include "term/magic.h"

#include <algorithm>
#include <cmath>

namespace kerneq::term {
namespace {

bool is_magic_within(const Store& store, Type format, TermId real, int depth) {
  const Op op = store.op(real);
  if (op == Op::constant) return is_magic(format, store.literal_value(real).value_or(0));
  if (depth == 0 || (op != Op::stamp && op != Op::negate && op != Op::select)) return false;
  const auto holds = [&](TermId part) { return is_magic_within(store, format, part, depth - 1); };
  if (op == Op::select) return holds(store.left(real)) && holds(store.right(real));
  return holds(op == Op::stamp && store.right(real).sort() == Sort::real ? store.right(real) : store.left(real));
}

}  // namespace

bool is_magic(Type format, Number value) {
  constexpr int kOtherGrids = 8;
  if (!std::isfinite(value) || value == 0) return false;
  const int grid = std::ilogb(value) - (precision(format) - 1);
  if (grid == 0 || bit_size(format) < 32 || std::abs(grid) > kOtherGrids) return grid == 0;
  const Number significand = std::ldexp(std::fabs(value), -std::ilogb(value));
  return significand == 1 || significand == 1.5L;
}

bool is_magic(const Store& store, Type format, TermId real) { return is_magic_within(store, format, real, 6); }

bool has_magic_addend(const Store& store, Type format, TermId real) {
  const Op op = store.op(real);
  if (op == Op::add || op == Op::subtract)
    return is_magic(store, format, store.left(real)) || is_magic(store, format, store.right(real));
  return op == Op::sum && std::ranges::any_of(store.runs(real), [&](const Run& run) {
           return run.right == kOne && is_magic(store, format, run.left_at(run.count - 1));
         });
}

}  // namespace kerneq::term
