#include "run/results.h"

#include <numeric>

#include "capture/transfers.h"
#include "exec/machine/machine.h"

namespace kerneq::whole {
namespace {

constexpr int kMostRuns = 64;

/// What true results may cost.
struct Allowance {
  std::uint64_t instructions = std::uint64_t{1} << 30U;  ///< for each
  std::uint64_t threads = UINT64_MAX;                    ///< for all
};
/// For a program that has come to a good end without them.
constexpr Allowance kSmallAllowance{1U << 25U, 1U << 19U};

/// What a download in that phase gives on the program's own data; none if that costs too much.
std::optional<std::string> computed(const Walk& walk, std::size_t phase, std::size_t download, Checker& checker,
                                    Allowance& allowance) try {
  const Recording& recording = walk.recording();
  const Slice slice = walk.history().slice_before(phase + 1, {}, {phase});
  for (const std::size_t step : slice.steps) {
    const Launch& launch = recording.steps()[step].launch;
    allowance.threads -= std::min(allowance.threads, exec::volume(launch.grid) * exec::volume(launch.block));
  }
  if (allowance.threads == 0) return std::nullopt;
  std::vector<std::string_view> data;
  for (const auto& [buffer, start] : slice.starts) {
    const bool is_uploaded = start.kind == Content::Kind::uploaded;
    data.push_back(is_uploaded ? *recording.captured().uploads.at(start.which).bytes : std::string_view());
    if (recording.bytes(buffer) > capture::kMostUploadedBytes && (is_uploaded || buffer == download))
      return std::nullopt;
  }
  Excerpt excerpt(checker.executable(), false);
  const std::size_t wanted = excerpt.add(Side::candidate, recording, walk.uploads(), slice).at(download);
  std::vector<Tensor> tensors = excerpt.spec.tensors;
  for (Tensor& tensor : tensors) tensor.may_be_minus_inf = false;
  const Schedule& schedule = excerpt.prepared.candidate;
  exec::Program program(tensors, schedule.launches, schedule.kernels);
  program.run(checker.options(), std::numeric_limits<std::size_t>::max(), checker.budget());

  const exec::InputValues inputs = [&](exec::Element element) {
    const Type type = tensors[element.tensor].type;
    return decode(type, capture::word_in(data[element.tensor], element.position * byte_size(type), byte_size(type)));
  };
  std::vector<exec::Element> elements;
  for (std::int64_t i = 0; i < tensors[wanted].elements(); ++i) elements.push_back({wanted, i});
  const exec::MachineRun run =
      exec::Machine(program, checker.options(), checker.budget()).run(inputs, elements, allowance.instructions);
  if (!run.is_complete) return std::nullopt;
  std::string bytes;
  for (const std::optional<Number>& value : run.values) {
    const std::uint64_t bits = encode(tensors[wanted].type, value.value_or(0));
    bytes.append(reinterpret_cast<const char*>(&bits), byte_size(tensors[wanted].type));
  }
  return bytes;
} catch (const Undecided&) {
  checker.budget().poll();
  return std::nullopt;
}

/// Returns false if it has none to add.
bool add_true_results(const Walk& walk, Checker& checker, capture::Main& main, Allowance& allowance) {
  const Recording& recording = walk.recording();
  const std::size_t known = main.results.size();
  for (std::size_t phase = 0, count = 0; phase < walk.history().phases().size(); ++phase) {
    for (const capture::Step& step : recording.steps(walk.history().phases()[phase].steps)) {
      const std::size_t target = recording.target_of(step).value_or(0);
      if (!recording.captured().downloads.contains(target) || count++ < known) continue;
      std::optional<std::string> bytes = computed(walk, phase, target, checker, allowance);
      if (!bytes) return main.results.size() > known;
      main.results[count - 1] = std::move(*bytes);
    }
  }
  return main.results.size() > known;
}

}  // namespace

Explored explore(const std::vector<std::string>& arguments, Checker& checker, Memo& memo) {
  const auto explored = [&](const capture::Main& main) {
    auto recording = std::make_unique<Recording>(checker.executable(), main);
    auto walk = std::make_unique<Walk>(*recording, checker, memo);
    return Explored{std::move(recording), std::move(walk)};
  };
  const auto is_final = [](const Explored& each) {
    return each.walk->failure() || !each.recording->captured().may_go_further;
  };
  capture::Main main{.arguments = arguments};
  Explored last = explored(main);
  if (is_final(last)) return last;
  const auto has_ended = [](const Explored& each) { return !each.recording->captured().cut_short; };
  if (!has_ended(last)) {
    Explored with_zeros = explored({.arguments = arguments, .made_up_byte = 0});
    if (with_zeros.walk->failure() || has_ended(with_zeros)) last = std::move(with_zeros);
  }
  Allowance allowance = has_ended(last) ? kSmallAllowance : Allowance{};
  for (int runs = 0; runs < kMostRuns && !is_final(last) && add_true_results(*last.walk, checker, main, allowance);
       ++runs) {
    Explored next = explored(main);
    if (has_ended(last) && !has_ended(next) && next.recording->steps().size() <= last.recording->steps().size()) break;
    last = std::move(next);
  }
  return last;
}

}  // namespace kerneq::whole
