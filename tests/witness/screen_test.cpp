// The lane of doubles, against exact evaluation of the same terms with their loops unrolled.
#include "decide/witness/screen.h"

#include "decide/exact/operations.h"
#include "exact/terms.h"
#include "term/copy.h"
#include "term/ops.h"

namespace kerneq::testing {
namespace {

using witness::Candidates;

class Doubles : public Terms {
 protected:
  TermId any(const std::vector<TermId>& terms) {
    return terms[terms.size() - 1 - random() % std::min(terms.size(), 9UL)];
  }

  TermId any_operation(const std::vector<TermId>& terms) {
    constexpr std::array kUnary{Op::negate, Op::abs,  Op::exp,  Op::exp2, Op::log,  Op::log2, Op::sqrt,  Op::sin,
                                Op::cos,    Op::asin, Op::acos, Op::atan, Op::tanh, Op::erf,  Op::floor, Op::rint};
    constexpr std::array kBinary{Op::add, Op::subtract, Op::multiply, Op::divide, Op::max, Op::min, Op::pow};
    constexpr std::array kRelations{Op::less, Op::less_equal, Op::equal, Op::differs};
    const std::array in{any(terms), any(terms), any(terms), any(terms)};
    switch (random() % 12) {
      case 0: return pick(make(kRelations.at(random() % kRelations.size()), in[0], in[1]), in[2], in[3]);
      case 1: return round(in[0], {random() % 2 == 0 ? term::Accuracy::rounded : term::Accuracy::fusable});
      case 2: return make(Op::from_signed, store.to_integer(Op::to_signed, make(Op::floor, in[0]), 8));
      case 3:
      case 4:
      case 5: return make(kUnary.at(random() % kUnary.size()), in[0]);
      default: return make(kBinary.at(random() % kBinary.size()), in[0], in[1]);
    }
  }

  /// Returns how many of the roots had a bound. Each bound must hold the exact value of the same place in `copies`.
  std::size_t expect_enclosed(std::span<const TermId> roots, const term::Store& copied, std::span<const TermId> copies,
                              std::size_t candidate, bool is_periodic = false) {
    const term::RolledCone cone(store, roots, turns);
    Candidates point(cone, 1);
    eval::Approximator values(cone, nullptr, budget);
    if (is_periodic) values.repeat_every(point.choose_periodic(candidate));
    if (!is_periodic) point.choose(candidate);
    values.run(std::ref(point));
    exact::Evaluator exactly(copied, copies, budget);
    for (const auto position : exactly.variables()) {
      const TermId variable = exactly.cone().term(position);
      exactly.assign(position, point(copied.tensor_index(variable), variable.offset()));
    }
    std::size_t bounded = 0;
    for (std::size_t i = 0; i < roots.size(); ++i) {
      const auto [middle, radius] = values.value(roots[i], std::ref(point));
      const exact::Value truth = exactly.value(copies[i]);
      if (std::isinf(radius) || !truth.is_known()) continue;
      ++bounded;
      const auto binary = [&](Op op, const exact::Value& a, Number b) {
        return exact::real_binary(op, a, exact::Value::of(b), exactly.precision());
      };
      const exact::Value error = exact::real_unary(Op::abs, binary(Op::subtract, truth, middle), exactly.precision());
      EXPECT_TRUE(std::isfinite(middle) ? truth.is_finite() && binary(Op::subtract, error, radius).sign() != 1
                                        : truth.identical(exact::Value::of(middle)))
          << term::operator_of(store.op(roots[i])).name << ": " << middle << " +- " << radius << " for "
          << truth.str(20);
    }
    return bounded;
  }

  /// Folds `turn` over `count` turns, in each of which it is given the variable at a further step.
  TermId fold(unsigned depth, std::int64_t count, TermId initial, TermId first, std::int64_t step,
              const std::function<TermId(TermId, TermId)>& turn) {
    const term::LoopId loop = store.add_loop(depth);
    turns.push_back(count);
    const TermId carried = store.carried(loop, 0, true);
    const TermId next = turn(carried, store.variable(store.stepped(first.stream(), {loop, step}), first.offset()));
    return term::after_loop(store, std::array{term::Recurrence{carried, initial, next}});
  }

  std::vector<bool> apart(const std::vector<reduce::CellPair>& pairs, double slack = 0) {
    const auto relative = [&](TermId literal) { return slack * std::fabs(store.literal_value(literal).value_or(0)); };
    return witness::certainly_apart(store, pairs, turns, relative, 0, budget);
  }

  std::mt19937_64 random{7};  // NOLINT(cert-msc51-cpp): the test is seeded.
  std::vector<std::int64_t> turns;
};

TEST_F(Doubles, EachBoundHoldsTheExactValue) {
  std::size_t bounded = 0;
  for (std::size_t program = 0; program < 300; ++program) {
    std::vector<TermId> terms{x(), y(), x(1), of(kWide), f32(0.1F), f32(-3), f64(1e-9), dot(x(), y(), 9)};
    while (terms.size() < 28) {
      if (const TermId made = any_operation(terms); !made.has(TermId::kNonFinite)) terms.push_back(made);
    }
    for (const std::size_t candidate : {program % Candidates::kSparse, Candidates::kSparse + program})
      bounded += expect_enclosed(terms, store, terms, candidate);
  }
  EXPECT_GT(bounded, 12'000U);
}

TEST_F(Doubles, LoopsGiveWhatTheirUnrolledTermsGive) {
  const auto score = [&](TermId key) { return mul(dot(x(), key, 16), f32(0.125F)); };
  const TermId top =
      fold(0, 70, x(), of(kKeys), 64, [&](TermId best, TermId key) { return make(Op::max, best, score(key)); });
  const TermId mass = fold(0, 7, term::kZero, of(kKeys), 640, [&](TermId total, TermId tile) {
    return fold(1, 10, mul(total, f32(0.5F)), tile, 64,
                [&](TermId part, TermId key) { return add(part, make(Op::exp, sub(score(key), top))); });
  });
  const std::array roots{top, mass, div(top, mass)};
  store.freeze();
  term::Store unrolled(tensors);
  term::Copier copier(
      store, unrolled, [&](term::StreamId stream) { return unrolled.variable(stream, 0); },
      [&](term::LoopId loop) { return turns[static_cast<std::size_t>(loop)]; });
  const std::array copies{copier.copy(roots[0]), copier.copy(roots[1]), copier.copy(roots[2])};
  for (std::size_t dense = 0; dense < Candidates::kDense; ++dense) {
    for (const bool is_periodic : {false, true})
      EXPECT_EQ(expect_enclosed(roots, unrolled, copies, dense, is_periodic), roots.size());
  }
}

TEST_F(Doubles, OnlyPairsThatDifferAreApart) {
  const TermId index = store.sign_extend(of(kCount), 64);
  const TermId last = store.element(x(1), index);
  EXPECT_EQ(apart({{x(), y()},
                   {make(Op::exp, add(x(), y())), mul(make(Op::exp, x()), make(Op::exp, y()))},
                   {dot(x(), y(), 61), dot(x(61), y(61), 61)},
                   {last, pick(make(Op::word_equal, of(kCount), i32(50)), x(), last)},
                   {argmax_in_order(), argmax_by_halving(true)}}),
            (std::vector{true, false, true, true, false}));
}

TEST_F(Doubles, SlackExplainsTheRoundingOfALiteralAndNoMore) {
  const std::vector<reduce::CellPair> pairs{{div(x(), f32(3)), mul(x(), f32(1.0F / 3))},
                                            {div(x(), f32(3)), mul(x(), f32(0.3333F))}};
  EXPECT_EQ(apart(pairs), (std::vector{true, true}));
  EXPECT_EQ(apart(pairs, 0x1p-22), (std::vector{false, true}));
}

}  // namespace
}  // namespace kerneq::testing
