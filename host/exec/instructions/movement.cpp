// PTX ISA, "Data Movement and Conversion Instructions": moves, loads, stores and addresses.
#include "exec/instructions/access.h"
#include "exec/instructions/clusters.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using ptx::Operand;
using term::Op;

void decode_move(Decoder& d) {
  const unsigned count = d.take_vector_size();
  const OperandType type = d.take_type();
  d.expect_operands(2);
  const auto fields = [&](std::size_t position) { return std::max<std::size_t>(1, d.elements(position).size()); };
  if (count > 1 || (fields(0) == 1 && fields(1) == 1)) {
    for (unsigned i = 0; i < count; ++i) d.result(d.elements(0, count)[i], d.source(d.elements(1, count)[i], type));
    return;
  }
  const std::size_t parts = std::max(fields(0), fields(1));
  const OperandType field{.width = type.total_width() / static_cast<unsigned>(parts)};
  if (field.width < 8 || field.width * parts != type.total_width()) d.malformed("has fewer fields");
  if (fields(0) > 1) {
    const Slot whole = d.source(1, type);
    for (unsigned i = 0; i < parts; ++i) {
      const Operand& part = d.operand(0).elements[i];
      if (part.kind != Operand::Kind::sink) d.result(part, d.emit.extract(whole, i * field.width, field.width));
    }
    return;
  }
  Slot whole = d.source(d.operand(1).elements[0], field);
  for (unsigned i = 1; i < parts; ++i) whole = d.emit.concat(d.source(d.operand(1).elements[i], field), whole);
  d.result(whole);
}

struct Transfer {
  explicit Transfer(Decoder& d)
      : ordering(take_ordering(d)), space(d.take_space()), count(d.take_vector_size()), type(d.take_type()) {
    if (type.width < 8) throw NotModelled{};
    d.expect_operands(2, 3);  // a third is a cache policy
  }
  [[nodiscard]] unsigned bytes() const { return count * type.total_width() / 8; }

  ptx::Semantics ordering;
  std::optional<Space> space;
  unsigned count;
  OperandType type;
};

/// The elements of a vector that are not sinks, each with an address of its own. None if it has no sink.
std::optional<std::vector<std::pair<const Operand*, Address>>> without_sinks(Decoder& d,
                                                                             std::span<const Operand> vector,
                                                                             const Address& whole) {
  if (vector.size() == 1 || std::ranges::count(vector, Operand::Kind::sink, &Operand::kind) == 0) return std::nullopt;
  std::vector<std::pair<const Operand*, Address>> parts;
  Address part = whole;
  part.bytes /= vector.size();
  part.part_of = whole.bytes;
  if (vector[0].kind == Operand::Kind::sink) {
    const Slot excess = d.emit.word(Op::word_and, d.emit.word(Op::word_add, whole.base, whole.offset), whole.bytes - 1);
    forbid(d.emit, d.emit.complement(d.emit.word(Op::word_equal, excess, 0)), "a misaligned vector");
  }
  for (const Operand& element : vector) {
    if (element.kind != Operand::Kind::sink) parts.emplace_back(&element, part);
    part.offset += part.bytes;
    part.part_of = 1;
  }
  return parts;
}

void decode_load(Decoder& d) {
  const bool is_cached = d.take(Modifier::nc) || d.instruction.opcode == Opcode::ldu;
  const Transfer transfer(d);
  const bool is_atomic = transfer.ordering.is_volatile ? d.is_poll : transfer.ordering.is_strong;
  const Address address = d.address(1, transfer.space, transfer.bytes(),
                                    is_atomic   ? AccessKind::atomic
                                    : is_cached ? AccessKind::cached_read
                                                : AccessKind::read);
  const std::span targets = d.elements(0, transfer.count);
  // The ISA says only of 256 bits that a sink's place is not read.
  if (const auto parts = transfer.bytes() == 32 ? without_sinks(d, targets, address) : std::nullopt) {
    for (const auto& [target, own] : *parts) {
      const Slot value = emit_load(d.emit, own);
      const bool is_float = transfer.type.is_float() && transfer.type.count == 1;
      d.result(*target, is_float ? d.emit.stamped({.format = transfer.type.format}, value) : value,
               transfer.type.is_signed());
    }
    return;
  }
  // Registers of the right width are loaded directly.
  const auto fits = [&](const Operand& target) {
    return target.kind == Operand::Kind::reg && d.slot_of(target).width == transfer.type.total_width();
  };
  std::vector<Slot> results;
  for (const Operand& target : targets)
    results.push_back(fits(target) ? d.slot_of(target) : d.emit.temporary(transfer.type.total_width()));
  d.emit.add(action::Compute{
      [address, results](Cta& cta, Strands strands, Slot /*out*/) { load(cta, strands, address, results); }});
  const bool is_stamped = transfer.type.is_float() && transfer.type.count == 1 && d.emit.placed({});
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (is_stamped) results[i] = d.emit.stamped({.format = transfer.type.format}, results[i]);
    if (is_stamped || !fits(targets[i])) d.result(targets[i], results[i], transfer.type.is_signed());
  }
}

/// `st.bulk` fills shared memory with zeros.
void decode_bulk_store(Decoder& d) {
  constexpr unsigned kUnit = 8;
  d.take(Modifier::weak);
  d.expect_operands(3);
  if (d.immediate(2) != 0) throw NotModelled{};
  const Address start = d.address(0, d.take_space(), kUnit, AccessKind::write);
  const bool is_register = d.operand(1).kind == Operand::Kind::reg;
  const Slot size = is_register ? d.slot_of(d.operand(1)) : d.source(1, bit_type(64));
  for_each_strand(d.emit, [start, size, zero = d.emit.constant(8 * kUnit, 0)](Cta& cta, Strand strand) {
    constexpr std::uint64_t kMostBytes = 1U << 24U;
    const std::uint64_t bytes = cta.number_in(strand, size, "the size of an st.bulk");
    if (bytes % kUnit != 0 || bytes > kMostBytes)
      cta.give_up(strand, "an st.bulk whose size is no multiple of 8 bytes, or over 2^24");
    Address address = start;
    for (std::uint64_t done = 0; done < bytes; done += kUnit, address.offset += kUnit)
      store(cta, Strands(&strand, 1), address, std::span(&zero, 1), {});
  });
}

void decode_store(Decoder& d) {
  if (d.take(Modifier::bulk)) return decode_bulk_store(d);
  const Transfer transfer(d);
  const Update update{.op = transfer.ordering.is_strong ? Update::Op::exchange : Update::Op::plain,
                      .within_cta = transfer.ordering.within_cta()};
  const bool is_atomic = transfer.ordering.is_strong && !transfer.ordering.is_volatile;
  const Address address =
      d.address(0, transfer.space, transfer.bytes(), is_atomic ? AccessKind::atomic : AccessKind::write);
  if (const auto parts = without_sinks(d, d.elements(1, transfer.count), address)) {
    for (const auto& [value, own] : *parts) emit_store(d.emit, own, {d.source(*value, transfer.type)}, update);
    return;
  }
  std::vector<Slot> values;
  for (const Operand& value : d.elements(1, transfer.count)) values.push_back(d.source(value, transfer.type));
  emit_store(d.emit, address, values, update);
}

void decode_convert_address(Decoder& d) {
  const bool from_generic = d.take(Modifier::to);
  const auto space = d.take_space();
  const OperandType type = d.take_type();
  if (!space || type.width != 64) throw NotModelled{};
  d.elementwise(type, 1, [&](auto in) {
    return *space == Space::global
               ? in[0]
               : d.emit.word(from_generic ? Op::word_subtract : Op::word_add, in[0], window(*space));
  });
}

void decode_is_in_space(Decoder& d) {
  const auto space = d.take_space();
  if (!space) throw NotModelled{};
  d.elementwise({.width = 64}, 1, [&](auto in) {
    const auto is_in = [&](Space which, unsigned bits) {
      return d.emit.word(Op::word_equal, d.emit.word(Op::word_and, in[0], ~low_mask(bits)), window(which));
    };
    if (*space == Space::shared && !d.instruction.has(Modifier::shared_cluster))
      return d.emit.word(Op::word_and, is_in(*space, 48), is_in_own_cta(d, in[0]));
    if (*space != Space::global) return is_in(*space, 48);
    // The window of kernel parameters lies within the global one.
    const Slot is_parameter = is_in(Space::parameter, 48);
    return d.emit.word(Op::word_or, is_in(Space::global, 62), is_parameter);
  });
}

void decode_prefetch(Decoder& d) {
  d.take_space();
  d.take_any({Modifier::L1, Modifier::L2, Modifier::tensormap});
  d.drop({Modifier::L2_policy, Modifier::L2_cache_hint});
}

/// A policy only ever reaches a cache hint.
void decode_create_policy(Decoder& d) {
  d.take_any({Modifier::fractional, Modifier::range, Modifier::cvt});
  d.take_space();
  d.drop({Modifier::L2, Modifier::L2_policy});
  d.result(d.emit.constant(d.take_type().width, 0));
}

}  // namespace

Family movement_family() {
  return {"Moves, loads and stores",
          {{Opcode::mov, decode_move},
           {Opcode::ld, decode_load},
           {Opcode::ldu, decode_load},
           {Opcode::st, decode_store},
           {Opcode::cvta, decode_convert_address},
           {Opcode::isspacep, decode_is_in_space},
           {Opcode::prefetch, decode_prefetch},
           {Opcode::prefetchu, decode_prefetch},
           {Opcode::createpolicy, decode_create_policy}},
          "The address of a function."};
}

}  // namespace kerneq::exec
