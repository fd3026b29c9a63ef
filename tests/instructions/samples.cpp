#include "instructions/samples.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "generated/on_machine.h"
#include "generated/random.h"
#include "generated/trial.h"

namespace kerneq::testing {
namespace {

constexpr std::size_t kBoundaries = 14;
constexpr std::size_t kSamples = 512;

Operand load_operand(Assembly& code, unsigned width, const Operand& address) {
  if (width == 1) return code.test("ne.u64", code.wide("ld.global.b64", {address}), 0);
  return code.make(width, fmt::format("ld.global.b{}", width), {address});
}

Operand widened(Assembly& code, unsigned width, const Operand& value) {
  if (width == 1) return code.wide("selp.b64", {1, 0, value});
  // The `xor` makes an integer of a float, which would otherwise be compared as a real number.
  return code.wide("xor.b64", {width == 64 ? value : code.wide(fmt::format("cvt.u64.u{}", width), {value}), 1});
}

std::int64_t as_widened(unsigned width, Bits result) {
  return static_cast<std::int64_t>((result & ones(width)) ^ (width == 1 ? 0 : 1));
}

/// Every pair of boundaries for the first two operands, and then any values.
std::vector<Sample> draw_samples(const std::vector<Domain>& operands) {
  Random random(1);
  std::vector<Sample> samples(kSamples);
  for (std::size_t i = 0; i < kSamples; ++i) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const std::vector<Bits>& values = operands[k].values;
      std::size_t position = random.bits();
      if (i < kBoundaries * kBoundaries) position = (k == 0 ? i : k == 1 ? i / kBoundaries : position) % kBoundaries;
      samples[i][k] = values[(operands.size() == 1 ? i : position) % values.size()];
    }
  }
  return samples;
}

void expect_equivalent(Trial& trial, const std::string& name, const std::vector<Sample>& samples) {
  const Report report = check(trial.spec, trial_options());
  if (std::holds_alternative<Equivalent>(report.verdict)) return;
  const auto* inequivalent = std::get_if<Inequivalent>(&report.verdict);
  const Sample sample = inequivalent != nullptr ? samples.at(inequivalent->witness.index.at(0)) : Sample{};
  ADD_FAILURE() << fmt::format("{} on {:#x}\n", name, fmt::join(sample, ", ")) << trial.keep(report);
}

/// The operands are variables whose bounds leave them two values each, so that the results are terms.
/// Returns false, having checked nothing, if the result is left open on one of those values.
bool expect_symbolic_meaning(const Snippet& snippet, const std::vector<Domain>& operands, const Meaning& meaning,
                             const Sample& sample) {
  Trial trial;
  Assembly candidate;
  Assembly reference;
  Operands in;
  Operand corner = reference.word("mov.u32", {0});
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const unsigned width = operands[k].width == 1 ? 64 : operands[k].width;
    const auto low = static_cast<Number>(Integer{width, true}.number(sample[k] & ~Bits{1}));
    Tensor& operand = trial.tensor(fmt::format("in{}", k),
                                   width == 64   ? Type::i64
                                   : width == 32 ? Type::i32
                                                 : Type::i16,
                                   Role::in, 1);
    operand.lower = Bound{low};
    operand.upper = Bound{low + 1};
    const std::string address = fmt::format("[%in{}]", k);
    in.push_back(load_operand(candidate, operands[k].width, address));
    const Operand is_high = reference.test(fmt::format("ne.s{}", width), load_operand(reference, width, address),
                                           static_cast<std::int64_t>(low));
    corner = reference.word("add.u32", {corner, reference.word("selp.b32", {1U << k, 0, is_high})});
  }
  Operand expected = 0;
  for (unsigned which = 0; which < 1U << operands.size(); ++which) {
    Sample at{};
    for (std::size_t k = 0; k < operands.size(); ++k) at[k] = (sample[k] & ~Bits{1}) | (which >> k & 1U);
    const Result result = meaning(at);
    if (!result) return false;
    expected = reference.wide("selp.b64",
                              {as_widened(snippet.width, *result), expected, reference.test("eq.u32", corner, which)});
  }
  trial.tensor("cells", Type::i64, Role::scratch, 1);
  trial.tensor("out", Type::i64, Role::out, 1).values = {0};
  reference.add("st.global.b64", {"[%out]", expected});
  candidate.add("st.global.b64", {"[%out]", widened(candidate, snippet.width, snippet.write(candidate, in))});
  trial.launch(Side::reference, reference, 1, 1);
  trial.launch(Side::candidate, candidate, 1, 1);
  expect_equivalent(trial, "symbolic " + snippet.name, {sample});
  return true;
}

}  // namespace

Domain integers(unsigned width) {
  const Bits sign = Bits{1} << (width - 1);
  Domain domain{width,
                {0, 1, 2, 7, 0x80, 0xff, ~Bits{0}, ~Bits{1}, sign, sign - 1, sign + 1, ones(width / 2),
                 ones(width / 2) + 1, 0x800000}};
  Random random(width);
  while (domain.values.size() < 200) {
    const Bits bits = random.bits() & ones(random.one_in(2) ? width : random.below(width));
    domain.values.push_back(random.one_in(3) ? ~bits : bits);
  }
  for (Bits& value : domain.values) value &= ones(width);
  return domain;
}

Domain amounts() {
  Domain domain{32, {0, 1, 15, 16, 31, 32, 33, 63, 64, 255, 256, 0x10003, 0x80000000, 0xffffffff}};
  for (Bits amount = 2; amount < 70; ++amount) domain.values.push_back(amount);
  return domain;
}

Domain predicates() { return {1, {0, 1}}; }

Snippet::Snippet(const std::string& opcode, unsigned width, const Operands& immediates)
    : Snippet(opcode, width, [=](Assembly& code, Operands in) {
        in.insert(in.end(), immediates.begin(), immediates.end());
        return code.make(width, opcode, in);
      }) {}

void expect_results(const Snippet& snippet, const std::vector<Domain>& operands, const std::vector<Sample>& samples,
                    const std::vector<Result>& results, Runners runners) {
  std::vector<std::int64_t> expected;
  std::vector<int> defined;
  for (const Result& result : results) {
    expected.push_back(as_widened(snippet.width, result.value_or(0)));
    defined.push_back(result ? 1 : 0);
  }
  ASSERT_GT(std::ranges::count(defined, 1), 0) << snippet.name;
  Trial trial;
  trial.table("expected", Type::i64, expected);
  trial.table("defined", Type::i64, defined);
  trial.tensor("cells", Type::i64, Role::scratch, std::ssize(samples));
  trial.tensor("out", Type::i64, Role::out, std::ssize(samples)).values = {0};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    std::vector<std::int64_t> values(samples.size());
    std::ranges::transform(samples, values.begin(), [&](const Sample& sample) { return sample[k]; });
    trial.table(fmt::format("in{}", k), Type::i64, values);
  }
  for (const Side side : {Side::reference, Side::candidate}) {
    Assembly code;
    const Operand thread = code.global_thread();
    const auto load = [&](const std::string& tensor, unsigned width) {
      return load_operand(code, width, code.element(tensor, thread, 8));
    };
    code.when(load("defined", 1), [&] {
      Operands in;
      in.reserve(operands.size());
      for (const Domain& operand : operands) in.push_back(load(fmt::format("in{}", in.size()), operand.width));
      const Operand value =
          side == Side::reference ? load("expected", 64) : widened(code, snippet.width, snippet.write(code, in));
      code.add("st.global.b64", {code.element("out", thread, 8), value});
    });
    trial.launch(side, code, samples.size() / 32, 32);
  }
  if (runners == Runners::both) expect_equivalent(trial, snippet.name, samples);
  const exec::MachineRun run = run_side(trial.spec, Side::candidate, trial_options(), {}, "out");
  ASSERT_TRUE(run.is_complete) << snippet.name << ": " << run.obstacle;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    ASSERT_EQ(run.values[i], results[i] ? std::optional<Number>(expected[i]) : std::nullopt)
        << fmt::format("the machine's {} on {:#x}", snippet.name, fmt::join(samples[i], ", "));
  }
}

void expect_on_machine(const Snippet& snippet, const std::vector<Domain>& operands, const Meaning& meaning) {
  const std::vector<Sample> samples = draw_samples(operands);
  std::vector<Result> results(samples.size());
  std::ranges::transform(samples, results.begin(), meaning);
  expect_results(snippet, operands, samples, results, Runners::machine);
}

void expect_meaning(const Snippet& snippet, const std::vector<Domain>& operands, const Meaning& meaning) {
  const std::vector<Sample> samples = draw_samples(operands);
  std::vector<Result> results(samples.size());
  std::ranges::transform(samples, results.begin(), meaning);
  expect_results(snippet, operands, samples, results);
  if (std::ranges::any_of(operands, &Domain::stays_concrete)) return;
  Random random(snippet.name.size() * 256 + snippet.name.back());
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (expect_symbolic_meaning(snippet, operands, meaning, samples[random.below(kSamples)])) return;
  }
  ADD_FAILURE() << snippet.name << " was not tried on symbolic operands";
}

}  // namespace kerneq::testing
