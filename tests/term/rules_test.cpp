// Runs every rule of the simplifier on random operands, and evaluates its result beside the operation as it was.
#include "term/rules.h"

#include <gtest/gtest.h>

#include <map>

#include "base/microscaling.h"
#include "decide/exact/evaluator.h"
#include "generated/random.h"

namespace kerneq::term {
namespace {

class RuleFuzzer {
 public:
  explicit RuleFuzzer(int seed) : random_(seed) {
    for (std::int64_t i = 0; i < 2; ++i) {
      for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) made_.push_back(store_.variable(tensor, i));
    }
    made_.insert(made_.end(), {kTrue, kFalse});
  }

  /// Tries each rule of a random operation, and keeps the result as an operand for later ones.
  void step(std::map<std::string_view, int>& fired) {
    const Rule& chosen = rules()[random_.below(std::ssize(rules()))];
    const Application application = random_application(chosen.ops[random_.below(std::ssize(chosen.ops))]);
    // A rule may count on those before it.
    for (const Rule& rule : rules()) {
      if (std::ranges::find(rule.ops, application.op) == rule.ops.end()) continue;
      const Rewritten result = rule.apply(store_, application);
      if (!result) continue;
      ++fired[rule.name];
      for (int point = 0; point < 3; ++point) expect_same(rule, application, *result);
      break;
    }
    made_.push_back(store_.make(application));
  }

 private:
  Number edge_real() { return random_.among<Number>({0, 0, 1, -1, 2, 0.5, -2.5, 3, 1024, -0x1p-20}); }
  std::uint64_t edge_bits(unsigned width) {
    const std::uint64_t top = std::uint64_t{1} << (width - 1);
    return random_.among<std::uint64_t>(
        {0, 0, 1, 2, 16, top, top - 1, ~0ULL, 0xffff0000, 0x64, 0x4b00, random_.bits()});
  }

  /// Most often a recent term, so that terms nest.
  template <class Suits>
  std::optional<TermId> made(Suits suits) {
    for (int tries = 0; tries < 30; ++tries) {
      const TermId term = made_[made_.size() - 1 - random_.below(1 + random_.below(std::ssize(made_)))];
      if (suits(term)) return term;
    }
    return std::nullopt;
  }
  TermId real() {
    const auto found = random_.one_in(4) ? std::nullopt : made([](TermId term) { return term.sort() == Sort::real; });
    const Number literal = random_.one_in(8) ? random_.among<Number>({INFINITY, -INFINITY, NAN}) : edge_real();
    return found.value_or(store_.literal(Type::f32, static_cast<double>(literal)));
  }
  TermId condition() {
    return made([](TermId term) { return term.sort() == Sort::truth; }).value_or(kTrue);
  }
  TermId input_bits() { return store_.to_bits(store_.variable(0, random_.below(2)), Type::f32); }
  TermId word(unsigned width) {
    const TermId constant = store_.word(width, edge_bits(width));
    switch (random_.below(10)) {
      case 0:
      case 1: return constant;
      case 2: return store_.select(condition(), constant, store_.word(width, edge_bits(width)));
      case 3: return store_.extract(input_bits(), 32 - width, width);
      case 4: return width == 32 ? store_.select(condition(), constant, input_bits()) : constant;
      case 5: return store_.zero_extend(store_.extract(store_.variable(2, 0), 0, width / 2), width);
      case 6:
        if (width != 32) return constant;
        return store_.make(Op::concat, store_.to_bits(store_.variable(1, 0), Type::f16), store_.word(16, 0));
      default: break;
    }
    const auto found = made([&](TermId term) { return term.sort() == Sort::word && store_.width(term) >= width; });
    return found ? store_.extract(*found, random_.one_in(2) ? 0 : store_.width(*found) - width, width) : constant;
  }
  TermId any(Sort sort, unsigned width) {
    return sort == Sort::real ? real() : sort == Sort::word ? word(width) : condition();
  }

  Application random_application(Op op) {
    const unsigned width = random_.among({8U, 16U, 32U, 32U});
    const Family family = family_of(op);
    if (op == Op::select) {
      const Sort sort = random_.among({Sort::real, Sort::word, Sort::truth});
      return {op, condition(), any(sort, width), any(sort, width)};
    }
    if (op == Op::extract) {
      const unsigned bits = random_.among({1U, 8U, 16U});
      return {op, word(32), {}, {}, bits, random_.among({0U, 8U, 32 - bits})};
    }
    if (op == Op::concat && random_.one_in(4)) {
      const TermId low = word(16);
      return {op, store_.sign_extend(store_.extract(low, random_.among({14U, 15U}), 1), 8), low, {}, 24};
    }
    if (op == Op::concat) return {op, word(16), word(width / 2), {}, 16 + width / 2};
    if (op == Op::sign_extend) return {op, word(width / 2), {}, {}, 32};
    if (op == Op::to_signed || op == Op::to_unsigned) return {op, store_.make(Op::floor, real()), {}, {}, width};
    if (op == Op::from_signed || op == Op::from_unsigned) return {op, word(width)};
    if (op == Op::from_bits && random_.one_in(3)) {
      const TermId exponent = store_.variable(4, 0);
      const TermId field = store_.make(Op::shift_left, store_.zero_extend(exponent, 32), store_.word(32, 23));
      const Application scale{op, exponent, {}, {}, 0, static_cast<unsigned>(kUe8m0)};
      return random_.one_in(2) ? scale : Application{op, field, {}, {}, 0, static_cast<unsigned>(Type::f32)};
    }
    if (op == Op::from_bits) return {op, word(32), {}, {}, 0, static_cast<unsigned>(Type::f32)};
    if (op == Op::to_bits) return {op, real(), {}, {}, 32, static_cast<unsigned>(Type::f32)};
    const bool on_words = family == Family::word_arithmetic || family == Family::word_comparison;
    const Sort sort = on_words ? Sort::word : family == Family::connective ? Sort::truth : Sort::real;
    Application application{op, any(sort, width)};
    if (operator_of(op).arity == 2) application.y = random_.one_in(8) ? application.x : any(sort, width);
    if (op == Op::pow) application = {op, store_.variable(0, 0), store_.literal(Type::f32, 2)};
    if (family == Family::word_arithmetic) application.width = width;
    return store_.in_order(application);
  }

  void expect_same(const Rule& rule, const Application& application, TermId result) {
    Inputs inputs;
    for (std::int64_t i = 0; i < 2; ++i) {
      inputs.tensors["x"].elements[i] = edge_real();
      inputs.tensors["unit"].elements[i] = random_.among<Number>({0, 0.5, 1});
      inputs.tensors["n"].elements[i] = static_cast<std::int32_t>(edge_bits(32));
      inputs.tensors["small"].elements[i] = random_.between(-3, 9);
      inputs.tensors["exponent"].elements[i] = random_.among({1, 127, 130, 254});
    }
    const auto value_of = [&](TermId term) { return exact::evaluate(store_, term, inputs, budget_); };
    const exact::Value before = value_of(store_.as_is(application));
    const exact::Value after = value_of(result);
    if (!before.is_known() || !after.is_known()) return;
    // Terms have one zero and one NaN, whose bits are not those of every zero and NaN.
    const Cone cone(store_, std::array{store_.as_is(application), result});
    for (Cone::Position i = 0; i < cone.size(); ++i) {
      if (store_.op(cone.term(i)) != Op::to_bits) continue;
      const exact::Value encoded = value_of(store_.left(cone.term(i)));
      if (encoded.is_zero() || encoded.is_nan()) return;
    }
    EXPECT_EQ(before.str(12), after.str(12)) << rule.name << " on " << operator_of(application.op).name;
  }

  testing::Random random_;
  std::vector<Tensor> tensors_{
      {"x", Type::f32, {2}},
      {.name = "unit", .shape = {2}, .lower = Bound{0}, .upper = Bound{1}},
      {"n", Type::i32, {2}},
      {.name = "small", .type = Type::i32, .shape = {2}, .lower = Bound{-3}, .upper = Bound{9}},
      {.name = "exponent", .type = Type::u8, .shape = {2}, .lower = Bound{1}, .upper = Bound{254}}};
  Store store_{tensors_};
  std::vector<TermId> made_;
  Budget budget_;
};

TEST(Rules, EachFiresAndKeepsTheExactValue) {
  std::map<std::string_view, int> fired;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    RuleFuzzer fuzzer(seed);
    for (int step = 0; step < 80; ++step) fuzzer.step(fired);
  }
  for (const Rule& rule : rules()) EXPECT_GT(fired[rule.name], 0) << rule.name << " was never tried";
}

}  // namespace
}  // namespace kerneq::term
