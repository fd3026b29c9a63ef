// Runs each entry of the table of rewrites on random terms that match it or nearly do, and holds it to what it says it
// keeps, by exact evaluation at edge values.
#include "decide/rewrites.h"

#include <cmath>

#include "decide/exact/domain.h"
#include "decide/exact/evaluator.h"
#include "decide/exact/operations.h"
#include "decide/print/print.h"
#include "decide/workbench.h"
#include "generated/random.h"
#include "prove/expressions.h"

namespace kerneq::testing {
namespace {

using decide::Keeps;
using decide::Rewrite;
using reduce::CellPair;

class EachRewrite : public Expressions, public ::testing::WithParamInterface<std::size_t> {
 protected:
  static constexpr float kFolded = 0.050000012F;
  static constexpr float kReciprocal = 1.0F / 41;

  template <class T>
  T any(std::initializer_list<T> choices) {
    return random.among(choices);
  }
  bool coin() { return random.one_in(2); }
  Expr input() { return any<Expr>({x, y, z, p, at(kX, 1), at(kBounded)}); }
  Expr value() {
    const Expr a = input();
    const Expr b = input();
    return any<Expr>({a, a, a + b, a - b, a * b, -a, abs(a), 2 * a, a / b, sqrt(a)});
  }
  Expr ordered(Expr a, Expr b) { return any<Expr>({a < b, a <= b, b < a, b <= a, equals(a, b)}); }
  Expr flag(int j) { return call(Op::less_signed, word(0), at(kWord, j)); }

  Expr weighted_mean(Expr mask, bool is_online) {
    const bool is_added = coin();
    const int always_seen = any({-1, 0, 3});
    Row s = row(any({kX, kBounded}), 4);
    const bool is_factor = !mask.id.has(TermId::kNonFinite) && coin();
    for (int j = 0; j < 4; ++j) {
      const Expr added = is_factor ? (1 - pick(flag(j), 1, 0)) * mask : pick(flag(j), 0, mask);
      if (j != always_seen) s[j] = is_added ? s[j] + added : pick(flag(j), s[j], mask);
    }
    return is_online ? flash_attention(s, row(kY, 4), any({1, 2})) : attention(s, row(kY, 4));
  }

  Expr position_of_best() {
    struct Entrant {
      Expr value;
      Expr position;
    };
    const Op better = any({Op::max, Op::min});
    const auto step = [&](Entrant a, Entrant b) {
      const Expr beats = better == Op::max ? a.value < b.value : b.value < a.value;
      const Expr tie = call(Op::logical_and, equals(a.value, b.value), call(Op::less_signed, b.position, a.position));
      const Expr wins = any<Expr>({beats, call(Op::logical_or, beats, tie), call(Op::logical_or, beats, tie)});
      return Entrant{pick(wins, b.value, a.value), pick(wins, b.position, a.position)};
    };
    const auto entrant = [&](int j) { return Entrant{at(kX, j), word(j)}; };
    const Entrant even = step(entrant(0), entrant(2));
    return step(even, step(entrant(1), entrant(3))).position;
  }

  Expr lookup() {
    const Expr index = at(any({kIndex, kWord}));
    const int stride = any({1, 2});
    const int odd_one = any({-1, -1, -1, 7});
    const bool is_sum = coin();
    Expr result = any<Expr>({0, y});
    for (int j = any({0, 1}), last = any({40, 49}); j <= last; ++j) {
      const Expr hit = call(Op::word_equal, index, word(j));
      const Expr element = at(kX, j == odd_one ? 0 : stride * j);
      result = is_sum ? result + pick(hit, element, 0) : pick(hit, element, result);
    }
    return result;
  }

  Expr guarded() {
    const Expr a = value();
    const Expr neutral = any({0, 1, 2});
    if (coin()) return pick(equals(y, neutral), a, coin() ? a * y : a + y);
    const Expr top = max(any<Expr>({max(abs(x), 0), abs(x), x}), abs(y));
    const Expr scale = pick(any<Expr>({top > 0, top / 127 > 0, top > 1}), 127 / top, neutral);
    return call(Op::rint, any<Expr>({x, y, z}) * scale);
  }

  Expr quantised() {
    const auto bound = [&] { return any<Expr>({-128, -127, 0, 2.5F, 127, 255}); };
    Expr real = any({1.0F, 2.5F, 0x1p26F}) * input();
    for (int i = 0; i < 3; ++i)
      real = any<Expr>({real, max(real, bound()), min(real, bound()), call(Op::rint, real), call(Op::floor, real)});
    Expr integer = store.to_integer(any({Op::to_signed, Op::to_unsigned}), call(Op::rint, real).id, 32);
    const Expr limit = word(any({-128, 0, 127}));
    const Expr below = call(any({Op::less_signed, Op::less_unsigned}), integer, limit);
    integer = any<Expr>(
        {integer, pick(below, integer, limit), pick(below, limit, integer), call(Op::word_add, integer, limit)});
    return any<Expr>({integer, store.extract(integer.id, 0, 8), call(Op::from_signed, integer)});
  }

  Expr branching() {
    const Expr a = value();
    const Expr b = value();
    const Expr scale = any({1, 2, -3});
    if (coin()) return pick(ordered(a, b), scale * a + z, any<Expr>({scale, scale, 1}) * b + z);
    return pick(ordered(y, x), z * exp(y - x) + any<Expr>({1, 1, 0}), z + exp(x - y));
  }

  /// An e2m1 by a table, which may have a wrong entry, or as the bits of an f16.
  Expr decoded() {
    const Expr nibble = store.extract(at(kWord).id, any({0, 4}), 4);
    if (coin()) {
      const TermId size = store.make(Op::concat, store.extract(nibble.id, 0, 3), store.word(9, 0));
      const TermId rest = store.make(Op::concat, store.word(3, any({0, 0, 1})), size);
      return store.from_bits(store.make(Op::concat, store.extract(nibble.id, 3, 1), rest), Type::f16);
    }
    constexpr std::array kSizes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
    const int odd_one = any({-1, 7, 15});
    Expr result = 0;
    for (int code = 1; code < 16; ++code) {
      const float entry = code == odd_one ? 5 : (code < 8 ? 1.0F : -1.0F) * kSizes.at(code % 8);
      result = pick(call(Op::word_equal, nibble, store.word(4, code)), entry, result);
    }
    return result * x;
  }

  /// Two pairs of a maximum and a sum, of which selects choose the greater and the lesser.
  Expr merged() {
    const Expr a = input();
    const Expr b = value();
    const Expr first = any<Expr>({a < b, a <= b, b < a});
    const Expr one = any<Expr>({z, z + p, 1});
    const Expr other = value();
    const Expr high = any<Expr>({pick(first, b, a), max(a, b)});
    const Expr low = any<Expr>({pick(first, a, b), min(a, b)});
    const Expr gap = any<Expr>({low - high, low - high, high - low, -abs(a - b), 2 * (low - high), a - b});
    return pick(first, other, one) + pick(first, one, any<Expr>({other, other, other, y})) * exp(gap);
  }

  Expr side_for(Rewrite rewrite) {
    const Expr a = value();
    const Expr kept = 1 - Expr(any({95, 95, 90})) / 100;
    const Expr scaled = input() * kReciprocal - any({0, 1});
    switch (rewrite) {
      case Rewrite::folded_constants: return any<Expr>({a / kept, a * -kept, exp(kept) * a});
      case Rewrite::finite_masks:
        return any<Expr>({weighted_mean(any({-1e4F, -1e9F}), coin()), y / (1 + exp(any({1, 150}) * x + -1e4F))});
      case Rewrite::readings:
        return any<Expr>({scaled, call(Op::floor, scaled), pick(ordered(scaled, 0), y, z),
                          pick(ordered(scaled, any({0, 1})), scaled, 0)});
      case Rewrite::decodings: return decoded();
      case Rewrite::finiteness: {
        const Expr quotient = a / any<Expr>({p, 1 + abs(y), y});
        return pick(coin() ? equals(quotient, quotient) : equals(quotient - quotient, 0), y, z);
      }
      case Rewrite::merges: return coin() ? merged() : branching();
      case Rewrite::argmax: return position_of_best();
      case Rewrite::one_hot: return lookup();
      case Rewrite::guards: return guarded();
      case Rewrite::clamps: return quantised();
      case Rewrite::identities:
        return any<Expr>({pow(a, any({-2.0F, -0.5F, 0.0F, 1.5F, 3.0F})), exp2(x - 3), exp2(2 - x), exp(x - log(a)),
                          exp(x - (a + log(x))), a / sqrt(any({64, 2}))});
      case Rewrite::branches: return branching();
      case Rewrite::masked_maxima:
      case Rewrite::masked_monomials: return weighted_mean(term::kMinusInfinity, coin());
    }
    return a;
  }

  literals::Readings readings() {
    literals::Readings all;
    all.fold({Type::f32, kFolded}, store, (1 - Expr(95) / 100).id);
    all.mask({{{Type::f32, 1e4}, {Type::f32, 1e9}}, 100});
    all.read({Type::f32, kReciprocal}, store, (1 / Expr(41)).id);
    return all;
  }

  /// Few values, so that ties are common.
  Inputs edge_inputs(const exact::Evaluator& evaluator) {
    Inputs inputs;
    for (const exact::Evaluator::Position variable : evaluator.variables()) {
      const TermId term = evaluator.cone().term(variable);
      if (!term.is_variable()) continue;
      const Number edge = term.sort() == term::Sort::word
                              ? any<Number>({-1, 0, 0, 1, 7, 40, 41, 49, 50})
                              : any<Number>({0, 0, 1, 1, -1, 0.5, -0.5, 2.5, 41, -51, 51, 100, -100, 0x1p-20});
      const Tensor& tensor = store.tensor(term);
      inputs.tensors[tensor.name].elements[term.offset()] = exact::Domain(tensor).nearest(edge);
    }
    return inputs;
  }

  static bool differ(const exact::Value& a, const exact::Value& b) {
    if (a.kind() == exact::Value::Kind::word) return b.is_known() && !a.identical(b);
    return exact::compare_reals(Op::differs, a, b, exact::Evaluator::kFirstPrecision).is_true();
  }

  bool is_defined(exact::Evaluator& evaluator, CellPair pair) const {
    const term::Cone cone(store, std::array{pair.reference, pair.candidate});
    for (term::Cone::Position i = 0; i < cone.size(); ++i) {
      if (prove::obligation_of(store, cone.term(i)) && !evaluator.value(cone.term(i)).is_finite()) return false;
    }
    return true;
  }

  bool is_kept(Keeps keeps, exact::Evaluator& evaluator, CellPair before, CellPair after) const {
    const exact::Value old_value = evaluator.value(before.candidate);
    const exact::Value new_value = evaluator.value(after.candidate);
    switch (keeps) {
      case Keeps::values: return !differ(old_value, new_value);
      case Keeps::defined_values: return !is_defined(evaluator, before) || !differ(old_value, new_value);
      case Keeps::rounded_values:
        return !differ(old_value, new_value) || std::fabs(old_value.approximate() - new_value.approximate()) <=
                                                    1e-6 * (1 + std::fabs(old_value.approximate()));
      case Keeps::differences: {
        const exact::Value reference = evaluator.value(before.reference);
        // Balls cannot tell values apart that are very close.
        const bool are_close = std::fabs(reference.approximate() - old_value.approximate()) < 1e-12;
        return !reference.is_finite() || are_close || differ(evaluator.value(after.reference), new_value);
      }
    }
    return false;
  }

  Random random{11};
};

TEST_P(EachRewrite, KeepsWhatItSaysAtEdgeValues) {
  constexpr int kTerms = 120;
  constexpr int kPoints = 40;
  const decide::RewriteRule& rule = decide::kRewriteRules.at(GetParam());
  const Options options;
  int fired = 0;
  for (int i = 0; i < kTerms; ++i) {
    const TermId reference = rule.keeps == Keeps::differences ? side_for(rule.rewrite).id : term::kZero;
    const CellPair before{reference, side_for(rule.rewrite).id};
    decide::Workbench bench(store, options, budget, readings());
    decide::Goal goal(before);
    rewrite(bench, {&goal, 1}, {rule.rewrite});
    if (!goal.went_through(rule.rewrite)) continue;
    ++fired;
    const CellPair after = goal.pair();
    exact::Evaluator evaluator(store, std::array{before.reference, before.candidate, after.reference, after.candidate},
                               budget);
    for (int point = 0; point < kPoints; ++point) {
      evaluator.assign(edge_inputs(evaluator));
      ASSERT_TRUE(is_kept(rule.keeps, evaluator, before, after))
          << print::expression(store, before.candidate) << " is " << evaluator.value(before.candidate).str() << ", but "
          << print::expression(store, after.candidate) << " is " << evaluator.value(after.candidate).str();
    }
  }
  EXPECT_GE(fired, kTerms / 20);
}

INSTANTIATE_TEST_SUITE_P(Table, EachRewrite, ::testing::Range<std::size_t>(0, decide::kRewriteCount),
                         [](const auto& entry) {
                           std::string name(decide::kRewriteRules.at(entry.param).name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace kerneq::testing
