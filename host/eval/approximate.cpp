#include "eval/approximate.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/strides.h"
#include "kerneq/report.h"
#include "term/evaluate.h"

namespace kerneq::eval {
namespace {

using term::Op;
using term::TermId;
using Real = Approximation;

constexpr double kUnsure = std::numeric_limits<double>::infinity();
constexpr double kOwnError = 0x1p-52;
constexpr double kLibraryError = 0x1p-48;
/// Covers the few roundings in the formula for a radius.
constexpr double kInflation = 1 + 0x1p-49;
/// Covers an underflow, and is large enough that a product of two radii is no subnormal, which is slow.
constexpr double kUnderflow = 0x1p-480;

/// Also takes a radius that is NaN.
Real within(double middle, double radius) { return {middle, radius < kUnsure ? radius * kInflation : kUnsure}; }
Real inexact(double middle, double radius, double error = kOwnError) {
  return within(middle, radius + std::fabs(middle) * error + kUnderflow);
}
Real of_number(Number value) {
  const auto near = static_cast<double>(value);
  return near == value ? Real{near, 0} : inexact(near, 0);
}
Approximation of_bits(std::uint64_t bits, bool is_sure) { return {std::bit_cast<double>(bits), is_sure ? 0 : kUnsure}; }
Approximation of_truth(bool holds, bool is_sure) { return of_bits(holds ? 1 : 0, is_sure); }

double reach(Real x) { return x.is_exact() ? 0 : inexact(x.middle, x.radius).radius; }
double low_end(Real x) { return x.middle - reach(x); }
double high_end(Real x) { return x.middle + reach(x); }
bool is_zero(Real x) { return x.middle == 0 && x.is_exact(); }
bool is_not_a_number(Real x) { return std::isnan(x.middle) && x.is_exact(); }

/// Knuth's two-sum gives the error itself, so that short numbers stay exact and their ties can be decided.
Real plus(Real x, Real y) {
  const double sum = x.middle + y.middle;
  const double part = sum - x.middle;
  return within(sum, x.radius + y.radius + std::fabs((x.middle - (sum - part)) + (y.middle - part)));
}

Real times(Real x, Real y) {
  const double product = x.middle * y.middle;
  const auto is_short = [](Real factor) {
    return factor.is_exact() && static_cast<float>(factor.middle) == factor.middle;
  };
  if (is_short(x) && is_short(y) && std::isfinite(product)) return {product, 0};
  const double radius = std::fabs(x.middle) * y.radius + std::fabs(y.middle) * x.radius + x.radius * y.radius;
  return radius == 0 && (is_zero(x) || is_zero(y)) ? Real{0, 0} : inexact(product, radius);
}

Real quotient(Real x, Real y) {
  const double middle = x.middle / y.middle;
  const double least = std::fabs(y.middle) - y.radius;
  if (!(least > 0)) return {middle, kUnsure};
  if (x.is_exact() && y.is_exact() && std::fabs(x.middle) > kUnderflow && std::fma(middle, y.middle, -x.middle) == 0)
    return {middle, 0};
  return is_zero(x) ? x : inexact(middle, (x.radius + (std::fabs(middle) + kUnderflow) * y.radius) / least);
}

Real greater(Real x, Real y) {
  if (is_not_a_number(x) || is_not_a_number(y)) return is_not_a_number(x) ? y : x;
  if (const std::optional<int> sign = order(x, y)) return *sign > 0 ? x : y;
  return {std::fmax(x.middle, y.middle), std::max(x.radius, y.radius)};
}

Real exponential(Op op, Real x) {
  const auto at = [op](double exponent) { return op == Op::exp ? std::exp(exponent) : std::exp2(exponent); };
  const double middle = at(x.middle);
  // e^r - 1 is below r + r^2 while r is below 1.
  return inexact(middle, x.radius < 1 ? middle * x.radius * (1 + x.radius) : 2 * at(high_end(x)), kLibraryError);
}

Real function_at(Op op, Real x) {
  const term::Function& row = term::function_of(op);
  if (x.is_exact() && x.middle == row.point.x) return {row.point.y, 0};
  if (op == Op::exp || op == Op::exp2) return exponential(op, x);
  if (op == Op::abs) return {std::fabs(x.middle), x.radius};
  const auto middle = static_cast<double>(row.libm(x.middle));
  if (!(low_end(x) > row.domain.low && high_end(x) < row.domain.high)) return {middle, kUnsure};
  if (row.slope == term::Slope::steps)
    return within(middle, static_cast<double>(row.libm(high_end(x)) - row.libm(low_end(x))));
  constexpr double kErrorOfSlope = 1 + 0x1p-10;
  const double slope = row.steepest(std::max({low_end(x), -high_end(x), 0.0}), std::max(-low_end(x), high_end(x)));
  return inexact(middle, kErrorOfSlope * slope * x.radius, kLibraryError);
}

/// Away from a base of 0, a power is monotonic in each operand.
Real raised(Real x, Real y) {
  const double middle = std::pow(x.middle, y.middle);
  if (!(low_end(x) > 0 || (y.is_exact() && (x.is_exact() || high_end(x) < 0))) || y.radius == kUnsure)
    return {middle, kUnsure};
  double radius = 0;
  for (const double base : {low_end(x), high_end(x)}) {
    for (const double exponent : {low_end(y), high_end(y)})
      radius = std::max(radius, std::fabs(std::pow(base, exponent) - middle));
  }
  return inexact(middle, radius * (1 + kLibraryError), 2 * kLibraryError);
}

Real rounded_to(term::Stamp stamp, Real x) {
  if (!std::isfinite(x.middle)) return x;
  const auto at = [stamp](double value) { return static_cast<double>(term::round_as(stamp, value)); };
  const double middle = at(x.middle);
  if (x.radius == kUnsure) return {middle, kUnsure};
  if (term::is_determined(stamp)) return within(middle, at(high_end(x)) - at(low_end(x)));
  const std::optional<term::RoundingError> error = term::error_of(stamp);
  if (!error) return {middle, kUnsure};
  const auto stray = static_cast<double>(error->absolute + error->relative * (std::fabs(x.middle) + x.radius));
  return inexact(middle, x.radius + std::fabs(middle - x.middle) + stray);
}

}  // namespace

std::optional<int> order(Approximation x, Approximation y) {
  if (x.middle == y.middle && x.is_exact() && y.is_exact()) return 0;
  if (!(std::fabs(x.middle - y.middle) > (x.radius + y.radius) * kInflation)) return std::nullopt;
  return x.middle < y.middle ? -1 : 1;
}

/// The domain of `term::evaluate`.
struct Approximator::Operation {
  Approximator& owner;
  Point point;
  TermId term;
  const term::Store& store = owner.store_;

  Approximation of(TermId operand) const {
    return operand.is_variable() ? owner.value(operand, point) : owner.values_[operand];
  }
  Approximation operator[](std::size_t i) const {
    if (store.op(term) == Op::select) return of(store.operands(term)[i]);
    return of(i == 0 ? store.left(term) : store.right(term));
  }
  /// Whether the two operands are one term, which is certainly a finite real.
  [[nodiscard]] bool has_twice(Real x) const {
    return store.left(term) == store.right(term) && x.radius < kUnsure && std::isfinite(x.middle);
  }

  [[nodiscard]] Approximation leaf() const { return term.is_variable() ? of(term) : owner.constants_.at(term); }
  /// Only those who look at middles have marks, or floats with their bits on the machine.
  [[nodiscard]] Approximation meaningless() const {
    return {store.op(term) == Op::rounded ? (*this)[0].middle : 0, kUnsure};
  }
  [[nodiscard]] Approximation select(Approximation condition, Approximation x, Approximation y) const {
    const Approximation chosen = condition.bits() != 0 ? x : y;
    if (condition.is_exact()) return chosen;
    if (term.sort() != term::Sort::real)
      return of_bits(chosen.bits(), x.is_exact() && y.is_exact() && x.bits() == y.bits());
    return within(chosen.middle, std::max(x.radius, y.radius) + std::fabs(x.middle - y.middle));
  }
  [[nodiscard]] Approximation element() const {
    const TermId anchor = store.left(term);
    const Approximation index = of(store.right(term));
    const std::size_t tensor = store.tensor_index(anchor.stream());
    const auto place =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(owner.values_.element(anchor)) + index.bits());
    if (place < 0 || place >= owner.sizes_[tensor]) return meaningless();
    const Tensor& own = store.tensors()[tensor];
    if (anchor.sort() == term::Sort::real && own.values.empty()) return {point(tensor, place), index.radius};
    const Number value = own.values.empty() ? point(tensor, place) : Inputs{}.value(own, place);
    if (anchor.sort() == term::Sort::word) return of_bits(encode(own.type, value), index.is_exact());
    return {static_cast<double>(value), std::isfinite(value) ? index.radius : kUnsure};
  }

  static Real add(Real x, Real y) { return plus(x, y); }
  [[nodiscard]] Real subtract(Real x, Real y) const { return has_twice(x) ? Real{0, 0} : plus(x, negate(y)); }
  static Real multiply(Real x, Real y) { return times(x, y); }
  static Real divide(Real x, Real y) { return quotient(x, y); }
  static Real negate(Real x) { return {-x.middle, x.radius}; }
  [[nodiscard]] Real sum() const {
    owner.budget_.poll();
    Real total{0, 0};
    for (const term::Run& run : store.runs(term))
      total = plus(total, run.left.is_variable() && run.right.is_variable() ? dot_product(run) : products(run));
    return total;
  }
  static Real max(Real x, Real y) { return greater(x, y); }
  static Real min(Real x, Real y) { return negate(greater(negate(x), negate(y))); }
  static Real power(Real x, Real y) { return raised(x, y); }
  static Real function(Op op, Real x) { return function_at(op, x); }
  static Real round(Real x, term::Stamp stamp) { return rounded_to(stamp, x); }

  static Real from_integer(Approximation x, unsigned width, bool is_signed) {
    const Real real = of_number(is_signed ? static_cast<Number>(sign_extend(x.bits(), width)) : x.bits());
    return {real.middle, real.radius + x.radius};
  }
  static Real from_bits(Approximation x, Type format) {
    const auto decoded = static_cast<double>(decode(format, x.bits()));
    return {decoded, std::isfinite(decoded) ? x.radius : kUnsure};
  }
  static Approximation to_integer(Real x, unsigned width, bool is_signed) {
    const auto most = static_cast<Number>(low_mask(is_signed ? width - 1 : width));
    const Number held = std::isnan(x.middle) ? 0 : std::clamp<Number>(x.middle, is_signed ? -most - 1 : 0, most);
    return of_bits(encode(is_signed ? Type::i64 : Type::u64, held) & low_mask(width),
                   x.is_exact() && held == std::floor(held));
  }
  static Approximation to_bits(Real x, Type format) {
    const std::uint64_t bits = encode(format, x.middle + 0.0);
    return of_bits(bits, x.is_exact() && decode(format, bits) == x.middle);
  }
  [[nodiscard]] Approximation word(Op /*op*/, Approximation x, Approximation y) const {
    return of_bits(term::concrete_result(store, term, x.bits(), y.bits()), x.is_exact() && y.is_exact());
  }

  static Approximation negation(Approximation a) { return of_truth(a.bits() == 0, a.is_exact()); }
  static Approximation both(Approximation a, Approximation b) {
    const auto fails = [](Approximation x) { return x.is_exact() && x.bits() == 0; };
    return of_truth((a.bits() & b.bits()) != 0, fails(a) || fails(b) || (a.is_exact() && b.is_exact()));
  }
  static Approximation either(Approximation a, Approximation b) { return negation(both(negation(a), negation(b))); }
  [[nodiscard]] Approximation compare_reals(Op op, Real x, Real y) const {
    if (std::isunordered(x.middle, y.middle))
      return of_truth(op == Op::differs && std::isnan(x.middle) != std::isnan(y.middle), x.is_exact() && y.is_exact());
    const int sign = (x.middle > y.middle ? 1 : 0) - (x.middle < y.middle ? 1 : 0);
    return of_truth(term::operator_of(op).holds(sign), order(x, y) || has_twice(x));
  }
  [[nodiscard]] Approximation compare_words(Op op, Approximation x, Approximation y) const { return word(op, x, y); }

  [[nodiscard]] Real products(const term::Run& run) const {
    Real total{0, 0};
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const Real left = of(run.left_at(i));
      total = plus(total, run.right_at(i) == term::kOne ? left : times(left, of(run.right_at(i))));
    }
    return total;
  }

  [[nodiscard]] Real dot_product(const term::Run& run) const {
    const std::array tensors{store.tensor_index(run.left.stream()), store.tensor_index(run.right.stream())};
    const std::array firsts{owner.values_.element(run.left), owner.values_.element(run.right)};
    const auto compute = [&] {
      Real total{0, 0};
      for (std::int64_t i = 0; i < run.count; ++i) {
        if (const double left = point(tensors[0], firsts[0] + i * run.left_step); left != 0)
          total = plus(total, times({left, 0}, {point(tensors[1], firsts[1] + i * run.right_step), 0}));
      }
      return total;
    };
    constexpr std::uint32_t kWorthRemembering = 8;
    if (owner.period_ == 0 || run.count < kWorthRemembering) return compute();
    const auto phases = [&](std::int64_t first, std::int64_t step) {
      const std::int64_t rest = step % owner.period_;
      return static_cast<std::uint64_t>(first % owner.period_ * owner.period_ +
                                        (rest < 0 ? rest + owner.period_ : rest));
    };
    const auto [known, is_new] =
        owner.dot_products_.try_emplace({tensors[0] << 48U | tensors[1] << 32U | run.count,
                                         phases(firsts[0], run.left_step) << 32U | phases(firsts[1], run.right_step)});
    if (is_new) known->second = compute();
    return known->second;
  }
};

Approximator::Approximator(const term::RolledCone& cone, const Slack& slack, const Budget& budget,
                           std::span<const std::int64_t> shifts)
    : store_(cone.store()), budget_(budget), values_(cone, shifts) {
  for (const Tensor& tensor : store_.tensors()) sizes_.push_back(storage_size(tensor));
  cone.for_each_node([&](TermId node) {
    if (store_.op(node) != Op::constant) return;
    const std::optional<double> literal = store_.literal_value(node);
    constants_[node] = literal ? Real{*literal, slack && std::isfinite(*literal) ? slack(node) : 0}
                               : of_bits(store_.payload(node), true);
  });
}

void Approximator::repeat_every(std::int64_t period) {
  // A key of `dot_products_` has 16 bits for each tensor, phase and step.
  constexpr std::int64_t kRoom = 1 << 16U;
  period_ = period <= kRoom && std::ssize(sizes_) <= kRoom ? period : 0;
  dot_products_.clear();
}

void Approximator::run(Point point) {
  values_.fill([&](TermId node) {
    budget_.poll();
    return term::evaluate(store_, node, Operation{*this, point, node});
  });
}

void Approximator::run(Point point, Watch watch) {
  values_.fill([&](TermId node) {
    budget_.poll();
    const Approximation value = term::evaluate(store_, node, Operation{*this, point, node});
    if (!node.is_variable()) watch(node, value);
    return value;
  });
}

Approximation Approximator::value(TermId root, Point point) const {
  if (!root.is_variable()) return values_[root];
  const double value = point(store_.tensor_index(root.stream()), values_.element(root));
  return root.sort() == term::Sort::real ? Real{value, 0} : of_bits(encode(store_.tensor(root).type, value), true);
}

}  // namespace kerneq::eval
