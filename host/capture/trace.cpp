#include "capture/trace.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/strides.h"
#include "capture/resources.h"
#include "capture/signature.h"
#include "capture/stand_in.h"
#include "capture/workspace.h"
#include "exec/plan.h"
#include "lower/lower.h"
#include "lower/nvcc.h"
#include "ptx/names.h"

namespace kerneq::capture {
namespace {

constexpr std::uint64_t kMostTraceBytes = std::uint64_t{1} << 30;
constexpr std::int64_t kMostElementsForHost = 1 << 20;

std::string describe_tensors(std::span<const Tensor> tensors) {
  const std::uint64_t next = tensor_address(tensors.size());
  std::uint64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    // The other program's allocations are scratch too, and are not on the device at the same time.
    if (tensor.role != Role::scratch)
      bytes += static_cast<std::uint64_t>(storage_size(tensor)) * byte_size(tensor.type);
  }
  std::string job = serialized({Verb::addresses, {next, tensor_address(tensors.size() + 1) - next, bytes}});
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.values.empty() || !tensor.strides.empty() || tensor.elements() > kMostElementsForHost) continue;
    Record contents{Verb::contents, {element_address(tensors, {i})}};
    for (std::int64_t element = 0; element < tensor.elements(); ++element) {
      const std::uint64_t bits = exec::initial_bits(tensor, element);
      contents.text.append(reinterpret_cast<const char*>(&bits), byte_size(tensor.type));
    }
    job += serialized(contents);
  }
  return job;
}

std::string last_words(std::string output) {
  constexpr std::size_t kMostShown = 300;
  absl::StripTrailingAsciiWhitespace(&output);
  return output.empty() ? "" : "; it printed: " + output.substr(output.size() - std::min(output.size(), kMostShown));
}

bool may_tell_of_failure(const std::string& output) {
  constexpr std::array kWords{"fail", "mismatch", "not match", "error", "wrong", "incorrect", "differ", "bad"};
  const std::string lower = absl::AsciiStrToLower(output);
  return std::ranges::any_of(kWords, [&](const char* word) { return absl::StrContains(lower, word); });
}

/// Why the process ended with no last word.
std::string cause_of_death(std::string output) {
  constexpr std::string_view kMissing = "undefined symbol: ";
  absl::StripTrailingAsciiWhitespace(&output);
  if (const std::size_t at = output.rfind(kMissing); at != std::string::npos) {
    return fmt::format("calls {}, which is not modelled, nor defined in its source",
                       ptx::function_name(output.substr(at + kMissing.size())));
  }
  return "did not return" + last_words(output);
}

/// Gives each request the innermost of its frames that is in one of the sources, or else the line of the call.
void locate(std::span<Request> requests, const Launch& call, std::span<const std::filesystem::path> sources,
            const std::string& library, const Workspace& workspace) {
  std::map<std::uint64_t, Location> places;
  for (const Request& request : requests) {
    for (const std::uint64_t frame : request.frames) places.try_emplace(frame);
  }
  std::string addresses;
  for (const auto& [frame, place] : places) addresses += fmt::format("{:x}\n", frame);
  const std::string answer =
      places.empty() ? ""
                     : workspace.ask("addr2line", {"-ais", "-e", library, "@" + workspace.add("frames", addresses)});
  // Each address is followed by its line, and by those of the calls that were inlined there.
  Location* place = nullptr;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(answer, '\n'))) {
    if (line.starts_with("0x") && line.find(':') == std::string::npos) place = &places[std::stoull(line, nullptr, 16)];
    for (const std::filesystem::path& source : sources) {
      const std::string file = source.filename().string() + ":";
      if (place != nullptr && place->line == 0 && line.starts_with(file))
        *place = {source, std::atoi(line.c_str() + file.size())};
    }
  }
  for (Request& request : requests) {
    const auto own = std::ranges::find_if(request.frames, [&](std::uint64_t frame) { return places[frame].line > 0; });
    request.where = own == request.frames.end() ? call.where_is("function") : places[*own];
  }
}

std::uint64_t capability_of(const Call& call) { return std::stoul(call.launch->arch.substr(3)); }

/// The end of a job.
std::string describe_main(const Main& main, const Call& first) {
  std::string job;
  for (const auto& [download, bytes] : main.results) job += serialized({Verb::result, {download}, bytes});
  Record request{Verb::run, {capability_of(first), main.made_up_byte}};
  for (const std::string& argument : main.arguments) request.text += argument + '\0';
  return job + serialized(request);
}

std::vector<Request> trace_once(std::span<const Call> calls, std::span<const Tensor> tensors,
                                const Assemblies& assemblies, const Options& options, const Budget& budget,
                                const Main* main) {
  const Workspace workspace(budget);
  std::string job = describe_tensors(tensors);
  std::vector<std::string> libraries;
  if (main != nullptr) libraries.push_back(workspace.add("host.so", main->binary));
  for (const Call& call : calls) {
    job += serialized({Verb::profile, {}, call.launch->device});
    if (main != nullptr) {
      job += serialized({Verb::library, {}, libraries.back()}) + describe_kernels(call.library->module, assemblies);
      continue;
    }
    const auto first = static_cast<std::size_t>(std::ranges::find(calls, call.library, &Call::library) - calls.begin());
    const bool is_new = first == libraries.size();
    libraries.push_back(is_new ? workspace.add(fmt::format("host{}.so", first), call.library->ptx->library)
                               : libraries[first]);
    job += serialized({Verb::library, {}, libraries.back()});
    if (is_new) job += describe_kernels(call.library->module, assemblies);

    const std::string& symbol = call.library->symbols.at(call.launch->function);
    Record request{Verb::call, pack_arguments(*call.launch, symbol, tensors), symbol};
    request.numbers.insert(request.numbers.begin(), {first, capability_of(call)});
    job += serialized(request);
  }

  if (main != nullptr) job += describe_main(*main, calls.front());

  const Launch& first = *calls.front().launch;
  const std::string answer = workspace.add("trace", "");
  const lower::Outcome outcome = workspace.run(
      {workspace.add("stand-in", lower::to_program(stand_in_source(Host::program), first, options, budget)),
       workspace.add("job", job), answer},
      main != nullptr ? std::filesystem::current_path() : lower::plan(first).folder);

  std::vector<Request> requests;
  for (Record& record : records_in(read_file(answer, kMostTraceBytes))) requests.push_back({std::move(record)});
  if (!requests.empty() && requests.back().verb == Verb::needs_registers) return requests;
  const auto returns = static_cast<std::size_t>(std::ranges::count(requests, Verb::returned, &Request::verb));
  const bool has_last_word =
      !requests.empty() && (requests.back().verb == Verb::refused || requests.back().verb == Verb::gave_up ||
                            requests.back().verb == Verb::ended);
  if (has_last_word && requests.back().verb == Verb::ended) {
    requests.back().text = last_words(outcome.output);
    requests.back().numbers.push_back(may_tell_of_failure(outcome.output) ? 1 : 0);
  }
  if (returns < calls.size() && !has_last_word)
    requests.push_back({{Verb::gave_up, {}, cause_of_death(outcome.output)}});

  if (main != nullptr) return locate(requests, first, main->sources, libraries.front(), workspace), requests;
  auto begin = requests.begin();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    auto end = std::ranges::find(begin, requests.end(), Verb::returned, &Request::verb);
    if (end != requests.end()) ++end;
    locate({begin, end}, *calls[i].launch, {&calls[i].launch->source, 1}, libraries[i], workspace);
    begin = end;
  }
  return requests;
}

}  // namespace

// Assembling every kernel of a library beforehand could take minutes, and few are ever asked about.
std::vector<Request> trace(std::span<const Call> calls, std::span<const Tensor> tensors, const Options& options,
                           const Budget& budget, const Main* main) {
  Assemblies own;
  for (Assemblies& assemblies = main != nullptr ? *main->assemblies : own;;) {
    std::vector<Request> requests = trace_once(calls, tensors, assemblies, options, budget, main);
    if (requests.empty() || requests.back().verb != Verb::needs_registers) return requests;
    const Call& owner = calls[requests.back().numbers[0]];
    const ptx::Function& entry = owner.library->module.functions.at(requests.back().numbers[1]);
    assemblies[&entry] =
        assemble(*owner.library->ptx, entry, owner.launch->arch, owner.launch->where_is("function"), options, budget);
  }
}

}  // namespace kerneq::capture
