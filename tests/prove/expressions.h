// Terms written as C++ expressions, and the kernels that the tests of the prover and the ladder share.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "base/budget.h"
#include "term/store.h"
#include "term/sum.h"

namespace kerneq::testing {

using term::Op;
using term::TermId;

/// A term of the running test's store. A float or a double converts to a literal of its own format.
struct Expr {
  Expr(TermId term) : id(term) {}
  Expr(float value) : id(store->literal(Type::f32, value)) {}
  Expr(double value) : id(store->literal(Type::f64, value)) {}
  Expr(int value) : Expr(static_cast<float>(value)) {}

  TermId id;
  static inline term::Store* store = nullptr;
};

inline Expr call(Op op, Expr a) { return Expr::store->make(op, a.id); }
inline Expr call(Op op, Expr a, Expr b) { return Expr::store->make(op, a.id, b.id); }
inline Expr operator-(Expr a) { return call(Op::negate, a); }
inline Expr operator+(Expr a, Expr b) { return call(Op::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return call(Op::subtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return call(Op::multiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return call(Op::divide, a, b); }
inline Expr operator<(Expr a, Expr b) { return call(Op::less, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator<=(Expr a, Expr b) { return call(Op::less_equal, a, b); }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr equals(Expr a, Expr b) { return call(Op::equal, a, b); }
inline Expr pick(Expr condition, Expr a, Expr b) { return Expr::store->select(condition.id, a.id, b.id); }
inline Expr max(Expr a, Expr b) { return call(Op::max, a, b); }
inline Expr min(Expr a, Expr b) { return call(Op::min, a, b); }
inline Expr pow(Expr a, Expr b) { return call(Op::pow, a, b); }
inline Expr abs(Expr a) { return call(Op::abs, a); }
inline Expr exp(Expr a) { return call(Op::exp, a); }
inline Expr exp2(Expr a) { return call(Op::exp2, a); }
inline Expr log(Expr a) { return call(Op::log, a); }
inline Expr sqrt(Expr a) { return call(Op::sqrt, a); }
inline Expr tanh(Expr a) { return call(Op::tanh, a); }
inline Expr word(std::int32_t value) { return Expr::store->word(32, static_cast<std::uint32_t>(value)); }

using Row = std::vector<Expr>;

inline Expr total(const Row& row) {
  term::SumBuilder builder(*Expr::store);
  for (const Expr x : row) builder.add(x.id);
  return builder.finish();
}

inline Expr tree_total(Row row) {
  for (std::size_t size = row.size(); size > 1; size = (size + 1) / 2) {
    for (std::size_t i = 0; i < size / 2; ++i) row[i] = row[i] + row[i + (size + 1) / 2];
  }
  return row[0];
}

template <class Function>
Row each(const Row& row, Function function) {
  Row result;
  for (const Expr x : row) result.push_back(function(x));
  return result;
}

inline Expr greatest(const Row& row) {
  Expr top = term::kMinusInfinity;
  for (const Expr x : row) top = max(top, x);
  return top;
}

inline Row softmax(const Row& row) {
  const Expr top = greatest(row);
  const Row weights = each(row, [&](Expr x) { return exp(x - top); });
  const Expr sum = total(weights);
  return each(weights, [&](Expr weight) { return weight / sum; });
}

inline Row online_softmax(const Row& row, bool rescale = true) {
  Expr top = term::kMinusInfinity;
  Expr sum = 0;
  for (const Expr x : row) {
    const Expr new_top = max(top, x);
    sum = (rescale ? sum * exp(top - new_top) : sum) + exp(x - new_top);
    top = new_top;
  }
  return each(row, [&](Expr x) { return exp(x - top) * (1 / sum); });
}

inline Expr attention(const Row& scores, const Row& values) {
  const Row weights = softmax(scores);
  term::SumBuilder builder(*Expr::store);
  for (std::size_t j = 0; j < weights.size(); ++j) builder.add(weights[j].id, values[j].id);
  return builder.finish();
}

/// With `normalise_each_tile`, the running output is divided by the running sum after every tile.
inline Expr flash_attention(const Row& scores, const Row& values, std::size_t tile, bool normalise_each_tile = false) {
  Expr top = term::kMinusInfinity;
  Expr sum = 0;
  Expr out = 0;
  for (std::size_t first = 0; first < scores.size(); first += tile) {
    const std::size_t last = std::min(first + tile, scores.size());
    Expr new_top = top;
    for (std::size_t j = first; j < last; ++j) new_top = max(new_top, scores[j]);
    out = (normalise_each_tile ? out * sum : out) * exp(top - new_top);
    sum = sum * exp(top - new_top);
    top = new_top;
    for (std::size_t j = first; j < last; ++j) {
      sum = sum + exp(scores[j] - top);
      out = out + exp(scores[j] - top) * values[j];
    }
    if (normalise_each_tile) out = out / sum;
  }
  return normalise_each_tile ? out : out / sum;
}

inline Row layer_norm(const Row& row, bool one_pass, float epsilon = 1e-5F) {
  const Expr count = static_cast<int>(row.size());
  const Expr mean = (one_pass ? tree_total(row) : total(row)) / count;
  const Expr variance = one_pass ? tree_total(each(row, [](Expr x) { return x * x; })) / count - mean * mean
                                 : total(each(row, [&](Expr x) { return (x - mean) * (x - mean); })) / count;
  const Expr scale = 1 / sqrt(variance + epsilon);
  return each(row, [&](Expr x) { return (x - mean) * scale; });
}

class Expressions : public ::testing::Test {
 protected:
  enum Name : std::size_t { kX, kY, kKeys, kPositive, kBounded, kIndex, kWord };

  Expr at(Name tensor, std::int64_t element = 0) { return store.variable(tensor, element); }
  Row row(Name tensor, std::int64_t size) {
    Row result;
    for (std::int64_t i = 0; i < size; ++i) result.push_back(at(tensor, i));
    return result;
  }
  /// Of `x` with each of `keys` rows.
  Row scores(std::int64_t keys, std::uint32_t dimension) {
    Row result;
    for (std::int64_t j = 0; j < keys; ++j) {
      const term::Run run{x.id, at(kKeys, j * dimension).id, 1, 1, dimension};
      result.push_back(0.125F * Expr(store.sum({&run, 1})));
    }
    return result;
  }

  std::vector<Tensor> tensors{
      {.name = "x", .shape = {4096}},
      {.name = "y", .shape = {4096}},
      {.name = "k", .shape = {1 << 17}},
      {.name = "p", .shape = {8}, .lower = Bound{0, true}},
      {.name = "s", .shape = {64}, .lower = Bound{-100}, .upper = Bound{100}},
      {.name = "i", .type = Type::i32, .shape = {8}, .lower = Bound{0}, .upper = Bound{49}},
      {.name = "w", .type = Type::i32, .shape = {8}},
  };
  term::Store store{tensors};
  term::Store* current = Expr::store = &store;
  Budget budget;
  Expr x = at(kX);
  Expr y = at(kY);
  Expr z = at(kY, 1);
  Expr p = at(kPositive);
  Expr q = at(kPositive, 1);
};

}  // namespace kerneq::testing
