#include "decide/decide.h"

#include <gmock/gmock.h>

#include "prove/expressions.h"
#include "term/copy.h"

namespace kerneq::testing {
namespace {

using decide::Standing;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Classes that are copied out of one store, a few to a batch.
class Listed : public reduce::Classes {
 public:
  Listed(const term::Store& store, Row reference, Row candidate, std::size_t batch)
      : store_(store), reference_(std::move(reference)), candidate_(std::move(candidate)), batch_(batch) {}

  [[nodiscard]] std::size_t size() const override { return reference_.size(); }
  [[nodiscard]] reduce::Batch load(std::span<const std::size_t> indices) const override {
    reduce::Batch batch{std::make_unique<term::Store>(store_.tensors())};
    term::Copier copier(store_, *batch.store, [&](term::StreamId stream) { return batch.store->variable(stream, 0); });
    for (const std::size_t i : indices.first(std::min(indices.size(), batch_))) {
      batch.pairs.push_back({copier.copy(reference_[i].id), copier.copy(candidate_[i].id)});
    }
    return batch;
  }

 private:
  const term::Store& store_;
  Row reference_;
  Row candidate_;
  std::size_t batch_;
};

class Decide : public Expressions {
 protected:
  /// "proof", "test", "near", "refuted" or "open".
  std::string compare(const Row& reference, const Row& candidate, std::size_t batch = 1 << 20) {
    notes = {};
    const auto result = decide::compare(Listed(store, reference, candidate, batch), options, budget, notes);
    if (const auto* same = std::get_if<decide::Proof>(&result)) {
      proof = *same;
      return same->difference_bound ? "near" : same->evidence == Evidence::proof ? "proof" : "test";
    }
    if (const auto* found = std::get_if<decide::Refuted>(&result)) {
      refuted = *found;
      return "refuted";
    }
    reason = std::get<decide::Open>(result).reason;
    return "open";
  }
  std::string compare(Expr reference, Expr candidate) { return compare(Row{reference}, Row{candidate}); }

  /// "excluded", "open", or the index of the condition that is reached.
  std::string reach(const Row& conditions) {
    std::vector<TermId> ids;
    for (const Expr condition : conditions) ids.push_back(condition.id);
    const auto result = decide::reach(store, ids, options, budget, notes);
    if (const auto* reached = std::get_if<decide::Reached>(&result)) return std::to_string(reached->index);
    return std::holds_alternative<decide::Excluded>(result) ? "excluded" : "open";
  }

  static Expr gelu(Expr v, float scale) { return 0.5F * v * (1 + tanh(scale * (v + 0.044715F * v * v * v))); }

  Options options;
  decide::Notes notes;
  decide::Proof proof;
  decide::Refuted refuted;
  std::string reason;
};

TEST_F(Decide, ProvesSoftmaxAndLayerNormWithoutAssumptions) {
  EXPECT_EQ(compare(softmax(row(kX, 1024)), online_softmax(row(kX, 1024))), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
  EXPECT_EQ(compare(layer_norm(row(kX, 256), false), layer_norm(row(kX, 256), true)), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
}

TEST_F(Decide, RefutesTheLowestClassAndGivesEveryClassAStanding) {
  const Row reference{x + y, x * (y + z), x, max(x, 0), y};
  const Row candidate{y + x, x * y + x * z, z, x, y};
  for (const std::size_t batch : {1, 2, 5}) {
    ASSERT_EQ(compare(reference, candidate, batch), "refuted");
    EXPECT_EQ(refuted.index, 2);
    EXPECT_THAT(refuted.standings, ElementsAre(Standing::agrees, Standing::agrees, Standing::differs, Standing::differs,
                                               Standing::agrees));
  }
}

TEST_F(Decide, FallsBackOnAnIdentityTestUnlessStrict) {
  // The maxima are nested deeper than the prover follows, and are too many for Z3.
  Expr left = x;
  Expr right = x;
  for (int i = 1; i < 4000; ++i) {
    left = max(max(left * at(kY, i), at(kX, i)), z);
    right = max(right * at(kY, i), max(at(kX, i), z));
  }
  EXPECT_EQ(compare(left, right), "test");
  options.strict = true;
  EXPECT_EQ(compare(left, right), "open");
}

TEST_F(Decide, RewritesPowersAndExactRootsForTheIdentityTest) {
  Expr left = x;
  Expr right = x;
  for (int i = 1; i < 300; ++i) {
    left = max(max(left * pow(at(kY, i), 3), at(kX, i) / sqrt(64)), z);
    right = max(right * at(kY, i) * at(kY, i) * at(kY, i), max(at(kX, i) * 0.125F, z));
  }
  EXPECT_EQ(compare(left, right), "test");
}

TEST_F(Decide, AGuardedDivisionNeedsNoAssumption) {
  EXPECT_EQ(compare(pick(y > 0, x / y, 0), pick(y > 0, 2 * x / (y + y), 0)), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
}

TEST_F(Decide, ProvesAttentionUnderAMaskThatComesFromData) {
  const Row s = row(kBounded, 6);
  Row masked{s[0]};
  Row added{s[0]};
  for (int j = 1; j < 6; ++j) {
    const Expr visible = call(Op::less_signed, word(0), at(kWord, j));
    masked.push_back(pick(visible, s[j], term::kMinusInfinity));
    added.push_back(s[j] + pick(visible, 0, -1e9F));
  }
  EXPECT_EQ(compare(attention(masked, row(kY, 6)), flash_attention(masked, row(kY, 6), 2)), "proof");
  EXPECT_EQ(compare(attention(masked, row(kY, 6)), flash_attention(added, row(kY, 6), 2)), "proof");
}

TEST_F(Decide, TellsAJumpFromAKink) {
  EXPECT_EQ(compare(pick(x > 0, y, 0), pick(x >= 0, y, 0)), "refuted");
  EXPECT_EQ(compare(pick(x > p, x - p, 0), pick(x >= p, x - p, 0)), "proof");
  EXPECT_EQ(compare(x * y, pick(equals(x, -9999.25), 0, x * y)), "refuted");
  EXPECT_EQ(compare(pick(x > 0.1F, y, 0), pick(x >= 0.1F, y, 0)), "refuted");
}

TEST_F(Decide, CutsTheLongSumsUnderAPiecewiseRewrite) {
  const Expr u = attention(row(kX, 64), row(kY, 64));
  const Expr v = flash_attention(row(kX, 64), row(kY, 64), 8);
  EXPECT_EQ(compare(max(u, 0) + 0.25F * min(u, 0), pick(v >= 0, v, 0.25F * v)), "proof");
}

TEST_F(Decide, ARefutationOutranksAnOpenClass) {
  const Expr one = call(Op::sin, x) * call(Op::sin, x) + call(Op::cos, x) * call(Op::cos, x);
  const Expr doubled = 2 * call(Op::sin, x) * call(Op::cos, x);
  EXPECT_NE(compare(one, 1), "refuted");
  EXPECT_EQ(compare(doubled, call(Op::sin, 2 * x)), "open");
  EXPECT_EQ(compare({doubled, x}, {call(Op::sin, 2 * x), y}, 1), "refuted");
}

TEST_F(Decide, RefutesWhereOnlyTheCandidateIsUndefined) {
  EXPECT_EQ(compare(sqrt(x), x * (1 / sqrt(x))), "refuted");
  EXPECT_EQ(refuted.candidate_value, "nan");
  EXPECT_EQ(compare(x, x * (y - 3) / (y - 3)), "refuted");
  EXPECT_EQ(compare(x, exp(log(x))), "refuted");
  EXPECT_EQ(compare(x, x + 0 * sqrt(y)), "refuted");
  EXPECT_EQ(compare(sqrt(p), p * (1 / sqrt(p))), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
}

TEST_F(Decide, ComparesInfinitiesAndNaNOnBothSides) {
  ASSERT_EQ(compare(x * (1 / sqrt(x)), sqrt(x)), "refuted");
  EXPECT_EQ(refuted.reference_value, "nan");
  ASSERT_EQ(compare(log(abs(x)), pick(abs(x) > 0, log(abs(x)), 0)), "refuted");
  EXPECT_EQ(refuted.reference_value, "-inf");
  EXPECT_EQ(compare(x * y / y, x), "refuted");
  EXPECT_EQ(compare(log(x) + log(y), log(x * y)), "refuted");
  EXPECT_EQ(compare(sqrt(x) * sqrt(y), sqrt(x * y)), "refuted");
  EXPECT_EQ(compare(x / (x + 1), 1 / (1 + 1 / x)), "refuted");
}

TEST_F(Decide, DoesNotDistributeAFactorThatMayBeInfinite) {
  EXPECT_EQ(compare((x + z) / y, x / y + z / y), "refuted");
  EXPECT_EQ(compare((x + z) * log(y), x * log(y) + z * log(y)), "refuted");
  EXPECT_EQ(compare(x * (log(y) - log(z)), x * log(y) - x * log(z)), "proof");
}

TEST_F(Decide, ProvesPairsThatFailAlike) {
  EXPECT_EQ(compare(x / y, x * (1 / y)), "proof");
  EXPECT_EQ(compare((x + z) / (y + z), (x + z) * (2 / (2 * z + 2 * y))), "proof");
  EXPECT_EQ(compare(x / sqrt(y), x * pow(y, -0.5F)), "proof");
  EXPECT_EQ(compare(x / (y * z), x / y / z), "proof");
  EXPECT_EQ(compare(x / (y / z), x * z / y), "proof");
  EXPECT_EQ(compare(log(x), call(Op::log2, x) * 0.693147182F), "proof");
  EXPECT_EQ(compare(log(x / p), log(x) - log(p)), "proof");
  EXPECT_EQ(compare(sqrt(4 * x), 2 * sqrt(x)), "proof");
  EXPECT_EQ(compare(x / (1 + exp(-(y / z))), x * (1 / (1 + exp(y * (-1 / z))))), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
}

TEST_F(Decide, ProvesLongSumsOfLogarithmsThatFailAlike) {
  const auto terms = [&](auto entropy) { return each(row(kX, 512), entropy); };
  EXPECT_EQ(compare(total(terms([](Expr v) { return v * log(v); })) / 512,
                    tree_total(terms([](Expr v) { return v / 512 * log(v); }))),
            "proof");
  EXPECT_EQ(compare(total(terms([](Expr v) { return pick(v > 0, v * log(v), 0); })),
                    tree_total(terms([](Expr v) { return pick(v <= 0, 0, log(v) * v); }))),
            "proof");
  EXPECT_NE(compare(total(terms([](Expr v) { return v * log(pick(v > 0, v, 1)); })),
                    tree_total(terms([](Expr v) { return pick(v <= 0, 0, log(v) * v); }))),
            "refuted");
}

TEST_F(Decide, ARowOfZerosMakesEveryFormOfANormNaN) {
  const Row xs = row(kX, 256);
  const Expr norm = sqrt(total(each(xs, [](Expr v) { return v * v; })));
  const Expr scale = 1 / sqrt(tree_total(each(xs, [](Expr v) { return v * v; })));
  EXPECT_EQ(compare(total(each(xs, [&](Expr v) { return v / norm; })), tree_total(xs) * scale), "proof");
  EXPECT_EQ(compare(y / norm + z / norm, (y + z) * scale), "refuted");
  const Expr mean = total(xs) / 256;
  const Expr deviation = sqrt(total(each(xs, [&](Expr v) { return (v - mean) * (v - mean); })));
  EXPECT_EQ(compare((x - mean) / deviation, x / deviation - mean / deviation), "proof");
}

TEST_F(Decide, ProvesGuardsAgainstADivisorOfZero) {
  const Expr top = greatest(each(row(kX, 256), [](Expr v) { return abs(v); }));
  EXPECT_EQ(compare(x / pick(equals(top, 0), 1, top / 128), x * pick(top > 0, 128 / top, 0)), "proof");
  EXPECT_EQ(compare(pick(equals(y, 0), 0, (x + z) / y), pick(equals(y, 0), 0, x / y + z / y)), "proof");
  EXPECT_EQ(compare(pick(y > 0, y / y, 0), pick(y >= 0, y / y, 0)), "refuted");
}

TEST_F(Decide, ProvesSoftmaxAtATemperatureThatMayBeZero) {
  const Row divided = each(row(kX, 32), [&](Expr v) { return v / y; });
  const Row scaled = each(row(kX, 32), [&](Expr v) { return v * (1 / y); });
  EXPECT_EQ(compare(softmax(divided), softmax(scaled)), "proof");
  EXPECT_EQ(compare(softmax(divided), online_softmax(scaled)), "proof");
}

TEST_F(Decide, RaisesNoAlarmOverTheSignOfAZeroThatItDoesNotKnow) {
  EXPECT_EQ(compare(1 / -x, -(1 / x)), "proof");
  EXPECT_EQ(compare(1 / (x * y), (1 / x) * (1 / y)), "proof");
  EXPECT_EQ(compare(tanh(1 / -x), -tanh(1 / x)), "proof");
  EXPECT_EQ(compare(1 / -(x - y), 1 / (y - x)), "open");
  EXPECT_THAT(reason, HasSubstr("is 0"));
  // Both differences are +0.
  EXPECT_EQ(compare(1 / (x - y), -1 / (y - x)), "refuted");
}

TEST_F(Decide, AMaximumOfNaNIsItsSeed) {
  ASSERT_EQ(compare(greatest({log(x), log(y)}), max(log(x), log(y))), "refuted");
  EXPECT_EQ(refuted.reference_value, "-inf");
  EXPECT_EQ(compare(greatest({log(x), log(y), log(z)}), greatest({log(z), log(y), log(x)})), "proof");
  EXPECT_EQ(compare(greatest({log(p), log(q)}), max(log(p), log(q))), "proof");
}

TEST_F(Decide, WhereDefinedFreesTheCandidateOnlyWhereTheReferenceIsNaN) {
  options.where_defined = true;
  EXPECT_EQ(compare(sqrt(x), sqrt(max(x, 0))), "proof");
  EXPECT_EQ(compare(x * y / y, x), "proof");
  EXPECT_EQ(compare(pick(x < 0, term::kNaN, y), y), "proof");
  EXPECT_EQ(compare(x / y, x * (1 / y)), "proof");
  EXPECT_EQ(compare(x, x * y / y), "refuted");
  ASSERT_EQ(compare(log(x), pick(x > 0, log(x), 0)), "refuted");
  EXPECT_EQ(refuted.reference_value, "-inf");
}

TEST_F(Decide, DoesNotMatchAnObligationWhoseNaNIsAbsorbed) {
  EXPECT_EQ(compare(pick(sqrt(x) < 1, y, z), pick(sqrt(x) >= 1, z, y)), "refuted");
  EXPECT_EQ(compare(max(sqrt(x), y), pick(sqrt(x) < y, y, sqrt(x))), "refuted");
  EXPECT_EQ(compare(max(sqrt(x), 0) * max(sqrt(x), 0), x), "refuted");
}

TEST_F(Decide, AFullyMaskedFirstTileIsUndefined) {
  const Row masked{term::kMinusInfinity, term::kMinusInfinity, x, at(kX, 1)};
  EXPECT_EQ(compare(attention(masked, row(kY, 4)), flash_attention(masked, row(kY, 4), 2)), "refuted");
  EXPECT_EQ(compare(attention(masked, row(kY, 4)), flash_attention(masked, row(kY, 4), 3)), "proof");
}

TEST_F(Decide, ReadsALiteralAsTheNumberThatTheOtherProgramHas) {
  EXPECT_EQ(compare(x / 3, x * 0.33333334F), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre("the f32 literal 0.33333334 is read as 1/3"));
  EXPECT_EQ(compare(x / 50257, x * (1.0F / 50257)), "proof");
  EXPECT_EQ(compare(x * 0.70710678F, x / sqrt(2)), "proof");
  EXPECT_EQ(compare(x / 1.41421356F, x * 0.70710678F), "proof");
  EXPECT_EQ(compare(exp(-x), exp2(x * -1.442695F)), "proof");
  EXPECT_EQ(compare(log(p), call(Op::log2, p) * 0.693147182F), "proof");
  EXPECT_EQ(compare(x + 1e-5, x + 1e-5F), "proof");
  EXPECT_EQ(compare((x + y) * 0.33333334F, x / 3 + y * 0.33333334F), "proof");
  EXPECT_EQ(compare(min(max(x + 3, 0), 6) / 6, min(max(x * 0.16666667F + 0.5F, 0), 1)), "proof");
}

TEST_F(Decide, NoReadingCrossesAJump) {
  EXPECT_EQ(compare(call(Op::floor, x / 41), call(Op::floor, x * (1.0F / 41))), "refuted");
  EXPECT_EQ(compare(call(Op::rint, x / 6), call(Op::rint, x * (1.0F / 6))), "refuted");
  EXPECT_EQ(compare(pick(x > 0.1F, y, z), pick(x * 10 > 1, y, z)), "refuted");
  const Expr step = call(Op::floor, x * 0.33333334F);
  EXPECT_EQ(compare(y / 3 + step, y * 0.33333334F + step), "proof");
  EXPECT_EQ(compare({y / 3, call(Op::floor, x / 3)}, {y * 0.33333334F, step}), "refuted");
}

TEST_F(Decide, AReadingCrossesAComparisonThatIsNoJump) {
  const auto leaky = [](Expr v) { return pick(v > 0, v, 0.25F * v); };
  const auto huber = [](Expr v) { return pick(abs(v) < 2, v * v / 2, 2 * (abs(v) - 1)); };
  EXPECT_EQ(compare(leaky(x / 3 + y), leaky(x * 0.33333334F + y)), "proof");
  EXPECT_EQ(compare(huber(x / 3 + y), huber(x * 0.33333334F + y)), "proof");
  EXPECT_EQ(compare(pick(x / 3 > 0, x / 3 + 1, z), pick(x * 0.33333334F > 0, x * 0.33333334F + 1, z)), "proof");
}

TEST_F(Decide, ALiteralIsTheConstantThatTheMachineFoldsIntoIt) {
  const Expr kept = 1 - Expr(95) / 100;
  EXPECT_EQ(compare(x / kept, x / 0.050000012F), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre(HasSubstr("0.050000012 is read as")));
  EXPECT_EQ(compare(x * (1 / 0.050000012F), x / kept), "proof");
  EXPECT_EQ(compare(pick(x > kept, y, z), pick(x > 0.050000012F, y, z)), "proof");
  EXPECT_EQ(compare(x / kept, x / 0.05000003F), "refuted");
}

TEST_F(Decide, ReadsFoldedProductsOfLiterals) {
  constexpr float kScale = 0.088388348F;
  constexpr float kRoot = 0.79788456F;
  EXPECT_EQ(compare(exp(kScale * x), exp2(kScale * 1.44269504F * x)), "proof");
  EXPECT_EQ(compare(gelu(x, kRoot), 0.5F * x * (1 + tanh(x * (kRoot + kRoot * 0.044715F * x * x)))), "proof");
  EXPECT_EQ(compare(gelu(x, kRoot), x / (1 + exp2(-2 * kRoot * 1.44269504F * (x + 0.044715F * x * x * x)))), "proof");
}

TEST_F(Decide, RefutesLiteralsThatAreNoRoundingOfEachOther) {
  EXPECT_EQ(compare(x + 1e-5F, x + 1e-6F), "refuted");
  EXPECT_EQ(compare(x + 1e-5F, x - 1e-5F), "refuted");
  EXPECT_EQ(compare(x, x * (1 - 1e-7F)), "refuted");
  EXPECT_EQ(compare(gelu(x, 0.79788456F), gelu(x, 0.7978F)), "refuted");
  EXPECT_EQ(compare(x * y, x * y + 0x1p-40 * y), "refuted");
  EXPECT_EQ(compare(layer_norm(row(kX, 8), false), layer_norm(row(kX, 8), true, -1e-5F)), "refuted");
}

TEST_F(Decide, RefutesAWrongEpsilonInALongRow) {
  EXPECT_EQ(compare(layer_norm(row(kX, 100), false), layer_norm(row(kX, 100), true, -1e-5F)), "refuted");
}

TEST_F(Decide, SeesThroughAnInfiniteMaskThatIsAddedToAQuotient) {
  const Row s = each(row(kX, 64), [&](Expr v) { return v / sqrt(p); });
  Row added = s;
  for (std::size_t j = 40; j < added.size(); ++j) added[j] = s[j] + Expr(term::kMinusInfinity);
  EXPECT_EQ(compare(attention({s.begin(), s.begin() + 40}, row(kY, 40)), flash_attention(added, row(kY, 64), 8)),
            "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
}

TEST_F(Decide, ATestForNaNMattersOnlyWhereItsOperandCanBeUndefined) {
  const auto cleaned = [](Expr v) { return pick(equals(v, v), v, 0); };
  EXPECT_EQ(compare(x / p, cleaned(x / p)), "proof");
  EXPECT_THAT(notes.assumptions, IsEmpty());
  EXPECT_EQ(compare(cleaned(sqrt(x)), sqrt(x)), "refuted");
  EXPECT_EQ(reach({call(Op::logical_not, equals(x / p, x / p)), call(Op::logical_not, equals(x / y, x / y))}), "1");
}

TEST_F(Decide, CountsTheMultiplicationsOfTheWitnessScreen) {
  // No uniform point separates these, so the screen runs: at least four points in as many lanes as the fingerprints.
  ASSERT_EQ(compare(x * y, x * z), "refuted");
  EXPECT_GE(notes.modular_multiplications, 5 * 2 * 16);
}

TEST_F(Decide, GivesEveryClassItsStandingOverSeveralWaves) {
  const Row reference = each(row(kX, 100), [&](Expr v) { return v * (y + z); });
  Row candidate = each(row(kX, 100), [&](Expr v) { return v * y + v * z; });
  candidate[50] = candidate[99] = x;
  ASSERT_EQ(compare(reference, candidate, 1), "refuted");
  EXPECT_EQ(refuted.index, 50);
  EXPECT_EQ(std::ranges::count(refuted.standings, Standing::agrees), 98);
  EXPECT_EQ(refuted.standings[99], Standing::differs);
}

TEST_F(Decide, GivesALiteralOneReadingInAllBatches) {
  // 1/3 and this double are both within rounding of the float, and are not each other.
  const Row reference{x / 3, y, x * 0.33333335};
  const Row candidate{x * 0.33333334F, y, x * 0.33333334F};
  EXPECT_EQ(compare(reference, candidate, 1), "open");
  EXPECT_EQ(compare({y, x / 3, y / 3}, {y, x * 0.33333334F, y * 0.33333334F}, 1), "proof");
  EXPECT_EQ(notes.assumptions.size(), 1);
}

TEST_F(Decide, ReadsASixteenBitLiteralOnlyAsANumberThatRoundsToIt) {
  const Expr tenth = store.literal(Type::f16, 0.0999755859375);
  EXPECT_EQ(compare(x * 0.1F, x * tenth), "proof");
  EXPECT_EQ(compare(x / 10, x * tenth), "proof");
  EXPECT_EQ(compare(x * 0.10004F, x * tenth), "refuted");
}

TEST_F(Decide, ReadsAMaskUnderAnExponentialAsMinusInfinity) {
  const Row s = row(kBounded, 3);
  const Expr skipping = attention({s[0], s[1]}, row(kY, 2));
  EXPECT_EQ(compare(skipping, flash_attention({s[0], s[1], s[2] + -1e6F}, row(kY, 3), 3)), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre(HasSubstr("-inf")));
  EXPECT_EQ(compare(skipping, flash_attention({s[0], s[1], s[2] + -100}, row(kY, 3), 3)), "refuted");
  EXPECT_EQ(compare(skipping, flash_attention({s[0], s[1] + -1e6F, s[2]}, row(kY, 3), 3)), "refuted");
  EXPECT_EQ(compare(max(x, -1e6F), x), "refuted");
}

TEST_F(Decide, SaysForWhichInputsAMaskIsProved) {
  const auto masked = [&](const Row& s, float mask) {
    return compare(attention({s[1], s[2]}, {at(kY, 1), at(kY, 2)}),
                   flash_attention({s[0] + mask, s[1], s[2]}, row(kY, 3), 1));
  };
  EXPECT_EQ(masked(row(kBounded, 3), -1e4F), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre(::testing::EndsWith("-inf")));
  EXPECT_EQ(masked(row(kX, 3), -1e4F), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre(HasSubstr("up to 100 ")));
  EXPECT_EQ(masked(scores(3, 64), -1e4F), "proof");
  EXPECT_THAT(notes.assumptions, ElementsAre(HasSubstr("up to 10 ")));
  EXPECT_EQ(masked(each(row(kBounded, 3), [](Expr s) { return 600 * s; }), -1e4F), "refuted");
}

TEST_F(Decide, AnOffsetThatHidesAWholeTensorIsNoMask) {
  EXPECT_EQ(compare(y / (1 + exp(x + -20000)), y / (1 + exp(x + -30000))), "refuted");
  EXPECT_EQ(compare(y / (1 + exp(x / 64 + -20000)), y), "refuted");
  EXPECT_EQ(compare(y / (1 + exp(at(kBounded) + -20000)), y), "proof");
}

TEST_F(Decide, ReadsAMaskFromDataThatMayCoverTheFirstTiles) {
  const auto under = [&](Expr mask, bool last_is_seen) {
    Row s = row(kX, 6);
    for (int j = 0; j < (last_is_seen ? 5 : 6); ++j)
      s[j] = s[j] + pick(call(Op::less_signed, word(0), at(kWord, j)), 0, mask);
    return s;
  };
  const Row values = row(kY, 6);
  const Expr infinite = term::kMinusInfinity;
  EXPECT_EQ(compare(attention(under(infinite, true), values), flash_attention(under(-1e9F, true), values, 2)), "proof");
  EXPECT_EQ(compare(attention(under(-1e4F, true), values), flash_attention(under(-1e9F, true), values, 2)), "proof");
  EXPECT_EQ(compare(attention(under(-1e9F, false), values), attention(under(infinite, false), values)), "refuted");
}

TEST_F(Decide, ReadsAMaskThatAFactorSwitchesOn) {
  const auto under = [&](auto mask) {
    Row s = row(kX, 4);
    for (int j = 1; j < 4; ++j) s[j] = s[j] + mask(Expr(store.extract(at(kWord, j).id, 0, 1)));
    return attention(s, row(kY, 4));
  };
  const auto chosen = [&](Expr keep) {
    return pick(call(Op::word_equal, keep, store.word(1, 0)), term::kMinusInfinity, 0);
  };
  EXPECT_EQ(compare(under(chosen), under([](Expr keep) { return (1 - call(Op::from_unsigned, keep)) * -1e4F; })),
            "proof");
  EXPECT_EQ(compare(under(chosen), under([](Expr keep) { return call(Op::from_unsigned, keep) * -1e4F; })), "refuted");
}

TEST_F(Decide, ALargeRateIsNoMask) {
  EXPECT_EQ(compare(y * exp(x / -10000), y * exp(x / -20000)), "refuted");
  EXPECT_EQ(compare(1 / (1 + exp(x * -10000)), 1 / (1 + exp(x * -20000))), "refuted");
  EXPECT_EQ(compare(exp((x + -10000) / 8192), exp((x + -10000) / 16384)), "refuted");
}

TEST_F(Decide, AnOffsetThatTheBoundsCancelIsNoMask) {
  const Expr near = at(kBounded) + 10000;
  EXPECT_EQ(compare(exp(near + -10000), exp(near + -10001)), "refuted");
}

TEST_F(Decide, AMaskKeepsItsValueInAClamp) {
  const Expr masked = y * exp(x) / (exp(x) + exp(y + -10000));
  EXPECT_NE(compare(masked + max(x, -10000), y + x), "proof");
  EXPECT_EQ(compare({masked, max(x, -10000)}, {y, x}), "refuted");
  EXPECT_NE(compare(exp(x - max(x, -10000)), 1), "proof");
}

TEST_F(Decide, ProvesOnlineSoftmaxThatBranchesOnANewMaximum) {
  const auto branching = [&](Expr one) {
    Expr top = x;
    Expr sum = 1;
    for (int j = 1; j < 64; ++j) {
      const Expr v = at(kX, j);
      sum = pick(v > top, sum * exp(top - v) + one, sum + exp(v - top));
      top = pick(v > top, v, top);
    }
    return exp(x - top) / sum;
  };
  EXPECT_EQ(compare(softmax(row(kX, 64))[0], branching(1)), "proof");
  EXPECT_EQ(compare(softmax(row(kX, 64))[0], branching(0)), "refuted");
}

TEST_F(Decide, SeesTheAbsoluteValuesInALongMaximumOfSelects) {
  const Expr top = greatest(each(row(kX, 200), [&](Expr v) { return abs(v + y); }));
  const auto top_of = [&](auto size) { return greatest(each(row(kX, 200), [&](Expr v) { return size(v + y); })); };
  EXPECT_EQ(compare(top, top_of([](Expr v) { return pick(v < 0, -v, v); })), "proof");
  EXPECT_EQ(compare(top, top_of([](Expr v) { return pick(v < 0, v, -v); })), "refuted");
}

TEST_F(Decide, ProvesStableSoftplusByTheSignOfItsArgument) {
  EXPECT_EQ(compare(log(1 + exp(x)), max(x, 0) + log(1 + exp(-abs(x)))), "proof");
  EXPECT_EQ(compare(log(1 + exp(x)), min(x, 0) + log(1 + exp(-abs(x)))), "refuted");
}

Expr softplus(Expr v) { return log(1 + exp(v)); }
Expr softplus_past(Expr v, float threshold) { return pick(v > threshold, v, softplus(v)); }

TEST_F(Decide, BoundsTheDifferenceThatAThresholdMakes) {
  ASSERT_EQ(compare(softplus(x), softplus_past(x, 20)), "near");
  // The greatest is exp(-20) / 20, just past the threshold.
  EXPECT_GT(proof.difference_bound, 1.03e-10);
  EXPECT_LT(proof.difference_bound, 1.1e-10);
  EXPECT_EQ(compare(softplus_past(x, 15), softplus_past(x, 30)), "near");
  EXPECT_EQ(compare(softplus(2 * x) / 2, pick(2 * x > 20, x, softplus(2 * x) / 2)), "near");
  EXPECT_EQ(compare(softplus(x), pick(x < -20, exp(x), softplus_past(x, 20))), "near");
  EXPECT_EQ(compare(softplus_past(x, 20), max(x, 0) + softplus(-abs(x))), "near");
  EXPECT_EQ(compare(softplus(x), pick(x > 20, x, log(1 + exp2(x * 1.44269504F)))), "near");
  EXPECT_EQ(compare(y / (1 + exp(-x)), pick(x > 20, y, y * exp(x) / (exp(x) + 1))), "near");
  EXPECT_EQ(compare(tanh(x), tanh(min(max(x, -10), 10))), "near");
  EXPECT_EQ(compare(tanh(x), pick(abs(x) < 0x1p-13F, x, tanh(x))), "near");
}

TEST_F(Decide, FollowsANegligibleErrorToTheResult) {
  const Expr u = total(row(kX, 64));
  const Expr v = tree_total(row(kX, 64));
  EXPECT_EQ(compare(u * tanh(softplus(u)), v * tanh(softplus_past(v, 20))), "near");
  const Row past = each(row(kX, 64), [](Expr a) { return softplus_past(a, 20); });
  EXPECT_EQ(compare(total(each(row(kX, 64), softplus)), tree_total(past)), "near");
}

TEST_F(Decide, ADifferenceThatIsNotRelativelySmallEverywhereIsReal) {
  EXPECT_EQ(compare(softplus(x), softplus_past(x, 10)), "refuted");
  EXPECT_EQ(compare(softplus(x), pick(x < -20, 0, softplus(x))), "refuted");
  EXPECT_EQ(compare(softplus(x) - y, softplus_past(x, 20) - y), "refuted");
  EXPECT_EQ(compare(softplus(x), pick(equals(x, 777), 0, softplus_past(x, 20))), "refuted");
  EXPECT_EQ(compare(x, x + 0x1p-60), "refuted");
  options.reals_only = true;
  EXPECT_EQ(compare(softplus(x), softplus_past(x, 20)), "refuted");
}

TEST_F(Decide, AWitnessShowsEnoughToBeSeenInSinglePrecision) {
  const Expr all = total(each(row(kX, 16), [](Expr v) { return exp(30 * tanh(v / 30)); }));
  ASSERT_EQ(compare(log(all), log(all + exp(Expr(-30)))), "refuted");
  EXPECT_GT(std::stod(refuted.candidate_value) - std::stod(refuted.reference_value), 1e-3);
  ASSERT_EQ(compare(x * y, x * y + 0x1p-40 * y), "refuted");
  EXPECT_GE(std::fabs(refuted.inputs.value(tensors[kY], 0)), 0x1p27);
}

TEST_F(Decide, ListsTheStepsOfItsClasses) {
  ASSERT_EQ(compare({x, y, x / 3}, {x, y, x * 0.33333334F}, 1), "proof");
  EXPECT_THAT(notes.steps,
              ElementsAre("1 class of cells: readings, then normal forms", "2 classes of cells: the same term"));
  ASSERT_EQ(proof.readings.size(), 1);
  EXPECT_EQ(proof.readings[0].literal, 0.33333334F);
  EXPECT_NEAR(static_cast<double>(proof.readings[0].number), 1.0 / 3, 1e-15);
}

TEST_F(Decide, ReadsTheFoldedLogarithmOfAPowersBase) {
  EXPECT_EQ(compare(pow(10000, x / 32), exp(x * 0.28782314F)), "proof");
  EXPECT_EQ(compare(pow(10000, x / 32), exp2(x * 0.41524101F)), "proof");
  EXPECT_EQ(compare(pow(10000, x / 32), exp2(x * 0.4152F)), "refuted");
}

TEST_F(Decide, RefutesAFiniteSeedWithEveryElementBelowIt) {
  Expr seeded = -1e30F;
  for (const Expr v : row(kX, 64)) seeded = max(seeded, v);
  ASSERT_EQ(compare(greatest(row(kX, 64)), seeded), "refuted");
  EXPECT_LT(refuted.inputs.rest, -1e30F);
  EXPECT_THAT(refuted.inputs.tensors["x"].elements, IsEmpty());
}

TEST_F(Decide, TakesAWholeShiftOutOfAPowerOfTwoUnderAMaximum) {
  EXPECT_NE(compare(max(abs(y) / (exp2(z) + 1), x), max(max(y, -y) / (exp2(z - 1) * 2 + 1), x)), "open");
  EXPECT_EQ(compare(exp2(z), exp2(1 - z) / 2), "refuted");
}

TEST_F(Decide, ProbesADivisorUnderManyNonlinearTerms) {
  const Row s = each(row(kX, 48), [&](Expr v) { return v / y; });
  const Expr mean = flash_attention(s, row(kKeys, 48), 1);
  EXPECT_EQ(compare(attention(s, row(kKeys, 48)), pick(equals(mean, mean), mean, 0)), "refuted");
}

TEST_F(Decide, AnUnrecognisedApproximationIsOpen) {
  const Expr t = min(max(x, -0.75F), 0.75F);
  const Expr fitted = t + t * t * t * (-0.16666655F + t * t * (0.00833216F + t * t * -0.00019515296F));
  EXPECT_EQ(compare(call(Op::sin, t), fitted), "open");
  EXPECT_THAT(reason, HasSubstr("approximate"));
  EXPECT_EQ(compare(call(Op::cos, t), fitted), "refuted");
}

TEST_F(Decide, ReachesOnlyWhatTheBoundsAllow) {
  const Expr offset = call(Op::word_multiply, at(kIndex), word(4));
  EXPECT_EQ(reach({call(Op::less_signed, word(196), offset), p < 0, x * x < 0}), "excluded");
  EXPECT_EQ(reach({p < 0, call(Op::less_signed, word(195), offset)}), "1");
}

TEST_F(Decide, TwoStoresOfOneFunctionDoNotDiffer) {
  const Expr same = call(Op::differs, softmax(row(kX, 32))[0], online_softmax(row(kX, 32))[0]);
  EXPECT_EQ(reach({call(Op::logical_and, y > 0, same)}), "excluded");
  EXPECT_EQ(reach({same, call(Op::differs, x, x * y / y)}), "1");
}

}  // namespace
}  // namespace kerneq::testing
