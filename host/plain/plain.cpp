#include "plain/plain.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "capture/signature.h"
#include "plain/device_source.h"
#include "plain/grids.h"
#include "plain/heap.h"
#include "ptx/instruction.h"
#include "ptx/link/edits.h"
#include "ptx/names.h"
#include "term/marks.h"

namespace kerneq::plain {
namespace {

Language language_of(const Launch& call) {
  const std::string extension = call.source.extension().string();
  if (extension == ".c") return Language::c;
  const std::string lower = absl::AsciiStrToLower(extension);
  return lower == ".cu" || lower == ".cuh" || lower == ".h" ? Language::cuda : Language::cpp;
}

/// nvcc's first error, with its place and without kerneq's prefixes.
std::string first_error(const std::string& output) {
  for (const auto line : absl::StrSplit(output, '\n')) {
    if (absl::StrContains(line, " error")) return absl::StrReplaceAll(line, {{"kerneq_", ""}});
  }
  return output;
}

/// Host code is compiled as C++, so there is nothing else to try with C.
Function with_obstacle(const Launch& call, const std::string& cause) {
  std::string obstacle = fmt::format("{} cannot be checked as a plain function: {}", call.function, cause);
  if (language_of(call) == Language::c) throw Undecided(obstacle);
  return {.obstacle = std::move(obstacle)};
}

bool touches_memory(const ptx::Function& function) {
  return std::ranges::any_of(function.code, [](const ptx::Instruction& instruction) {
    return instruction.is_any({ptx::Opcode::ld, ptx::Opcode::st}) && instruction.space() != ptx::Space::parameter;
  });
}

/// C++ leaves a cast undefined if the integer cannot hold the float, and a CPU and a GPU differ there.
std::vector<ptx::Instruction> checked_cast(ptx::Kernel& kernel, const ptx::Instruction& cast) {
  const ptx::OperandType to = cast.types[0];
  const bool is_double = cast.type().format == Type::f64;
  const auto literal = [&](double number) {
    return is_double ? ptx::Operand{.kind = ptx::Operand::Kind::float64, .value = std::bit_cast<std::int64_t>(number)}
                     : ptx::Operand{.kind = ptx::Operand::Kind::float32,
                                    .value = std::bit_cast<std::uint32_t>(static_cast<float>(number))};
  };
  const double above = std::ldexp(1.0, static_cast<int>(to.width) - (to.is_signed() ? 1 : 0));
  const double below = to.is_signed() ? -above : cast.has(ptx::Modifier::rzi) ? -1 : 0;
  const std::string type = name_of(cast.type());
  const ptx::Operand is_high = ptx::add_register(kernel, "%high", 1);
  const ptx::Operand is_out = ptx::add_register(kernel, "%out", 1);
  const ptx::Operand none = ptx::compound_operand(ptx::Operand::Kind::list, {});
  std::vector<ptx::Instruction> code{
      ptx::make_instruction("setp.geu." + type, {is_high, cast.operands[1], literal(above)}, cast.location),
      ptx::make_instruction((below == -1 ? "setp.le.or." : "setp.lt.or.") + type,
                            {is_out, cast.operands[1], literal(below), is_high}, cast.location),
      ptx::make_instruction("call",
                            {none, ptx::function_operand("a cast of a float to an integer that cannot hold it"), none},
                            cast.location),
      cast};
  code[2].guard = is_out;
  return code;
}

/// Has the executor stop where the program would, or where C++ gives it no meaning.
void add_stops(ptx::Kernel& kernel) {
  ptx::Edits edits;
  for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
    ptx::Instruction& instruction = kernel.code[at];
    if (instruction.opcode == ptx::Opcode::call && instruction.operands.at(1).name.starts_with(kStop))
      instruction.operands[1].name =
          absl::StrReplaceAll(instruction.operands[1].name.substr(kStop.size()), {{"_", " "}});
    const ptx::OperandType from = instruction.type();
    if (instruction.opcode == ptx::Opcode::cvt && from.is_float() && from.width >= 32 &&
        !instruction.types[0].is_float())
      edits.replace(at, checked_cast(kernel, instruction));
  }
  std::move(edits).apply(kernel.code);
}

/// The tensors that no earlier table was given.
std::vector<bool> untouched_by(std::span<const Launch> earlier, std::span<const Tensor> tensors) {
  std::vector<bool> untouched;
  for (const Tensor& tensor : tensors) untouched.push_back(tensor.symbolic() || !tensor.values.empty());
  for (const Launch& launch : earlier) {
    for (const Argument& given : launch.args) {
      if (const auto* address = std::get_if<argument::Address>(&given)) untouched[address->tensor] = false;
      if (std::holds_alternative<argument::Struct>(given)) untouched.assign(untouched.size(), false);
    }
  }
  return untouched;
}

/// Trusts what the check file says of a tensor only if the function does not write it either.
std::optional<Outline> outline_after(std::span<const Launch> earlier, const ptx::Kernel& kernel, const Launch& call,
                                     std::span<const Tensor> tensors, const Budget& budget) {
  for (std::vector<bool> untouched = untouched_by(earlier, tensors);;) {
    std::optional<Outline> outline = outline_of(kernel, call.args, tensors, untouched, budget);
    if (!outline) return outline;
    const Body body(kernel, *outline);
    const std::vector<bool> trusted = untouched;
    for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
      if (!body.runs(at) || !body.is_store(at)) continue;
      const std::optional<Object>& object = body.object_at(at);
      if (!object) untouched.assign(untouched.size(), false);
      if (object && object->kind == Object::Kind::tensor && !is_float(tensors[object->number].type))
        untouched[object->number] = false;
    }
    if (untouched == trusted) return outline;
  }
}

}  // namespace

Function compile(const Launch& call, std::span<const Tensor> tensors, const Options& options, const Budget& budget) {
  const Language language = language_of(call);
  const std::string text = lower::to_host_text(call, language == Language::cuda, options, budget);
  lower::Ptx built;
  try {
    const std::optional<std::string> source = device_source(text, call.function, language);
    if (!source) return {};
    built = lower::host_code_to_ptx(call, *source, options, budget);
  } catch (const InputError& error) {
    return with_obstacle(call, first_error(error.what()));
  } catch (const LimitReached&) {
    throw;
  } catch (const Undecided& refusal) {
    return with_obstacle(call, refusal.what());
  }
  // They are about code that the user did not write so.
  built.warnings.clear();
  ptx::Module module = ptx::parse(built.text, built.name, budget);
  if (std::ranges::none_of(module.functions, touches_memory)) return {};

  // The kernel without the result, unless the arguments are just enough for the other.
  std::string entry;
  for (const ptx::Function& function : module.functions) {
    const bool takes_result = !ptx::function_name(function.symbol).starts_with(std::string(kEntry) + "<");
    if (function.is_entry && (takes_result ? function.parameters.size() == call.args.size() : entry.empty()))
      entry = function.symbol;
  }
  capture::check_arguments(call, capture::parameter_types(entry), tensors);
  return {capture::Library{std::move(module), std::make_shared<const lower::Ptx>(std::move(built))}, entry};
}

Launches launches_of(const Launch& call, const ptx::Kernel& entry, std::span<const Launch> earlier, bool may_presume,
                     std::vector<Tensor>& tensors, const Budget& budget) {
  Launch launch = call;
  launch.kernel = std::exchange(launch.function, {});
  ptx::Kernel kernel = entry;
  kernel.name = launch.kernel;
  add_stops(kernel);
  relink(kernel, budget);
  std::optional<Outline> outline = outline_after(earlier, kernel, launch, tensors, budget);
  if (outline && std::ranges::any_of(kernel.code, [](const auto& each) { return calls(each, "malloc"); })) {
    kernel = with_heap_placed(Body(kernel, *outline), may_presume, launch, tensors);
    relink(kernel, budget);
    outline = outline_after(earlier, kernel, launch, tensors, budget);
  }

  Launches made;
  if (outline && knows_all_objects(Body(kernel, *outline))) {
    const Body body(kernel, *outline);
    const std::vector<Part> parts = parts_of(body, may_presume);
    if (std::ranges::any_of(parts,
                            [](const Part& part) { return !part.parallel.empty() || !part.accumulators.empty(); })) {
      for (const Part& part : parts) {
        capture::Step& step = made.steps.emplace_back(capture::Step{launch});
        step.kernel = std::make_shared<const ptx::Kernel>(kernel_of(body, part, step.launch, budget));
        made.is_presumed |= part.is_presumed;
      }
      return made;
    }
  }
  made.steps.push_back({launch, std::make_shared<const ptx::Kernel>(std::move(kernel))});
  return made;
}

bool turns_may_interfere(const exec::Program& program) {
  if (program.state() != exec::Program::State::finished) return true;
  const auto shows_it = [&](std::uint64_t cause) {
    if (exec::Faults::category(cause) == exec::FaultCategory::race) return true;
    if (exec::Faults::category(cause) != exec::FaultCategory::uninitialized) return false;
    const exec::Fault& fault = program.faults()[cause];
    return program.plan(fault.first.launch).layout[fault.place.allocation].space == ptx::Space::local;
  };
  return std::ranges::any_of(program.templates(), [&](const auto& made) {
    const auto depends = [&](term::TermId term) {
      return std::ranges::any_of(term::causes_in(made->store, term), shows_it);
    };
    return std::ranges::any_of(made->cells,
                               [&](const exec::Cell& cell) { return depends(cell.value) || depends(cell.written); }) ||
           std::ranges::any_of(made->obligations, depends, &exec::Obligation::term);
  });
}

}  // namespace kerneq::plain
