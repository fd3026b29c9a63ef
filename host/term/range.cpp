#include "term/range.h"

#include <cmath>

#include "base/microscaling.h"
#include "term/evaluate.h"

namespace kerneq::term {
namespace {

struct Intervals {
  const Store& store;
  TermId term;
  absl::FunctionRef<Interval(TermId)> known;
  Operands parts = store.operands(term);

  Interval operator[](std::size_t i) const { return parts[i].sort() == Sort::truth ? Interval{} : known(parts[i]); }

  [[nodiscard]] Interval leaf() const {
    if (term.is_variable()) return Interval::of(store.tensor(term));
    if (const auto bits = store.word_value(term)) return Interval::of(sign_extend(*bits, store.width(term)));
    return term.has(TermId::kNonFinite) ? Interval{} : Interval::of(store.literal_value(term).value());
  }
  static Interval meaningless() { return {}; }
  static Interval select(Interval /*condition*/, Interval x, Interval y) { return hull(x, y); }
  [[nodiscard]] Interval element() const { return known(parts[0]); }

  static Interval add(Interval x, Interval y) { return x + y; }
  static Interval subtract(Interval x, Interval y) { return x + -y; }
  [[nodiscard]] Interval multiply(Interval x, Interval y) const {
    return parts[0] == parts[1] ? term::power(x, 2) : x * y;
  }
  static Interval divide(Interval x, Interval y) { return x / y; }
  static Interval negate(Interval x) { return -x; }
  static Interval max(Interval x, Interval y) { return greater(x, y); }
  static Interval min(Interval x, Interval y) { return -greater(-x, -y); }
  static Interval function(Op op, Interval x) { return image(op, x); }
  static Interval round(Interval x, Stamp stamp) { return rounded(x, stamp); }

  [[nodiscard]] Interval product(TermId left, TermId right) const {
    if (right == kOne) return known(left);
    return left == right ? term::power(known(left), 2) : known(left) * known(right);
  }
  [[nodiscard]] Interval sum() const {
    Interval total{0, 0};
    for (const Run& run : store.runs(term)) {
      const auto uniform = [](TermId first, std::int32_t step) { return first.is_variable() || step == 0; };
      if (!uniform(run.left, run.left_step) || !uniform(run.right, run.right_step)) {
        for (std::uint32_t i = 0; i < run.count; ++i) total = total + product(run.left_at(i), run.right_at(i));
        continue;
      }
      const Interval each =
          run.left_step == run.right_step ? product(run.left, run.right) : known(run.left) * known(run.right);
      // Unlike a multiple, a sum of numbers that are not 0 can be 0.
      total = total + (run.count == 1 ? each : each + each * Interval::of(run.count - 1));
    }
    return total;
  }

  static Interval power(Interval x, Interval y) {
    if (y.low == y.high && y.low != std::floor(y.low)) return fractional_power(x, y);
    if (y.low == y.high && std::fabs(y.low) < 1e9) return term::power(x, static_cast<std::int64_t>(y.low));
    return x.positive() ? fractional_power(x, y) : Interval{};
  }

  [[nodiscard]] Interval unsigned_value(TermId word, Interval x) const {
    if (store.is_input(word) && !is_signed_integer(store.tensor(word).type)) return Interval::of(store.tensor(word));
    return x.nonnegative() ? x : Interval::of_word(store.width(word), false);
  }
  [[nodiscard]] Interval from_integer(Interval x, unsigned /*width*/, bool is_signed) const {
    return is_signed ? x : unsigned_value(parts[0], x);
  }
  static Interval from_bits(Interval x, Type format) {
    if (is_microscaling(format)) return Interval::between(lowest(format), highest(format));
    if (format != Type::e4m3) return {};
    return Interval::between(x.nonnegative() ? 0 : lowest(format), highest(format));
  }
  static Interval to_integer(Interval /*x*/, unsigned /*width*/, bool /*is_signed*/) { return {}; }
  static Interval to_bits(Interval /*x*/, Type /*format*/) { return {}; }

  /// Before it wraps.
  [[nodiscard]] Interval word(Op op, Interval x, Interval y) const {
    if (op == Op::word_add) return x + y;
    if (op == Op::word_subtract) return x + -y;
    if (op == Op::word_multiply) return x * y;
    if (op == Op::sign_extend || (op == Op::extract && store.first_bit(term) == 0)) return x;
    if (op != Op::concat) return {};
    return x * Interval::of(std::ldexp(1.0, static_cast<int>(store.width(parts[1])))) + unsigned_value(parts[1], y);
  }

  static Interval negation(Interval /*a*/) { return {}; }
  static Interval both(Interval /*a*/, Interval /*b*/) { return {}; }
  static Interval either(Interval /*a*/, Interval /*b*/) { return {}; }
  static Interval compare_reals(Op /*op*/, Interval /*x*/, Interval /*y*/) { return {}; }
  static Interval compare_words(Op /*op*/, Interval /*x*/, Interval /*y*/) { return {}; }
};

}  // namespace

Interval range_from(const Store& store, TermId term, absl::FunctionRef<Interval(TermId)> known) {
  if (term.sort() == Sort::truth) return {};
  const Interval range = evaluate(store, term, Intervals{store, term, known});
  if (term.sort() == Sort::real || range.fits(store.width(term), true)) return range;
  return Interval::of_word(store.width(term), true);
}

}  // namespace kerneq::term
