#include "eval/residues.h"

#include <gtest/gtest.h>

#include <array>

namespace kerneq::eval {
namespace {

using term::Op;
using term::TermId;

struct ResiduesTest : testing::Test {
  std::vector<Tensor> tensors{{.name = "x", .shape = {8}}};
  term::Store store{tensors};
  TermId x = store.variable(0, 0);
  TermId y = store.variable(0, 1);
  Budget budget;
};

TEST_F(ResiduesTest, AreThoseOfTheExactValueAndMarkDivisionByZero) {
  const term::Run squares{.left = x, .right = x, .left_step = 1, .right_step = 1, .count = 2};
  const TermId shifted = store.make(Op::subtract, y, store.literal(Type::f32, 0.5));
  const std::array roots{store.make(Op::divide, store.sum({&squares, 1}), shifted), store.make(Op::negate, x)};
  // With x = -point and y = point / 4, the first root is 17 point^2 / (4 point - 8).
  const Points points{40, [&](std::size_t point, TermId variable) { return point * (variable == x ? -1.0L : 0.25L); }};
  const Residues found = residues(store, term::Cone(store, roots), roots, points, 20, {}, budget);

  ASSERT_EQ(found.primes.size(), 32U);
  for (std::uint64_t point = 0; point < points.count; ++point) {
    for (std::size_t i = 0; i < found.primes.size(); ++i) {
      const std::uint64_t p = found.primes[i];
      ASSERT_EQ(found.defined(point, i), point != 2);
      if (point == 2) continue;
      EXPECT_EQ(found.of(point, 0)[i] * (p + 4 * point - 8) % p, 17 * point * point);
      EXPECT_EQ(found.of(point, 1)[i], point);
    }
  }
}

TEST_F(ResiduesTest, RefuseWhatIsNotRational) {
  for (const TermId root : {store.make(Op::max, x, y), store.make(Op::exp, x), term::kInfinity}) {
    const term::Cone cone(store, {&root, 1});
    EXPECT_FALSE(is_rational(store, cone));
    EXPECT_THROW(static_cast<void>(residues(store, cone, {&root, 1}, {}, 1, {}, budget)), std::invalid_argument);
  }
}

}  // namespace
}  // namespace kerneq::eval
