#include "capture/trace.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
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

/// Why the process ended with no last word.
std::string cause_of_death(std::string output) {
  constexpr std::string_view kMissing = "undefined symbol: ";
  constexpr std::size_t kMostShown = 300;
  absl::StripTrailingAsciiWhitespace(&output);
  if (const std::size_t at = output.rfind(kMissing); at != std::string::npos) {
    return fmt::format("calls {}, which is not modelled, nor defined in its source",
                       ptx::function_name(output.substr(at + kMissing.size())));
  }
  if (output.empty()) return "did not return";
  return "did not return; it printed: " + output.substr(output.size() - std::min(output.size(), kMostShown));
}

/// Gives each request the innermost of its frames that is in the source, or else the line of the call.
void locate(std::span<Request> requests, const Launch& call, const std::string& library, const Workspace& workspace) {
  std::map<std::uint64_t, int> lines;
  for (const Request& request : requests) {
    for (const std::uint64_t frame : request.frames) lines[frame] = 0;
  }
  std::string addresses;
  for (const auto& [frame, line] : lines) addresses += fmt::format("{:x}\n", frame);
  if (!lines.empty()) {
    const std::string answer =
        workspace.ask("addr2line", {"-s", "-e", library, "@" + workspace.add("frames", addresses)});
    const std::string file = call.source.filename().string() + ":";
    auto entry = lines.begin();
    for (const auto line : absl::StrSplit(answer, '\n')) {
      if (entry == lines.end() || absl::StartsWith(line, "addr2line: ")) continue;
      if (absl::StartsWith(line, file)) entry->second = std::atoi(std::string(line.substr(file.size())).c_str());
      ++entry;
    }
  }
  for (Request& request : requests) {
    const auto own = std::ranges::find_if(request.frames, [&](std::uint64_t frame) { return lines[frame] > 0; });
    request.where = own == request.frames.end() ? call.where_is("function") : Location{call.source, lines[*own]};
  }
}

std::vector<Request> trace_once(std::span<const Call> calls, std::span<const Tensor> tensors,
                                const Assemblies& assemblies, const Options& options, const Budget& budget) {
  const Workspace workspace(budget);
  std::string job = describe_tensors(tensors);
  std::vector<std::string> libraries;
  for (const Call& call : calls) {
    const auto first = static_cast<std::size_t>(std::ranges::find(calls, call.library, &Call::library) - calls.begin());
    const bool is_new = first == libraries.size();
    libraries.push_back(is_new ? workspace.add(fmt::format("host{}.so", first), call.library->ptx->library)
                               : libraries[first]);
    job += serialized({Verb::library, {}, libraries.back()});
    if (is_new) job += describe_kernels(call.library->module, assemblies);

    const std::string& symbol = call.library->symbols.at(call.launch->function);
    Record request{Verb::call, pack_arguments(*call.launch, symbol, tensors), symbol};
    request.numbers.insert(request.numbers.begin(), {first, std::stoul(call.launch->arch.substr(3))});
    job += serialized(request);
  }

  const Launch& first = *calls.front().launch;
  const std::string answer = workspace.add("trace", "");
  const lower::Outcome outcome = workspace.run(
      {workspace.add("stand-in", lower::to_program(stand_in_source(Host::program), first, options, budget)),
       workspace.add("job", job), answer},
      lower::plan(first).folder);

  std::vector<Request> requests;
  for (Record& record : records_in(read_file(answer, kMostTraceBytes))) requests.push_back({std::move(record)});
  if (!requests.empty() && requests.back().verb == Verb::needs_registers) return requests;
  const auto returns = static_cast<std::size_t>(std::ranges::count(requests, Verb::returned, &Request::verb));
  const bool has_last_word =
      !requests.empty() && (requests.back().verb == Verb::refused || requests.back().verb == Verb::gave_up);
  if (returns < calls.size() && !has_last_word)
    requests.push_back({{Verb::gave_up, {}, cause_of_death(outcome.output)}});

  auto begin = requests.begin();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    auto end = std::ranges::find(begin, requests.end(), Verb::returned, &Request::verb);
    if (end != requests.end()) ++end;
    locate({begin, end}, *calls[i].launch, libraries[i], workspace);
    begin = end;
  }
  return requests;
}

}  // namespace

// Assembling every kernel of a library beforehand could take minutes, and few are ever asked about.
std::vector<Request> trace(std::span<const Call> calls, std::span<const Tensor> tensors, const Options& options,
                           const Budget& budget) {
  for (Assemblies assemblies;;) {
    std::vector<Request> requests = trace_once(calls, tensors, assemblies, options, budget);
    if (requests.empty() || requests.back().verb != Verb::needs_registers) return requests;
    const Call& owner = calls[requests.back().numbers[0]];
    const ptx::Function& entry = owner.library->module.functions.at(requests.back().numbers[1]);
    assemblies[&entry] =
        assemble(*owner.library->ptx, entry, owner.launch->arch, owner.launch->where_is("function"), options, budget);
  }
}

}  // namespace kerneq::capture
