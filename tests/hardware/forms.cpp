#include "hardware/forms.h"

#include <sstream>

#include "base/types.h"
#include "generated/on_machine.h"
#include "generated/random.h"
#include "generated/trial.h"
#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

constexpr unsigned kEdges = 52;

const char* results_folder() { return std::getenv("KERNEQ_GPU_RESULTS"); }

Domain floats_of(const Format& format) {
  Domain domain = format.domain();
  const Bits sign = Bits{1} << (format.width - 1);
  const Bits one = format.bits(1).value_or(0);
  const Bits normal = Bits{1} << format.fraction;
  // NaN with payloads, signalling and quiet, and the neighbours of 1 and of the least normal number.
  std::vector<Bits> edges{format.infinity() + 1, sign | (format.infinity() + normal / 2 + 2), sign | 1, normal - 1};
  edges.insert(edges.end(), {sign | (normal + 1), one - 1, one - 2, one + 1, sign | (format.infinity() - 1)});
  // Ties and limits of narrower formats.
  for (const long double value :
       {2.0L, 464.0L, -465.0L, 61440.0L, 0x1p-10L, 0x3p-17L, 0x1.1p0L, 0x1.3p0L, 0x1.2p0L, 0x1.006p0L, -0x1p-25L,
        0x1.ffcp-15L, 0x1.ffffffp-127L, 0x1.fffffep-127L, 0x1.8p126L}) {
    edges.push_back(format.bits(value).value_or(0));
  }
  domain.values.insert(domain.values.begin(), edges.begin(), edges.end());
  Random random(format.width);
  while (domain.values.size() < kRows) {
    const Bits bits = random.bits() & (sign | ones(format.fraction));
    const int near = random.among({12, format.bias() / 2, format.bias(), format.bias(), format.bias()});
    const int exponent = random.one_in(5) ? random.below(2 * format.bias()) : near + random.between(-12, 9);
    domain.values.push_back(bits | static_cast<Bits>(std::max(exponent, 0)) << format.fraction);
  }
  return domain;
}

Domain make_domain(std::string_view type) {
  if (type == "pred") return predicates();
  if (type == "e4m3x2" || type == "e5m2x2") {
    Domain pairs{16};
    for (Bits bits = 0; bits < 256; ++bits) pairs.values.push_back(bits | (bits * 7 % 256) << 8U);
    return pairs;
  }
  if (type.ends_with("x2")) {
    const std::vector<Bits> halves = domain_of(type.substr(0, type.size() - 2)).values;
    Domain pairs{32, halves};
    for (std::size_t i = 0; i < halves.size(); ++i)
      pairs.values[i] |= halves[i < kEdges ? (i + 9) % kEdges : i - 1] << 16U;
    return pairs;
  }
  if (type == "tf32") return floats_of(kF32);
  for (const Format& format : kFormats) {
    if (type == format.name) return floats_of(format);
  }
  return integers(std::max(16, std::stoi(std::string(type.substr(1)))));
}

std::vector<Column> draw_columns(const std::vector<Domain>& operands) {
  Random random(1);
  std::vector<Column> columns;
  for (const Domain& operand : operands) {
    Column& column = columns.emplace_back(kRows);
    for (unsigned row = 0; row < kRows; ++row) {
      std::size_t position = operands.size() == 1 ? row : random.bits();
      if (operands.size() > 1 && operand.values.size() <= kRows && row < kEdges * kEdges)
        position = (columns.size() == 1 ? row : columns.size() == 2 ? row / kEdges : position) % kEdges;
      column[row] = operand.values[position % operand.values.size()];
    }
  }
  return columns;
}

Assembly kernel_of(const Snippet& snippet, const std::vector<Domain>& operands) {
  Assembly code;
  const Operand thread = code.global_thread();
  Operands in;
  for (const Domain& operand : operands) {
    const unsigned width = operand.width == 1 ? 32 : operand.width;
    const Operand address = code.element(fmt::format("in{}", in.size()), thread, 8);
    const Operand value = code.make(width, fmt::format("ld.global.b{}", width), {address});
    in.push_back(operand.width == 1 ? code.test("ne.u32", value, 0) : value);
  }
  Operand result = snippet.write(code, in);
  if (snippet.width == 1) result = code.wide("selp.b64", {1, 0, result});
  if (snippet.width == 16 || snippet.width == 32)
    result = code.wide(fmt::format("cvt.u64.u{}", snippet.width), {result});
  code.add("st.global.b64", {code.element("out", thread, 8), result});
  return code;
}

Column results_of_gpu(const std::filesystem::path& source, std::vector<Column> columns) {
  std::string ptx = (std::ostringstream() << std::ifstream(source).rdbuf()).str();
  ptx.replace(0, ptx.find(".address_size"), ".version 8.4\n.target sm_90a\n");  // for fp8 and wgmma
  std::size_t key = std::hash<std::string>()(ptx);
  for (const Column& column : columns) {
    for (const Bits bits : column) key = (key + bits) * 0x100000001b3 + (key >> 32U);
  }
  const std::string file = results_folder() == nullptr ? "" : fmt::format("{}/{:016x}", results_folder(), key);
  Column results(kRows);
  if (gpu_capability() == 0) {
    if (!std::ifstream(file).read(reinterpret_cast<char*>(results.data()), kRows * sizeof(Bits))) results.clear();
    return results;
  }
  columns.insert(columns.end(), 2, results);
  results = run_on_gpu(ptx, columns, kCtaThreads);
  if (!file.empty()) std::ofstream(file).write(reinterpret_cast<const char*>(results.data()), kRows * sizeof(Bits));
  return results;
}

void expect_rows(const Outcome& outcome, const std::function<bool(unsigned)>& is_right) {
  constexpr unsigned kMostShown = 6;
  unsigned wrong = 0;
  std::string shown;
  for (unsigned row = 0; row < outcome.machine.size(); ++row) {
    if (is_right(row) || ++wrong > kMostShown) continue;
    shown += "\n  on";
    for (const Column& column : outcome.in) shown += fmt::format(" {:#x}", column[row]);
    shown += fmt::format(" the GPU gives {:#x} and the interpreter {:#x}", outcome.gpu[row], outcome.machine[row]);
  }
  if (wrong != 0) ADD_FAILURE() << fmt::format("{}: {} of {} rows{}", outcome.name, wrong, kRows, shown);
}

}  // namespace

void Hardware::SetUp() {
  if (gpu_capability() != 90 && (gpu_capability() != 0 || results_folder() == nullptr))
    GTEST_SKIP() << "there is no GPU of compute capability 9.0";
}

std::vector<std::string> spellings(const std::string& pattern) {
  const std::size_t open = pattern.find('{');
  if (open == std::string::npos) return {pattern};
  const std::size_t close = pattern.find('}');
  std::vector<std::string> all;
  std::istringstream choices(pattern.substr(open + 1, close - open - 1) + ",");
  for (std::string choice; std::getline(choices, choice, ',');) {
    for (const std::string& rest : spellings(pattern.substr(close + 1)))
      all.push_back(pattern.substr(0, open) + choice + rest);
  }
  return all;
}

Domain domain_of(std::string_view type) {
  static std::map<std::string, Domain> made;
  const std::string name(type);
  if (!made.contains(name)) made.emplace(name, make_domain(type));
  return made.at(name);
}

Outcome run_on_both(const Snippet& snippet, const std::vector<Domain>& operands) {
  Outcome outcome{snippet.name, draw_columns(operands)};
  Trial trial;
  for (std::size_t k = 0; k < operands.size(); ++k) trial.tensor(fmt::format("in{}", k), Type::u64, Role::in, kRows);
  trial.tensor("cells", Type::u64, Role::scratch, kRows);
  trial.tensor("out", Type::u64, Role::out, kRows);
  trial.launch(Side::candidate, kernel_of(snippet, operands), kRows / kCtaThreads, kCtaThreads);
  try {
    outcome.gpu = results_of_gpu(trial.spec.candidate[0].source, outcome.in);
    const auto inputs = [&](exec::Element at) { return static_cast<Number>(outcome.in[at.tensor][at.position]); };
    const exec::MachineRun run = run_side(trial.spec, Side::candidate, trial_options(), inputs, "out");
    if (!run.is_complete || !run.fault.empty()) throw std::runtime_error(run.obstacle + run.fault);
    if (outcome.gpu.empty()) throw std::runtime_error("the folder has no results for it");
    for (const std::optional<Number>& value : run.values)
      outcome.machine.push_back(static_cast<Bits>(value.value_or(0)));
  } catch (const std::exception& error) {
    ADD_FAILURE() << snippet.name << ": " << error.what();
  }
  return outcome;
}

void expect_same_bits(const Outcome& outcome) {
  expect_rows(outcome, [&](unsigned row) { return outcome.gpu[row] == outcome.machine[row]; });
}

void expect_within(const Outcome& outcome, Type format, const std::function<rounding::Enclosure(unsigned)>& model) {
  Number worst = 0;
  expect_rows(outcome, [&](unsigned row) {
    const rounding::Enclosure allowed = model(row);
    if (!std::isfinite(allowed.exact.low)) return outcome.gpu[row] == outcome.machine[row];
    if (std::isinf(allowed.absolute)) return true;
    const Number result = decode(format, outcome.gpu[row]);
    const Number error = std::fabs(result - std::clamp<Number>(result, allowed.exact.low, allowed.exact.high));
    if (error > 0) worst = std::max(worst, error / allowed.absolute);
    return error <= allowed.absolute;
  });
  fmt::print("{}: the largest error is {:.3f} of its bound\n", outcome.name, static_cast<double>(worst));
}

}  // namespace kerneq::testing
