#include "run/recording.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "base/addresses.h"
#include "base/files.h"
#include "capture/transfers.h"

namespace kerneq::whole {
namespace {

using capture::Step;
using capture::Verb;

/// Addresses among a kernel's parameters are told by their values alone. Those of the first tensors look like two
/// common integers, such as 4096 and 6144, so buffers are numbered from here.
constexpr std::size_t kFirstBuffer = 20011;
constexpr std::uint64_t kNear = std::uint64_t{1} << 31U;

/// `d_out`, if the line has `cudaMalloc((void**)&d_out, ...)`.
std::string allocated_on(const std::string& line) {
  static const std::regex allocation(R"(Malloc\w*\s*(?:<[^>]*>)?\([^&,]*&\s*\(?(?:\w+(?:\.|->))*([A-Za-z_]\w*))");
  constexpr std::size_t kLongestLine = 1000;
  std::smatch found;
  return line.size() < kLongestLine && std::regex_search(line, found, allocation) ? found[1].str() : "";
}

}  // namespace

Recording::Recording(Executable& executable, const capture::Main& main)
    : tensors_(kFirstBuffer, Tensor{.role = Role::scratch}), captured_(executable.run(main, tensors_)) {
  add_variables(executable);
  name_buffers();
}

// A variable keeps its value from launch to launch, whether or not the host names it. Strings and tables of addresses
// are left in their modules.
void Recording::add_variables(Executable& executable) {
  for (const Step& step : steps()) {
    const auto [own, is_new] = variables_.try_emplace({step.module, step.launch.kernel});
    if (!is_new || step.kernel) continue;
    std::map<std::string, std::size_t>& known = captured_.variables[step.module];
    for (const ptx::Variable& variable : executable.linker().link(step, executable.library(step.module))->variables) {
      const bool is_data = variable.space == ptx::Space::global && !variable.is_extern && variable.pointers.empty() &&
                           !variable.symbol.starts_with('$') && !variable.symbol.starts_with("__unnamed");
      if (is_data && known.try_emplace(variable.symbol, tensors_.size()).second)
        tensors_.push_back(exec::as_tensor(variable));
      if (known.contains(variable.symbol)) own->second[variable.symbol] = known[variable.symbol];
    }
  }
}

void Recording::name_buffers() {
  std::map<std::string, std::vector<std::string>> sources;
  std::map<std::pair<std::string, int>, std::string> allocated;
  std::map<std::string, int> uses{{"null", 1}};
  for (Tensor& tensor : std::span(tensors_).subspan(kFirstBuffer)) {
    if (const auto& [file, line] = tensor.where; line > 0 && tensor.name.starts_with("cudaMalloc")) {
      if (!sources.contains(file)) sources[file] = absl::StrSplit(read_file(file, lower::kMaxSourceBytes), '\n');
      const auto [known, is_new] = allocated.try_emplace({file, line});
      if (is_new && line <= std::ssize(sources[file])) known->second = allocated_on(sources[file][line - 1]);
      tensor.name = known->second.empty() ? fmt::format("allocated_at_{}", line) : known->second;
    }
    std::ranges::replace_if(
        tensor.name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (const int count = ++uses[tensor.name]; count > 1) tensor.name += fmt::format("_{}", count);
  }
  for (const Step& step : steps()) {
    const auto source = source_of(step);
    const auto target = target_of(step);
    if (!source || !target) continue;
    if (captured_.uploads.contains(*source)) tensors_[*source].name = "to_" + tensors_[*target].name;
    if (captured_.downloads.contains(*target)) tensors_[*target].name = "from_" + tensors_[*source].name;
  }
}

std::vector<Steps> Recording::phases() const {
  std::vector<Steps> phases;
  std::map<std::uint64_t, std::size_t> last_in_stream;
  for (std::size_t i = 0; i < steps().size(); ++i) {
    const Step& step = steps()[i];
    std::size_t first = i;
    for (const auto& [stream, distance] : step.queueing.unordered) first = std::min(first, i - distance);
    std::size_t& last = last_in_stream.try_emplace(step.queueing.stream, i).first->second;
    if (step.launch.programmatic) first = std::min(first, last);
    last = i;
    for (; !phases.empty() && phases.back().end > first; phases.pop_back())
      first = std::min(first, phases.back().begin);
    phases.push_back({first, i + 1});
  }
  return phases;
}

std::uint64_t Recording::bytes(std::size_t number) const {
  return static_cast<std::uint64_t>(tensors_[number].elements()) * byte_size(tensors_[number].type);
}

std::optional<std::size_t> Recording::buffer_at(std::uint64_t word) const {
  const auto number = capture::tensor_at(word, tensors_);
  if (!number || *number < kFirstBuffer) return std::nullopt;
  return word - tensor_address(*number) + kNear <= bytes(*number) + 2 * kNear ? number : std::nullopt;
}

std::vector<std::size_t> Recording::pointees_in(std::string_view bytes) const {
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    const auto number = buffer_at(capture::word_in(bytes, at, 8));
    if (number && std::ranges::count(found, *number) == 0) found.push_back(*number);
  }
  return found;
}

std::vector<std::string> Recording::parameters(const Step& step) const {
  std::vector<std::string> all;
  for (const Argument& argument : step.launch.args) {
    std::string& bytes = all.emplace_back();
    for (const argument::Field& field : std::get<argument::Struct>(argument).fields) {
      const auto* address = std::get_if<argument::Address>(&field.value);
      const std::uint64_t word =
          address != nullptr ? element_address(tensors_, *address) : std::get<argument::Integer>(field.value).value;
      bytes.append(reinterpret_cast<const char*>(&word), byte_size(field.type));
    }
  }
  return all;
}

const std::map<std::string, std::size_t>& Recording::variables(const Step& step) const {
  return variables_.at({step.module, step.launch.kernel});
}

std::optional<std::size_t> Recording::source_of(const Step& step) const {
  return step.request && step.request->verb == Verb::copy ? buffer_at(step.request->numbers[5]) : std::nullopt;
}

std::optional<std::size_t> Recording::target_of(const Step& step) const {
  const bool has_one = step.request && (step.request->verb == Verb::copy || step.request->verb == Verb::set);
  return has_one ? buffer_at(step.request->numbers[3]) : std::nullopt;
}

std::optional<Move> Recording::move_in(Steps phase) const {
  const Step& step = steps()[phase.begin];
  const auto target = target_of(step);
  if (phase.end != phase.begin + 1 || !target) return std::nullopt;
  const std::vector<std::uint64_t>& numbers = step.request->numbers;
  const std::uint64_t moved = numbers[1] * numbers[2];
  const auto is_prefix = [&](std::size_t number, std::uint64_t address, std::uint64_t pitch) {
    return address == tensor_address(number) && moved <= bytes(number) && moved % byte_size(buffer(number).type) == 0 &&
           (numbers[2] == 1 || pitch == numbers[1]) && !step.is_absent(number);
  };
  if (!is_prefix(*target, numbers[3], numbers[4])) return std::nullopt;
  if (step.request->verb == Verb::set) return Move{*target, std::nullopt, moved, static_cast<std::uint8_t>(numbers[5])};
  const auto source = source_of(step);
  return source && is_prefix(*source, numbers[5], numbers[6]) ? std::optional(Move{*target, source, moved})
                                                              : std::nullopt;
}

}  // namespace kerneq::whole
