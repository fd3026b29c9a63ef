// A store with a few tensors, and operators that make terms in it, for the tests of exact evaluation and its users.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "base/budget.h"
#include "term/stamp.h"
#include "term/store.h"

namespace kerneq::testing {

using term::Op;
using term::TermId;

class Terms : public ::testing::Test {
 protected:
  enum Name : std::size_t { kX, kY, kKeys, kLambda, kWide, kCount, kByte, kPositive, kTenth };

  TermId x(std::int64_t i = 0) { return store.variable(kX, i); }
  TermId y(std::int64_t i = 0) { return store.variable(kY, i); }
  TermId of(Name tensor, std::int64_t i = 0) { return store.variable(tensor, i); }
  TermId f32(float value) { return store.literal(Type::f32, value); }
  TermId f64(double value) { return store.literal(Type::f64, value); }
  TermId i32(std::int32_t value) { return store.word(32, static_cast<std::uint32_t>(value)); }

  TermId make(Op op, TermId a) { return store.make(op, a); }
  TermId make(Op op, TermId a, TermId b) { return store.make(op, a, b); }
  TermId add(TermId a, TermId b) { return make(Op::add, a, b); }
  TermId sub(TermId a, TermId b) { return make(Op::subtract, a, b); }
  TermId mul(TermId a, TermId b) { return make(Op::multiply, a, b); }
  TermId div(TermId a, TermId b) { return make(Op::divide, a, b); }
  TermId less(TermId a, TermId b) { return make(Op::less, a, b); }
  TermId at_most(TermId a, TermId b) { return make(Op::less_equal, a, b); }
  TermId equal(TermId a, TermId b) { return make(Op::equal, a, b); }
  TermId pick(TermId condition, TermId a, TermId b) { return store.select(condition, a, b); }
  TermId round(TermId a, term::Stamp stamp = {term::Accuracy::rounded}) {
    return make(Op::round, a, store.word(64, stamp.bits()));
  }

  TermId dot(TermId left, TermId right, std::uint32_t count) {
    const term::Run run{left, right, 1, 1, count};
    return store.sum({&run, 1});
  }
  TermId max_of(std::int64_t first, std::int64_t last) {
    TermId best = x(first);
    for (std::int64_t i = first; i != last;) best = make(Op::max, best, x(i += first < last ? 1 : -1));
    return best;
  }
  TermId argmax_in_order() {
    TermId best = x(0);
    TermId where = i32(0);
    for (int j = 1; j < 8; ++j) {
      where = pick(less(best, x(j)), i32(j), where);
      best = pick(less(best, x(j)), x(j), best);
    }
    return where;
  }
  TermId argmax_by_halving(bool ties_go_low) {
    std::vector<TermId> best;
    std::vector<TermId> where;
    for (int j = 0; j < 8; ++j) {
      best.push_back(x(j));
      where.push_back(i32(j));
    }
    for (int half = 4; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) {
        const TermId tie = store.both(equal(best[j], best[j + half]), make(Op::less_signed, where[j + half], where[j]));
        const TermId take = store.either(less(best[j], best[j + half]), ties_go_low ? tie : term::kFalse);
        best[j] = pick(take, best[j + half], best[j]);
        where[j] = pick(take, where[j + half], where[j]);
      }
    }
    return where[0];
  }

  static Inputs at(Number x0, Number y0 = 0) {
    Inputs inputs;
    inputs.tensors["x"].elements[0] = x0;
    inputs.tensors["y"].elements[0] = y0;
    return inputs;
  }

  std::vector<Tensor> tensors{
      {.name = "x", .shape = {4096}},
      {.name = "y", .shape = {4096}},
      {.name = "k", .type = Type::f16, .shape = {2048, 64}},
      {.name = "lambda", .by_value = true, .lower = Bound{0}},
      {.name = "wide", .type = Type::f64, .shape = {4}},
      {.name = "n", .type = Type::i32, .shape = {4}, .lower = Bound{-1}, .upper = Bound{50}},
      {.name = "byte", .type = Type::u8, .shape = {4}},
      {.name = "positive", .shape = {4}, .lower = Bound{0, true}},
      {.name = "tenth", .type = Type::f64, .shape = {4}, .lower = Bound{-0.1}, .upper = Bound{0.1}},
  };
  term::Store store{tensors};
  Budget budget;
};

}  // namespace kerneq::testing
