// Generated programs with conversions, bit tricks, zeros of both signs, infinities and NaN, against a bit-exact oracle.
//
// An integer result must agree on every input. A float is compared over the reals, so the oracle speaks of it only on
// inputs at which nothing was rounded.
#include "twins/twins.h"

#include <gtest/gtest.h>

#include <functional>
#include <iostream>
#include <map>

#include "generated/trial.h"

namespace kerneq::testing {
namespace {

using oracle::Bits;
using Point = std::array<Bits, kFloatInputs + kIntegerInputs>;

Assembly assembled(const oracle::Program& program) {
  Assembly code;
  code.declare(".reg .b16 %h");
  std::vector<Operand> values;
  for (const oracle::Step& step : program.steps) {
    const Operand& value = values.emplace_back(code.fresh(step.type == 'p' ? 1 : 32));
    if (step.operation != nullptr) {
      const auto in = [&](std::size_t i) { return i < step.operands.size() ? values[step.operands[i]].text : ""; };
      code.add(fmt::format(fmt::runtime(step.operation->ptx), value.text, in(0), in(1), in(2)));
    } else if (step.input < 0) {
      code.add("mov.b32", {value, step.constant});
    } else if (step.type == 'f') {
      code.add("ld.global.f32", {value, code.element("x", step.input)});
    } else {
      code.add("ld.global.b32", {value, code.element("n", step.input - kFloatInputs)});
    }
  }
  const Operand result =
      program.looks_up ? code.word("ld.global.b32", {code.element("table", values.back())}) : values.back();
  code.add("st.global.b32", {"[%out]", result});
  return code;
}

std::string expression(const oracle::Program& program, const oracle::Step& step) {
  if (step.input >= 0)
    return step.type == 'f' ? fmt::format("x{}", step.input) : fmt::format("n{}", step.input - kFloatInputs);
  if (step.operation == nullptr)
    return step.type == 'f' ? fmt::format("{}f", std::bit_cast<float>(step.constant))
                            : fmt::format("{:#x}", step.constant);
  std::vector<std::string> operands;
  for (const int operand : step.operands) operands.push_back(expression(program, program.steps[operand]));
  return fmt::format("{}({})", step.operation->name, fmt::join(operands, ", "));
}

class TwinTrial {
 public:
  using Maker = std::function<std::array<oracle::Program, 2>(Random&)>;

  TwinTrial(int seed, const Maker& make) : random_(seed), programs_(make(random_)) {
    Tensor& floats = trial.tensor("x", Type::f32, Role::in, kFloatInputs);
    if (const Number size = random_.among({0, 0, 1, 7, 100, 1 << 22}); size != 0) {
      floats.lower = Bound{random_.one_in(3) ? 0 : -size};
      floats.upper = Bound{size};
    }
    floats.may_be_minus_inf = random_.one_in(8);
    floats.may_be_nan = random_.one_in(8);
    Tensor& integers = trial.tensor("n", Type::i32, Role::in, kIntegerInputs);
    if (const Number size = random_.among({0, 7, 2048, 1 << 24}); size != 0) {
      integers.lower = Bound{random_.one_in(2) ? 0 : -size};
      integers.upper = Bound{size};
    }
    trial.table("table", Type::i32, std::vector{10, 11, 12, 13, 14, 15, 16, 17});
    trial.tensor("out", is_real() ? Type::f32 : Type::i32, Role::out, 1);
    trial.launch(Side::reference, assembled(programs_[0]), 1, 1);
    trial.launch(Side::candidate, assembled(programs_[1]), 1, 1);
  }

  /// What is wrong with the verdict; empty if nothing is.
  std::string objection(const Verdict& verdict) {
    if (std::holds_alternative<Unknown>(verdict)) return "";
    if (std::holds_alternative<Equivalent>(verdict)) {
      for (int tried = 0; tried < 400; ++tried) {
        const Point point = edge_point();
        const Finding finding = at(point);
        if (finding == Finding::differs || finding == Finding::overruns)
          return "they do not agree at " + spelled(point);
      }
      return "";
    }
    const Inputs none;
    const Point point = point_of(witness_inputs(verdict) != nullptr ? *witness_inputs(verdict) : none);
    const Finding finding = at(point);
    const bool holds =
        std::holds_alternative<Unsafe>(verdict)     ? finding == Finding::overruns || finding == Finding::undefined
        : std::holds_alternative<Unstable>(verdict) ? finding != Finding::agrees && finding != Finding::same_bits
                                                    : finding != Finding::agrees && finding != Finding::overruns;
    return holds ? "" : "the witness shows nothing at " + spelled(point);
  }

  [[nodiscard]] std::string description() const {
    return fmt::format("{}{} against {}", programs_[0].looks_up ? "lookups at " : "",
                       expression(programs_[0], programs_[0].steps.back()),
                       expression(programs_[1], programs_[1].steps.back()));
  }

  Trial trial;

 private:
  enum class Finding : std::uint8_t { agrees, differs, overruns, same_bits, rounded, undefined };

  [[nodiscard]] bool is_real() const { return programs_[0].steps.back().type == 'f'; }

  [[nodiscard]] Finding at(const Point& point) const {
    const oracle::Result a = oracle::run(programs_[0], point);
    const oracle::Result b = oracle::run(programs_[1], point);
    if (!a.is_defined || !b.is_defined) return Finding::undefined;
    if (programs_[0].looks_up && std::max(a.bits, b.bits) >= oracle::kTableSize) return Finding::overruns;
    if (!is_real()) return a.bits == b.bits ? Finding::agrees : Finding::differs;
    const auto x = std::bit_cast<float>(a.bits);
    const auto y = std::bit_cast<float>(b.bits);
    const bool is_same = x == y || (std::isnan(x) && std::isnan(y));
    if (!a.is_exact || !b.is_exact) return is_same ? Finding::same_bits : Finding::rounded;
    return is_same ? Finding::agrees : Finding::differs;
  }

  static bool admits(const Tensor& tensor, Number value) {
    if (!std::isfinite(value)) return std::isnan(value) ? tensor.may_be_nan : value < 0 && tensor.may_be_minus_inf;
    return !tensor.lower || (value >= tensor.lower->value && value <= tensor.upper.value_or(Bound{}).value);
  }

  /// An edge value, a bound, one next to either, or any value of a moderate size.
  Number near_an_edge(const Tensor& tensor) {
    while (true) {
      const Number bound = (random_.one_in(2) ? tensor.lower : tensor.upper).value_or(Bound{}).value;
      const Number edge = tensor.type == Type::f32 ? Number{edge_float(random_)} : Number(edge_integer(random_));
      Number value = random_.one_in(6) ? bound : edge;
      if (tensor.type == Type::f32 && random_.one_in(4))
        value = std::nextafter(static_cast<float>(value), random_.among({-INFINITY, INFINITY}));
      if (random_.one_in(5)) value = std::ldexp(random_.between(-(1 << 24), 1 << 24), -random_.between(0, 28));
      if (tensor.type != Type::f32) value = std::trunc(value);
      if (admits(tensor, value)) return value;
    }
  }

  template <class ValueOf>
  [[nodiscard]] Point point_from(ValueOf value_of) const {
    Point point{};
    for (int i = 0; i < kFloatInputs; ++i)
      point.at(i) = std::bit_cast<Bits>(static_cast<float>(value_of(trial.tensor("x"), i)));
    for (int i = 0; i < kIntegerInputs; ++i)
      point.at(kFloatInputs + i) = static_cast<std::int32_t>(value_of(trial.tensor("n"), i));
    return point;
  }
  Point edge_point() {
    return point_from([&](const Tensor& tensor, int /*element*/) { return near_an_edge(tensor); });
  }
  [[nodiscard]] Point point_of(const Inputs& inputs) const {
    return point_from([&](const Tensor& tensor, int element) { return inputs.value(tensor, element); });
  }
  static std::string spelled(const Point& point) {
    return fmt::format("x = [{}, {}], n = [{}, {}]", std::bit_cast<float>(point[0]), std::bit_cast<float>(point[1]),
                       static_cast<std::int32_t>(point[2]), static_cast<std::int32_t>(point[3]));
  }

  Random random_;
  std::array<oracle::Program, 2> programs_;
};

/// Returns how often each verdict was given.
std::map<std::string_view, int> check_generated(const Seeds& seeds, const TwinTrial::Maker& make) {
  Options options = trial_options();
  options.timeout = Seeds::setting("KERNEQ_MILLISECONDS", 200) / 1000.0;
  std::map<std::string_view, int> verdicts;
  for (int seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    TwinTrial twins(seed, make);
    SCOPED_TRACE(fmt::format("KERNEQ_FIRST_SEED={} KERNEQ_PROGRAMS=1: {}", seed, twins.description()));
    const Report report = check(twins.trial.spec, options);
    EXPECT_EQ(twins.objection(report.verdict), "") << twins.trial.keep(report);
    if (const auto* unknown = std::get_if<Unknown>(&report.verdict))
      std::cout << "seed " << seed << " is unknown: " << twins.description() << ": " << unknown->reason << "\n";
    ++verdicts[verdict_name(report.verdict)];
  }
  for (const auto& [verdict, count] : verdicts) std::cout << count << " " << verdict << "\n";
  return verdicts;
}

TEST(GeneratedTwins, NoVerdictContradictsTheMachine) {
  const Seeds seeds;
  auto verdicts = check_generated(seeds, random_twins);
  if (!seeds.are_many()) return;
  EXPECT_GE(verdicts["equivalent"], seeds.count / 4);
  EXPECT_GE(verdicts["inequivalent"], seeds.count / 10);
}

TEST(GeneratedDivisors, NoVerdictContradictsTheMachine) {
  const Seeds seeds;
  auto verdicts = check_generated(seeds, random_divisors);
  if (!seeds.are_many()) return;
  EXPECT_GE(verdicts["equivalent"], seeds.count / 4);
}

/// For inputs with no bounds. `is_flagged` admits -inf and NaN.
void expect_verdict(std::string_view verdict, char type, std::array<std::string_view, 2> texts,
                    bool is_flagged = false) {
  TwinTrial twins(0, [&](Random& /*random*/) { return written_twins(type, texts); });
  for (Tensor& tensor : twins.trial.spec.tensors) tensor.lower = tensor.upper = std::nullopt;
  Tensor& floats = twins.trial.spec.tensors.front();
  floats.may_be_minus_inf = floats.may_be_nan = is_flagged;
  SCOPED_TRACE(twins.description());
  const Report report = check(twins.trial.spec, trial_options());
  EXPECT_EQ(verdict_name(report.verdict), verdict) << twins.trial.keep(report);
  EXPECT_EQ(twins.objection(report.verdict), "");
}

// The labels are model-written, and the oracle tests each. Where the sides differ, they do so only at n = 12345,
// which the certifier's points are not aimed at.
TEST(WrittenTwins, APoleHasTheSignOfItsZero) {
  const auto at_one_input = [](std::string_view first, std::string_view second) {
    const auto guarded = [](std::string_view text) { return fmt::format("pick ieq imul n i:7 i:86415 {} f:0", text); };
    expect_verdict("inequivalent", 'f', {guarded(first), guarded(second)});
  };
  at_one_input("div f:1 x", "div f:1 add x f:0");
  at_one_input("div f:1 sub f:0 x", "neg div f:1 add x f:0");
  at_one_input("div f:1 sub x y", "neg div f:1 sub y x");
  at_one_input("div f:1 abs x", "div f:1 neg sub f:0 abs x");
  at_one_input("div f:1 mul x x", "div f:1 mul x add x f:0");
  at_one_input("div f:1 mul x f:0", "div f:1 sub x x");
  at_one_input("div f:-inf x", "div f:-inf add x f:0");
  at_one_input("div f:1 div x f:inf", "div f:1 div x f:-inf");
  at_one_input("div f:1 div f:1 div f:-1 abs x", "div f:1 add div f:1 div f:-1 abs x f:0");
  at_one_input("div f:1 max x y", "div f:1 pick lt x y y x");
}

TEST(WrittenTwins, PolesOfOneSignPass) {
  expect_verdict("equivalent", 'f', {"div x y", "mul x div f:1 y"});
  for (const bool is_flagged : {false, true})
    expect_verdict("equivalent", 'f', {"div f:1 neg x", "neg div f:1 x"}, is_flagged);
  expect_verdict("equivalent", 'f', {"div f:1 mul x y", "div div f:1 y x"});
  expect_verdict("equivalent", 'f', {"div f:1 add x y", "div f:1 add y x"});
  expect_verdict("equivalent", 'f', {"div f:1 sub f:0 x", "div f:1 add neg x f:0"});
  expect_verdict("equivalent", 'f', {"div f:1 add x x", "div f:0.5 x"});
}

TEST(WrittenTwins, TestsThatTheRealsSettleStillDecideIntegers) {
  for (const bool is_flagged : {false, true}) {
    for (const auto& [first, second] : {std::pair{"finite x", "finite half x"},
                                        {"finite x", "finite add x x"},
                                        {"ltu x x", "ltu half x x"},
                                        {"eq x x", "eq brain x x"},
                                        {"ieq m m", "ieq bits add x f:0 bits x"},
                                        {"finite x", "lt add mul half x f:0 f:1.5 f:2"},
                                        {"ilt m m", "ilt ipick lt half x y i:1 i:0 ipick lt x y i:1 i:0"}}) {
      expect_verdict("inequivalent", 'i',
                     {fmt::format("ipick {} i:1 i:0", first), fmt::format("ipick {} i:1 i:0", second)}, is_flagged);
    }
  }
}

TEST(WrittenTwins, AnUnderflowCountsInAnInfinityThatBecomesAnInteger) {
  expect_verdict("equivalent", 'f', {"float unsigned mul mul x f:0.25 f:inf", "float unsigned div div x f:4 f:0"});
  expect_verdict("inequivalent", 'f', {"float int div mul x f:0.25 f:0", "float int div x f:0"});
}

}  // namespace
}  // namespace kerneq::testing
