#include "decide/witness/search.h"

#include <fmt/format.h>

#include "decide/witness/screen.h"
#include "decide/witness/sparse.h"
#include "exact/terms.h"

namespace kerneq::testing {
namespace {

using term::kOne;
using term::kZero;
using witness::Demand;
using witness::Separation;

class Search : public Terms {
 protected:
  static std::string text(const Inputs& inputs) {
    std::string listed = inputs.rest == 0 ? "" : fmt::format("rest={} ", inputs.rest);
    for (const auto& [name, values] : inputs.tensors) {
      for (const auto& [i, value] : values.elements)
        listed += fmt::format("{}{}={} ", name, i, static_cast<double>(value));
    }
    return listed;
  }
  static std::string text(const std::optional<Separation>& found) {
    return found ? text(found->inputs()) + found->reference_value() + " vs " + found->candidate_value() : "none";
  }
  static std::size_t listed(const std::optional<Separation>& found) {
    std::size_t count = 0;
    for (const auto& [name, values] : found.value().inputs().tensors) count += values.elements.size();
    return count;
  }
  std::optional<Separation> find(TermId reference, TermId candidate, const Demand& demand = {}) {
    return witness::separate(store, {reference, candidate}, demand, {}, budget);
  }
  std::string separate(TermId reference, TermId candidate, const Demand& demand = {}) {
    return text(find(reference, candidate, demand));
  }
  std::string satisfy(TermId condition) {
    const auto found = witness::satisfy(store, condition, {}, budget);
    return found ? text(found->inputs()) : "none";
  }
  /// One output of attention with a running maximum, which rescales its output sum or forgets to.
  TermId attention(int keys, bool rescales) {
    TermId top = mul(dot(x(), of(kKeys), 64), f32(0.125F));
    TermId weights = kOne;
    TermId output = y(0);
    for (int key = 1; key < keys; ++key) {
      const TermId score = mul(dot(x(), of(kKeys, 64 * key), 64), f32(0.125F));
      const TermId next = make(Op::max, top, score);
      const TermId scale = make(Op::exp, sub(top, next));
      const TermId weight = make(Op::exp, sub(score, next));
      weights = add(mul(weights, scale), weight);
      output = add(rescales ? mul(output, scale) : output, mul(weight, y(key)));
      top = next;
    }
    return div(output, weights);
  }
};

TEST_F(Search, EqualFunctionsHaveNoWitness) {
  EXPECT_EQ(separate(make(Op::exp, add(x(), y())), mul(make(Op::exp, x()), make(Op::exp, y()))), "none");
  EXPECT_EQ(separate(argmax_in_order(), argmax_by_halving(true)), "none");
}

TEST_F(Search, ReluIsNotTheIdentity) { EXPECT_EQ(separate(make(Op::max, x(), kZero), x()), "x0=-1 0 vs -1"); }

TEST_F(Search, ADroppedProductIsFoundAmongThousands) {
  EXPECT_EQ(separate(dot(x(), y(), 4096), dot(x(), y(), 4095)), "x4095=1 y4095=1 1 vs 0");
}

TEST_F(Search, ADroppedArgumentOfAMaximumIsFound) {
  EXPECT_EQ(separate(max_of(0, 1023), max_of(0, 1022)), "x1023=1 1 vs 0");
  const TermId total = dot(x(), y(), 1024);
  EXPECT_EQ(separate(add(total, max_of(0, 1023)), add(total, max_of(0, 1022))), "x1023=1 1 vs 0");
}

TEST_F(Search, ASingleBadValueIsFound) {
  const TermId product = mul(x(), y());
  EXPECT_EQ(separate(product, pick(equal(x(), f32(-9999.25F)), kZero, product)), "x0=-9999.25 y0=1 -39997/4 vs 0");
}

TEST_F(Search, AThresholdIsHitExactly) {
  const TermId size = make(Op::abs, x());
  EXPECT_EQ(separate(pick(less(of(kLambda), size), x(), kZero), pick(at_most(of(kLambda), size), x(), kZero)),
            "lambda0=1 x0=1 0 vs 1");
}

TEST_F(Search, ATieIsFound) { EXPECT_LE(listed(find(argmax_in_order(), argmax_by_halving(false))), 2U); }

TEST_F(Search, ATinyDifferenceIsPrintedWithEnoughDigits) {
  const TermId e = make(Op::exp, kOne);
  const auto found = find(e, add(e, mul(f64(0x1p-200), x())));
  ASSERT_TRUE(found);
  EXPECT_NE(found->reference_value(), found->candidate_value());
}

TEST_F(Search, InfinitiesAndNaNRefuteOnEitherSide) {
  const TermId root = make(Op::sqrt, of(kLambda));
  const TermId by_reciprocal = mul(of(kLambda), div(kOne, root));
  EXPECT_EQ(separate(root, by_reciprocal), "0 vs nan");
  EXPECT_EQ(separate(by_reciprocal, root), "nan vs 0");
  EXPECT_EQ(separate(div(kOne, x()), div(x(), mul(x(), x()))), "inf vs nan");
  EXPECT_EQ(separate(div(x(), add(x(), kOne)), div(kOne, add(kOne, div(kOne, x())))), "x0=-1 -inf vs inf");
  EXPECT_EQ(separate(div(kOne, make(Op::negate, x())), make(Op::negate, div(kOne, x()))), "none");
  EXPECT_EQ(separate(pick(less(x(), kOne), term::kMinusInfinity, x()), x()), "-inf vs 0");
}

TEST_F(Search, FiniteValuesArePreferred) {
  const auto norm = [&](float eps) { return div(x(), make(Op::sqrt, add(mul(x(), x()), f32(eps)))); };
  const auto found = find(norm(1e-5F), norm(-1e-5F));
  ASSERT_TRUE(found);
  EXPECT_NE(found->candidate_value(), "nan");
}

TEST_F(Search, RoundingOfLiteralsExplainsOnlySmallDifferences) {
  const auto loose = [&](float literal) { return Demand{.loose = {{f32(literal), std::abs(literal) * 0x1p-24}}}; };
  EXPECT_NE(separate(div(x(), f32(3)), mul(x(), f32(1.0F / 3))), "none");
  EXPECT_EQ(separate(div(x(), f32(3)), mul(x(), f32(1.0F / 3)), loose(1.0F / 3)), "none");
  EXPECT_NE(separate(x(), mul(x(), f32(1 - 1e-7F)), loose(1 - 1e-7F)), "none");
  const TermId shared = mul(f32(0.1F), x());
  EXPECT_NE(separate(shared, add(shared, mul(f32(0x1p-60F), x())), loose(0.1F)), "none");
  EXPECT_NE(separate(pick(less(f32(0.1F), x()), x(), kZero), pick(at_most(f32(0.1F), x()), x(), kZero), loose(0.1F)),
            "none");
}

TEST_F(Search, AWitnessMustHoldWithLiteralsAsRead) {
  const TermId third = div(x(), f32(3));
  const TermId rounded = mul(x(), f32(1.0F / 3));
  EXPECT_EQ(separate(third, rounded, {.also = {{third, mul(x(), div(kOne, f32(3)))}}}), "none");
}

TEST_F(Search, WitnessesKeepToBoundsAndTypes) {
  EXPECT_EQ(satisfy(at_most(of(kPositive), kZero)), "none");
  EXPECT_EQ(satisfy(at_most(f64(0.1), of(kTenth))), "none");
  EXPECT_EQ(satisfy(equal(mul(f32(3), x()), kOne)), "none");
  EXPECT_EQ(satisfy(make(Op::less_signed, i32(49), of(kCount))), "n0=50 ");
  EXPECT_EQ(find(x(), y()).value().inputs().tensors.at("positive").rest, 1);
}

TEST_F(Search, ConfirmationRefusesAnInputThatIsNotAllowed) {
  Inputs inputs = at(1);
  EXPECT_FALSE(Separation::confirm(store, {x(), y()}, {}, inputs, budget));
  inputs.tensors["positive"].rest = 1;
  EXPECT_TRUE(Separation::confirm(store, {x(), y()}, {}, inputs, budget));
  inputs.tensors["x"].elements[0] = 0.1;
  EXPECT_FALSE(Separation::confirm(store, {x(), y()}, {}, inputs, budget));
}

TEST_F(Search, ConditionsAreMetTogether) {
  EXPECT_EQ(satisfy(store.both(equal(add(x(), kOne), f32(38)), equal(mul(f32(2), y()), f32(-85)))), "x0=37 y0=-42.5 ");
}

TEST_F(Search, ALongConjunctionChangesTheDefault) {
  TermId all = term::kTrue;
  for (int i = 0; i < 20; ++i) all = store.both(all, less(kZero, x(i)));
  EXPECT_EQ(satisfy(all), "rest=1 ");
}

TEST_F(Search, AModelThatNoFloatHoldsIsReplaced) {
  smt::Solver solver(budget);
  const TermId on_lines = store.both(equal(add(mul(f32(3), x()), mul(f32(7), y())), kOne),
                                     equal(mul(f32(11), x(1)), add(mul(f32(13), y()), f32(4))));
  const smt::Outcome outcome = solver.can_hold(store, on_lines);
  ASSERT_TRUE(std::holds_alternative<smt::Possible>(outcome));
  EXPECT_TRUE(witness::satisfy_near(store, on_lines, std::get<smt::Possible>(outcome).model, solver, {}, budget));
}

TEST_F(Search, TheScreenOffersOnlyPointsThatSeparate) {
  const std::vector roots{div(mul(x(), y()), f32(3)), div(mul(x(), y(1)), f32(3))};
  exact::Evaluator evaluator(store, roots, budget);
  witness::Point point(evaluator);
  const term::RolledCone cone(store, roots);
  witness::Screen screen(point, cone, {}, {}, budget);
  const std::vector<std::size_t> samples = screen.promising({roots[0], roots[1]}, 0, 2048);
  EXPECT_GT(samples.size(), 1000U);
  for (const std::size_t sample : samples) {
    screen.go_to(sample);
    EXPECT_NE(evaluator.value(roots[0]).str(), evaluator.value(roots[1]).str());
  }
}

TEST_F(Search, AnAttentionRowShrinksToThreeElements) {
  EXPECT_EQ(listed(find(attention(2048, true), attention(2048, false))), 3U);
}

TEST_F(Search, ALargePairIsThinnedToAsFewElementsInDoubles) {
  const auto thinned = [&](TermId reference, TermId candidate) {
    const auto slack = [](TermId /*literal*/) { return 0.0; };
    return witness::separate_sparsely(store, {reference, candidate}, {}, slack, 0, budget);
  };
  EXPECT_EQ(text(thinned(dot(x(), y(), 4096), dot(x(), y(), 4095))),
            separate(dot(x(), y(), 4096), dot(x(), y(), 4095)));
  EXPECT_LE(listed(thinned(attention(512, true), attention(512, false))), 3U);
  EXPECT_EQ(text(thinned(make(Op::exp, add(x(), y())), mul(make(Op::exp, x()), make(Op::exp, y())))), "none");
}

}  // namespace
}  // namespace kerneq::testing
