// PTX ISA, "cp.async".
#include "exec/instructions/asynchronous.h"

#include <algorithm>
#include <map>

#include "exec/instructions/access.h"
#include "exec/instructions/table.h"
#include "ptx/instruction.h"

namespace kerneq::exec {
namespace {

struct AsyncCopy {
  Address target;
  Address source;
  Slot source_bytes;
  std::vector<Slot> words;
  Slot byte;

  /// Reads the first `bytes`, and takes the rest as zeros.
  void read(Cta& cta, Strands strands, unsigned bytes) const {
    if (bytes == source.bytes) return load(cta, strands, source, words);
    for (unsigned i = 0; i < words.size(); ++i) {
      const auto part = [&](unsigned skip, unsigned size) {
        return Address{source.base, source.offset + 4 * i + skip, source.space,
                       size,        source.access_kind,           i + skip == 0 ? source.bytes : 1};
      };
      if (4 * i + 4 <= bytes) {
        load(cta, strands, part(0, 4), std::span(&words[i], 1));
        continue;
      }
      cta.registers.fill(words[i], strands, [](Strand /*strand*/) { return Value{}; });
      for (unsigned at = std::max(bytes, 4 * i) - 4 * i; at-- > 0;) {
        load(cta, strands, part(at, 1), std::span(&byte, 1));
        for (const Strand strand : strands) {
          const Value upper = cta.values.extract(cta.registers[words[i]][strand], 32, 0, 24);
          cta.registers.set(words[i], strand, cta.values.concat(upper, 24, cta.registers[byte][strand], 8));
        }
      }
    }
  }

  /// Reads for a strand whose size is `mask ? all : 0`. Returns false for any other size.
  bool read_masked(Cta& cta, Strand strand) const {
    const Value size = cta.registers[source_bytes][strand];
    term::Store& store = cta.store();
    if (size.tag != Tag{.kind = Kind::word} || store.op(size.term()) != term::Op::select ||
        size.term().has(term::TermId::kMarked))
      return false;
    const term::Operands choice = store.operands(size.term());
    const bool is_negated = store.word_value(choice[1]) == 0U;
    if (store.word_value(choice[is_negated ? 1 : 2]) != 0U ||
        store.word_value(choice[is_negated ? 2 : 1]) != source.bytes)
      return false;
    const term::TermId mask = is_negated ? store.negation(choice[0]) : choice[0];
    cta.states[strand].path = cta.paths.where(mask);
    load(cta, Strands(&strand, 1), source, words);
    cta.states[strand].path = Path::always;
    for (const Slot word : words)
      cta.registers.set(word, strand, cta.values.select(mask, cta.registers[word][strand], {}, 32));
    return true;
  }

  void operator()(Cta& cta, Strands strands, Slot /*out*/) const {
    std::map<std::uint64_t, std::vector<Strand>> by_size;
    for (const Strand strand : strands) {
      cta.copies.start(cta.agents().copier(cta.sole_state(strand).thread));
      if (!read_masked(cta, strand))
        by_size[cta.number_in(strand, source_bytes, "the size of a copy")].push_back(strand);
    }
    for (const auto& [bytes, alike] : by_size) {
      if (bytes > source.bytes) cta.give_up(alike[0], "a copy whose source is larger than its target");
      read(cta, alike, static_cast<unsigned>(bytes));
    }
    store(cta, strands, target, words, {});
  }
};

void decode_arrival_of_copies(Decoder& d) {
  d.require(Modifier::arrive, bit_type(64));
  const bool is_expected = d.take(Modifier::noinc);
  const Address address = d.address(0, d.take_space(), 8, AccessKind::wait);
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    const Agent copier = cta.agents().copier(cta.states[strand].thread);
    cta.mbarriers.arrive_after(strand, mbarrier_at(cta, strand, address), copier, is_expected);
  });
}

bool uses_asynchronous_proxy(const ptx::Instruction& instruction) {
  return instruction.is_any({Opcode::wgmma, Opcode::tcgen05}) || instruction.has(Modifier::bulk);
}

void decode_async_copy(Decoder& d) {
  Emitter& emit = d.emit;
  d.require(Modifier::async);
  if (d.take(Modifier::bulk)) return decode_bulk_copy(d);
  if (d.take(Modifier::mbarrier)) return decode_arrival_of_copies(d);
  if (const auto kind = d.take_any({Modifier::commit_group, Modifier::wait_group, Modifier::wait_all})) {
    const std::uint64_t pending = kind == Modifier::wait_group ? d.immediate(0) : 0;
    return for_each_strand(emit, [commits = kind != Modifier::wait_group, waits = kind != Modifier::commit_group,
                                  pending](Cta& cta, Strand strand) {
      StrandState& self = cta.sole_state(strand);
      if (commits) cta.copies.commit(Copies::Queue::copies, self.thread, ++cta.now);
      if (waits) cta.copies.wait(Copies::Queue::copies, self, pending, cta.agents().copier(self.thread));
    });
  }
  const std::size_t policies = d.take(Modifier::L2_cache_hint) ? 1 : 0;
  d.drop({Modifier::L2_policy});
  if (!d.take_any({Modifier::ca, Modifier::cg}) || !d.take(Modifier::global) || d.take_space() != Space::shared)
    throw NotModelled{};
  d.expect_operands(3 + policies, 4 + policies);
  const auto bytes = static_cast<unsigned>(d.immediate(2));
  if (bytes != 4 && bytes != 8 && bytes != 16) d.malformed("copies 4, 8 or 16 bytes");
  AsyncCopy copy{d.address(0, Space::shared, bytes, AccessKind::copy),
                 d.address(1, Space::global, bytes, AccessKind::copy),
                 emit.constant(32, bytes),
                 {},
                 emit.temporary(8)};
  if (d.operand_count() == 4 + policies) {
    const bool is_predicate = d.operand(3).kind == ptx::Operand::Kind::reg && d.slot_of(d.operand(3)).width == 1;
    copy.source_bytes = is_predicate ? emit.select(d.source(3, kPredicate), emit.constant(32, 0), copy.source_bytes)
                                     : d.source(3, kWord);
  }
  for (unsigned i = 0; i < bytes / 4; ++i) copy.words.push_back(emit.temporary(32));
  emit.add(action::Compute{copy});
  if (std::ranges::any_of(d.kernel.code, uses_asynchronous_proxy))
    emit.assume("what cp.async writes needs no fence.proxy.async, which CUTLASS and Triton leave out there");
}

}  // namespace

Family asynchronous_family() {
  return {
      "Asynchronous copies and mbarriers",
      {{Opcode::cp, decode_async_copy}, {Opcode::mbarrier, decode_mbarrier}, {Opcode::tensormap, decode_tensor_map}},
      "The wide im2col modes; a store of padded 6-bit values; a scatter that names a row twice; the swizzles of 96 "
      "bytes and with a flip; interleaved "
      "maps; a step along the contiguous axis; swizzled rows "
      "shorter than the swizzle; coordinates from data; `.inc` and `.dec` reductions; relaxed waits."};
}

}  // namespace kerneq::exec
