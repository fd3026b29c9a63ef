#include "exec/instructions/table.h"

#include "exec/instructions/clusters.h"
#include "exec/instructions/groups.h"
#include "exec/instructions/watch.h"
#include "exec/protocol/polls.h"

namespace kerneq::exec {
namespace {

void decode_body(Decoder& decoder) {
  if (decoder.instruction.is_any({Opcode::st, Opcode::red}) && decoder.take(Modifier::async))
    return decode_async_store(decoder);
  const auto types = decoder.has_float_type() ? Family::Types::floats : Family::Types::others;
  for (const Family& family : families()) {
    if (family.types != Family::Types::any && family.types != types) continue;
    for (const auto& [opcode, decode] : family.decoders) {
      if (opcode == decoder.instruction.opcode) return decode(decoder);
    }
  }
  throw NotModelled{};
}

/// Until all are decoded, the target of a branch is an instruction.
void decode_instruction(Decoder& decoder, Code& code, const Overlay& overlay, const Watch& watch,
                        const CooperativeGroups& groups) {
  const ptx::Instruction& instruction = decoder.instruction;
  if (instruction.never_exits) return decoder.emit.add(action::Unmodelled{"a loop that never ends"});
  std::size_t body = code.actions.size();
  try {
    if (overlay.before) overlay.before(decoder);
    decoder.check_guard();
    if (const auto& guard = instruction.guard; guard && instruction.opcode != Opcode::bra) {
      if (decoder.slot_of(*guard).width != 1) decoder.malformed("has a predicate for its guard");
      decoder.emit.add(action::Branch{decoder.slot_of(*guard), guard->negated, decoder.position() + 1});
    }
    body = code.actions.size();
    watch.emit(decoder);
    decoder.check_operands();
    if (!groups.decode(decoder) && (!overlay.instead || !overlay.instead(decoder))) decode_body(decoder);
    decoder.finish();
  } catch (const NotModelled& reason) {
    code.actions.resize(body);
    decoder.emit.add(action::Unmodelled{reason.what.empty() ? "the instruction " + instruction.spelling : reason.what});
  }
}

}  // namespace

std::span<const Family> families() {
  static const std::vector<Family> kFamilies{
      integer_family(),      bit_family(),       float_family(),        comparison_family(),      conversion_family(),
      movement_family(),     atomic_family(),    control_family(),      synchronization_family(), warp_family(),
      tensor_core_family(),  warpgroup_family(), asynchronous_family(), specialization_family(),  cluster_family(),
      tensor_memory_family()};
  return kFamilies;
}

Code decode_kernel(const ptx::Kernel& kernel, const Launch& launch, const Layout& layout, const Overlay& overlay) {
  Code code;
  Emitter emitter(code, kernel.slots);
  if (overlay.stamps) emitter.start_stamping(*overlay.stamps);
  const Watch watch(kernel);
  const CooperativeGroups groups(kernel);
  const auto polls = find_polls(kernel);
  std::vector<std::uint32_t> starts;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    starts.push_back(static_cast<std::uint32_t>(code.actions.size()));
    emitter.begin_instruction(position, kernel.code[position].location);
    Decoder decoder(emitter, kernel, launch, layout, kernel.code[position]);
    decoder.is_poll = polls.contains(position);
    decode_instruction(decoder, code, overlay, watch, groups);
  }
  starts.push_back(static_cast<std::uint32_t>(code.actions.size()));
  emitter.add(action::Exit{});
  for (Action& action : code.actions) {
    if (auto* branch = std::get_if<action::Branch>(&action.what)) branch->target = starts[branch->target];
  }
  return code;
}

}  // namespace kerneq::exec
