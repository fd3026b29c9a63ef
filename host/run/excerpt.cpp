#include "run/excerpt.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/addresses.h"
#include "capture/transfers.h"
#include "check/here.h"

namespace kerneq::whole {
namespace {

using Places = std::map<std::size_t, std::size_t>;

/// Gives each address among the bytes the same offset in its buffer's tensor.
std::string moved(std::string bytes, const Recording& recording, const Places& places) {
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    std::uint64_t word = capture::word_in(bytes, at, 8);
    const auto buffer = recording.buffer_at(word);
    if (!buffer) continue;
    word += tensor_address(places.at(*buffer)) - tensor_address(*buffer);
    bytes.replace(at, 8, reinterpret_cast<const char*>(&word), 8);
  }
  return bytes;
}

}  // namespace

std::string outline_of(const Recording& recording, const Slice& slice) {
  std::string outline;
  const auto out = std::back_inserter(outline);
  Places places;
  for (const auto& [buffer, content] : slice.starts) {
    places.emplace(buffer, places.size());
    fmt::format_to(out, "{} {} {} {} {};", type_name(recording.buffer(buffer).type), recording.bytes(buffer),
                   content.prefix, content.rows, content.pitch);
  }
  for (const std::size_t number : slice.steps) {
    const capture::Step& step = recording.steps()[number];
    const Launch& launch = step.launch;
    fmt::format_to(out, "\n{} {} {} {} {} {} {} {} {};", step.text ? *step.text : launch.kernel, step.module,
                   fmt::join(launch.grid, ","), fmt::join(launch.block, ","),
                   fmt::join(launch.cluster.value_or(Dim3{}), ","), launch.shared, launch.cooperative,
                   launch.programmatic, slice.steps.size() > 1 ? step.queueing.stream : 0);
    for (const auto& [stream, distance] : step.queueing.unordered) fmt::format_to(out, "{} {};", stream, distance);
    for (const auto& [symbol, buffer] : recording.variables(step)) fmt::format_to(out, "{},", places.at(buffer));
    for (const auto& [buffer, content] : slice.starts) outline += step.is_absent(buffer) ? '-' : '+';
    for (const std::string& bytes : recording.parameters(step)) {
      // An integer may look like the address that a pointer gets.
      for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8)
        outline += recording.buffer_at(capture::word_in(bytes, at, 8)) ? '*' : '.';
      outline += moved(bytes, recording, places);
    }
  }
  return outline;
}

Places Excerpt::add(Side side, const Recording& recording, const Uploads& uploads, const Slice& slice,
                    const Shared& shared) {
  const std::size_t first = spec.tensors.size();
  Places places;
  for (const auto& [buffer, content] : slice.starts) {
    const std::size_t next = spec.tensors.size();
    places[buffer] = shared.contains(buffer) ? shared_.try_emplace(shared.at(buffer), next).first->second : next;
    if (places[buffer] == next) spec.tensors.emplace_back();
  }
  const auto move = [&](std::string bytes) { return moved(std::move(bytes), recording, places); };
  auto buffers = std::make_shared<Places>();
  for (const auto& [buffer, content] : slice.starts) {
    (*buffers)[places[buffer]] = buffer;
    if (places[buffer] < first) continue;
    Tensor tensor = uploads.declare(buffer, content, loosely_, move);
    while (std::ranges::count(spec.tensors, tensor.name, &Tensor::name) > 0) tensor.name += '_';
    spec.tensors[places[buffer]] = std::move(tensor);
  }

  Schedule& schedule = side == Side::reference ? prepared.reference : prepared.candidate;
  for (const std::size_t number : slice.steps) {
    capture::Step step = recording.steps()[number];
    std::map<std::string, std::size_t> variables = recording.variables(step);
    for (auto& [symbol, buffer] : variables) buffer = places.at(buffer);
    for (auto argument = step.launch.args.begin(); const std::string& bytes : recording.parameters(step))
      *argument++ = capture::as_argument(move(bytes), spec.tensors);
    step.is_absent = [buffers, is_absent = std::move(step.is_absent)](std::size_t tensor) {
      return buffers->contains(tensor) && is_absent(buffers->at(tensor));
    };
    if (step.kernel) texts[step.kernel.get()] = step.text;
    const capture::Library& library = executable_->library(step.module);
    executable_->linker().add(schedule, std::move(step), &library, std::move(variables));
  }
  std::vector<Launch>& shown = side == Side::reference ? spec.reference : spec.candidate;
  shown = schedule.launches;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    shown[i].kernel = schedule.kernels[i].kernel->name;
    if (shown[i].source.empty()) shown[i].source = shown[i].where.file;
  }
  return places;
}

void Excerpt::compare(std::size_t tensor) {
  Role& role = spec.tensors[tensor].role;
  role = role == Role::scratch || role == Role::out ? Role::out : Role::inout;
}

Report Excerpt::check(const Options& options) const { return check_here(spec, options, &prepared); }

}  // namespace kerneq::whole
