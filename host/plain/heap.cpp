#include "plain/heap.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "ptx/instruction.h"
#include "ptx/link/edits.h"

namespace kerneq::plain {
namespace {

constexpr std::int64_t kLargestArray = 1 << 19;

Positions uses_of(const Body& body, std::uint32_t call) {
  Positions uses;
  for (std::uint32_t at = 0; at < body.kernel.code.size(); ++at) {
    if (body.object_at(at) == Object{Object::Kind::allocation, call}) uses.push_back(at);
  }
  return uses;
}

bool is_of_one_loop(const Body& body, const Positions& uses) {
  return std::ranges::any_of(body.outline.loops, [&](const Loop& loop) {
    return std::ranges::all_of(uses, [&](std::uint32_t at) { return body.is_store(at) || loop.contains(at); }) &&
           std::ranges::any_of(uses, [&](std::uint32_t at) { return body.is_store(at) && loop.contains(at); });
  });
}

/// That of the widest access, which is a float's if any is.
Type element_type_of(const Body& body, const Positions& uses, std::int64_t bytes) {
  ptx::OperandType best = ptx::bit_type(8);
  for (const std::uint32_t at : uses) {
    const ptx::OperandType type = body.kernel.code[at].type();
    if (bytes % (type.width / 8) == 0 &&
        std::pair(type.width, type.is_float()) > std::pair(best.width, best.is_float()))
      best = type;
  }
  return best.element();
}

}  // namespace

bool knows_all_objects(const Body& body) {
  for (std::uint32_t at = 0; at < body.kernel.code.size(); ++at) {
    if (body.runs(at) && body.kernel.code[at].is_any({ptx::Opcode::ld, ptx::Opcode::st}) && !body.object_at(at))
      return false;
  }
  return true;
}

ptx::Kernel with_heap_placed(const Body& body, bool prefers_arrays, Launch& call, std::vector<Tensor>& tensors) {
  ptx::Kernel kernel = body.kernel;
  const bool may_be_array = knows_all_objects(body);
  ptx::Edits edits;
  for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
    const ptx::Instruction& instruction = body.kernel.code[at];
    if (calls(instruction, "free")) edits.remove(at);
    if (!calls(instruction, "malloc") || !body.runs(at)) continue;
    const Location& where = kernel.locations[instruction.location];
    const auto refuse = [&](std::string_view cause) {
      return Undecided(fmt::format("{}: {} allocates memory {}", where.str(), kernel.name, cause));
    };
    const Known& size = body.outline.findings[at].operand;
    const Wide most = size.bits ? body.outline.ranges.highest(*size.bits) : -1;
    if (most < 0 || most > kMaxElements || size.is_from_memory)
      throw refuse("whose size does not follow from its arguments");
    const auto bytes = std::max<std::int64_t>(static_cast<std::int64_t>(most), 1);
    const Positions uses = uses_of(body, at);
    const bool fits_array = may_be_array && bytes <= kLargestArray;
    const bool is_in_loop = !body.loops_around(at).empty();
    if (is_in_loop && !fits_array)
      throw refuse(may_be_array ? "of over 512 KiB in a loop" : "in a loop, and its pointers cannot all be followed");

    ptx::Variable variable{
        .name = fmt::format("allocation at {}:{}", std::filesystem::path(where.file).filename().string(), where.line),
        .alignment = 16,
        .symbol = fmt::format("allocation{}", at)};
    const ptx::Operand place = ptx::variable_operand(static_cast<ptx::VariableId>(kernel.variables.size()));
    const ptx::Operand& result = instruction.operands[0].elements.at(0);
    if (is_in_loop || (prefers_arrays && fits_array && is_of_one_loop(body, uses))) {
      variable.space = ptx::Space::local;
      variable.bytes = bytes;
      variable.is_array = true;
      edits.replace(at, {ptx::make_instruction("cvta.local.u64", {result, place}, instruction.location)});
    } else {
      const Type type = element_type_of(body, uses, bytes);
      std::string name = variable.name;
      while (std::ranges::count(tensors, name, &Tensor::name) > 0) name += '\'';
      call.args.emplace_back(argument::Address{tensors.size()});
      tensors.push_back(
          {.name = name, .type = type, .shape = {bytes / byte_size(type)}, .role = Role::scratch, .where = where});
      variable.space = ptx::Space::parameter;
      variable.bytes = 8;
      variable.type = ptx::integer_type(false, 64);
      kernel.parameters.push_back(place.variable);
      edits.replace(at, {ptx::make_instruction("ld.param.u64",
                                               {result, ptx::compound_operand(ptx::Operand::Kind::address, {place})},
                                               instruction.location)});
    }
    kernel.variables.push_back(std::move(variable));
  }
  std::move(edits).apply(kernel.code);
  return kernel;
}

}  // namespace kerneq::plain
