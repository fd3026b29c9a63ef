#include "exec/instructions/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/microscaling.h"
#include "exec/instructions/clusters.h"

namespace kerneq::exec {

using ptx::Operand;

Decoder::Decoder(Emitter& emitter, const ptx::Kernel& kernel, const Launch& launch, const Layout& layout,
                 const ptx::Instruction& instruction)
    : emit(emitter),
      kernel(kernel),
      launch(launch),
      instruction(instruction),
      layout_(layout),
      requirements_(requirements_of(instruction)),
      modifiers_(instruction.modifiers),
      types_(instruction.types) {}

void Decoder::malformed(std::string_view cause) const {
  throw NotModelled{fmt::format("this form of {} (kerneq knows one that {})", instruction.spelling, cause)};
}

void Decoder::check_guard() {
  if (!requirements_.has_uniform_guard || !instruction.guard) return;
  require_uniform(emit, slot_of(*instruction.guard), instruction.spelling + " with a guard that differs in a warp");
}

void Decoder::check_operands() {
  if (!requirements_.uniform_operand) return;
  const Operand& whole = operand(*requirements_.uniform_operand);
  const Operand& part = whole.elements.empty() ? whole : whole.elements[0];
  if (part.kind != Operand::Kind::reg) return;
  require_uniform(emit, slot_of(part), instruction.spelling + " with an operand that differs in a warp");
}

bool Decoder::take(OperandType type) {
  auto* const found = std::ranges::find(types_, type);
  if (found == types_.end()) return false;
  types_.erase(found);
  return true;
}

std::optional<Modifier> Decoder::take_any(std::initializer_list<Modifier> modifiers) {
  auto* const found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return std::nullopt;
  const Modifier taken = *found;
  modifiers_.erase(found);
  return taken;
}

Modifier Decoder::require_any(std::initializer_list<Modifier> modifiers) {
  if (const auto taken = take_any(modifiers)) return *taken;
  throw NotModelled{};
}

void Decoder::drop(std::initializer_list<Modifier> modifiers) {
  while (take_any(modifiers)) continue;
}

OperandType Decoder::take_any_type() {
  if (types_.empty()) throw NotModelled{};
  const OperandType type = types_.front();
  types_.erase(types_.begin());
  return type;
}

OperandType Decoder::take_type() {
  const OperandType type = take_any_type();
  if (type.is_tf32 || is_microscaling(type.format)) throw NotModelled{};
  if (type != kPredicate && (type.width < 8 || type.width > 64)) throw NotModelled{};
  return type;
}

std::optional<Rounding> Decoder::take_integer_rounding() {
  const auto taken = take_any({Modifier::rni, Modifier::rzi, Modifier::rmi, Modifier::rpi});
  return taken ? ptx::rounding_of(*taken) : std::nullopt;
}

std::optional<Space> Decoder::take_space() {
  for (const Modifier modifier : modifiers_) {
    if (ptx::space_of(modifier) && take(modifier)) return ptx::space_of(modifier);
  }
  return std::nullopt;
}

FloatMode Decoder::take_float_mode(Type format) {
  using enum Modifier;
  const auto taken = take_any({rn, rz, rm, rp, approx, full});
  const auto rounding = ptx::rounding_of(taken.value_or(rn));
  return {format, rounding.value_or(Rounding::nearest), !rounding, take(ftz), taken.has_value()};
}

void Decoder::expect_operands(std::size_t least, std::size_t most) const {
  if (operand_count() >= least && operand_count() <= most) return;
  if (!modifiers_.empty() || !types_.empty()) throw NotModelled{};
  malformed(fmt::format("takes {} operands, not {}", operand_count() < least ? least : most, operand_count()));
}

const Operand& Decoder::operand(std::size_t position) const {
  expect_operands(position + 1, operand_count());
  return instruction.operands[position];
}

std::span<const Operand> Decoder::elements(std::size_t position) const {
  const Operand& whole = operand(position);
  return whole.kind == Operand::Kind::vector ? std::span(whole.elements) : std::span(&whole, 1);
}

std::span<const Operand> Decoder::elements(std::size_t position, std::size_t count) const {
  const std::span parts = elements(position);
  if (parts.size() != count)
    malformed(fmt::format("needs {} elements in operand {}, not {}", count, position + 1, parts.size()));
  return parts;
}

Slot Decoder::slot_of(const Operand& reg) const {
  if (reg.kind != Operand::Kind::reg) malformed("needs a register in place of another operand");
  const ptx::Register& declared = kernel.registers[static_cast<std::size_t>(reg.reg)];
  if (declared.bits > 64) throw NotModelled{"a register of 128 bits"};
  return {declared.slot, static_cast<std::uint8_t>(declared.bits)};
}

Slot Decoder::literal(const Operand& operand, OperandType type) {
  const auto bits = static_cast<std::uint64_t>(operand.value);
  if (operand.kind == Operand::Kind::integer) {
    if (type.is_float() && type.width >= 32 && type.count == 1)
      return emit.literal(type.format, static_cast<double>(operand.value));
    return emit.constant(type.total_width(), type == kPredicate ? std::min<std::uint64_t>(bits, 1) : bits);
  }
  const Type written = operand.kind == Operand::Kind::float32 ? Type::f32 : Type::f64;
  if (type.total_width() == bit_size(written)) return emit.constant(type.total_width(), bits);
  if (type.count > 1 || (!type.is_float() && type.width < 32)) malformed("has no float for an operand of this type");
  const Type format = type.is_float() ? type.format : type.width == 32 ? Type::f32 : Type::f64;
  return emit.constant(type.width, encode(format, decode(written, bits)));
}

Slot Decoder::source(const Operand& operand, OperandType type) {
  const unsigned width = type.total_width();
  switch (operand.kind) {
    case Operand::Kind::reg: {
      const Slot slot = slot_of(operand);
      if (slot.width < width || (slot.width == 1) != (width == 1)) {
        malformed(fmt::format("needs an operand of {} bits, not {}", width, slot.width));
      }
      return operand.negated ? emit.complement(slot) : emit.resize(slot, width);
    }
    case Operand::Kind::integer:
    case Operand::Kind::float32:
    case Operand::Kind::float64: return literal(operand, type);
    case Operand::Kind::special: return emit.resize(special_register(*this, operand), width);
    case Operand::Kind::variable: {
      Value pointer = layout_.pointer(layout_.of_variable(operand.variable), operand.value);
      pointer.bits &= low_mask(width);
      const Slot in_first_cta = emit.constant(width, pointer);
      if (cluster().size == 1 || layout_[pointer.tag.allocation].space != Space::shared) return in_first_cta;
      return emit.word(term::Op::word_add, in_first_cta, own_rank_bits(*this, width));
    }
    case Operand::Kind::vector:
      if (operand.elements.size() == 1) return source(operand.elements[0], type);
      throw NotModelled{};
    case Operand::Kind::function: throw NotModelled{"the address of " + operand.name};
    default: malformed("takes other kinds of operand");
  }
}

std::uint64_t Decoder::immediate(std::size_t position) const {
  if (operand(position).kind != Operand::Kind::integer)
    malformed(fmt::format("needs a number as operand {}", position + 1));
  return static_cast<std::uint64_t>(operand(position).value);
}

Address Decoder::address(std::size_t position, std::optional<Space> space, unsigned bytes, AccessKind access_kind) {
  const Operand& brackets = operand(position);
  if (brackets.kind != Operand::Kind::address) malformed(fmt::format("needs an address as operand {}", position + 1));
  const bool spans_cluster =
      instruction.has(Modifier::shared_cluster) ||
      (!space && !instruction.is_any({Opcode::ldmatrix, Opcode::stmatrix, Opcode::cp, Opcode::tensormap}));
  const auto from = [&](Slot base) {
    return Address{base, brackets.value, space, bytes, access_kind, 1, requirements_.spaces, spans_cluster};
  };
  if (brackets.elements.empty()) return from(emit.constant(64, 0));
  if (brackets.elements.size() > 1) throw NotModelled{};
  const Operand& base = brackets.elements[0];
  if (base.kind == Operand::Kind::reg) return from(slot_of(base));
  if (base.kind == Operand::Kind::variable && !space) space = layout_[layout_.of_variable(base.variable)].space;
  return from(source(base, bit_type(64)));
}

void Decoder::result(const Operand& operand, Slot value, bool is_signed) {
  if (operand.kind == Operand::Kind::sink) return;
  if (operand.kind == Operand::Kind::vector && operand.elements.size() == 1)
    return result(operand.elements[0], value, is_signed);
  const Slot slot = slot_of(operand);
  if (slot.width < value.width || (slot.width == 1) != (value.width == 1)) {
    malformed(fmt::format("gives {} bits, not {}", value.width, slot.width));
  }
  results_.emplace_back(slot, emit.resize(value, slot.width, is_signed));
}

void Decoder::result_pair(Slot first, const std::function<Slot()>& second) {
  if (operand(0).kind != Operand::Kind::pair) return result(first);
  result(operand(0).elements[0], first);
  result(operand(0).elements[1], second());
}

Slot Decoder::on_elements(OperandType type, std::span<const Slot> sources,
                          const std::function<Slot(std::span<const Slot>)>& each) {
  std::optional<Slot> packed;
  for (unsigned element = 0; element < type.count; ++element) {
    std::vector<Slot> parts;
    for (const Slot whole : sources) parts.push_back(emit.extract(whole, element * type.width, type.width));
    const Slot value = each(parts);
    packed = packed ? emit.concat(value, *packed) : value;
  }
  return packed.value_or(Slot{});
}

void Decoder::elementwise(OperandType type, std::size_t count, const std::function<Slot(std::span<const Slot>)>& each) {
  expect_operands(count + 1);
  std::vector<Slot> sources;
  for (std::size_t position = 1; position <= count; ++position) sources.push_back(source(position, type));
  result(on_elements(type, sources, each), type.is_signed());
}

void Decoder::finish() {
  if (!modifiers_.empty() || !types_.empty()) throw NotModelled{};
  if (const auto team = requirements_.team) {
    // Triton gives the warps of one warpgroup different code, each with its copy of a `setmaxnreg`.
    const auto identity = instruction.opcode == Opcode::setmaxnreg
                              ? ~static_cast<std::uint32_t>(2 * immediate(0) + (instruction.has(Modifier::inc) ? 1 : 0))
                              : position();
    emit.add(action::Compute{[team = *team, identity](Cta& cta, Strands strands, Slot /*out*/) {
      cta.teams.note(team, strands, identity);
    }});
  }
  if (results_.size() == 1) return emit.move(results_[0].first, results_[0].second);
  for (auto& [to, from] : results_) {
    const auto overwrites = [&from = from](const auto& result) {
      return !from.is_constant && result.first.index == from.index;
    };
    if (std::ranges::none_of(results_, overwrites)) continue;
    const Slot saved = emit.temporary(to.width);
    emit.copy(saved, std::exchange(from, saved));
  }
  for (const auto& [to, from] : results_) emit.copy(to, from);
}

}  // namespace kerneq::exec
