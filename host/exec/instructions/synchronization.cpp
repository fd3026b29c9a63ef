// PTX ISA, "bar", "barrier", "bar.warp.sync", "membar" and "fence".
#include "exec/cta/cta.h"
#include "exec/instructions/clusters.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

void decode_reducing_barrier(Decoder& d, bool is_aligned) {
  const Modifier reduction = d.require_any({Modifier::popc, Modifier::and_, Modifier::or_});
  const Op op = reduction == Modifier::popc ? Op::word_add : reduction == Modifier::and_ ? Op::word_and : Op::word_or;
  const unsigned width = d.take_type().width;
  if ((width == 1) == (op == Op::word_add)) throw NotModelled{};
  d.expect_operands(3, 4);
  const Slot vote = d.emit.resize(d.source(d.operand_count() - 1, kPredicate), width);
  const Slot outcome = d.emit.temporary(width);
  const auto reduce = [op, vote, outcome](Cta& cta, Strands strands) {
    const View votes = cta.registers[vote];
    Value total = votes[strands.front()];
    for (const Strand strand : strands.subspan(1))
      total = cta.values.word_operation(op, total, votes[strand], vote.width);
    cta.registers.fill(outcome, strands, [&](Strand /*strand*/) { return total; });
  };
  d.emit.add(action::Barrier{d.source(1, kWord),
                             d.operand_count() == 4 ? std::optional(d.source(2, kWord)) : std::nullopt, true, reduce,
                             is_aligned});
  d.result(outcome);
}

void decode_barrier(Decoder& d) {
  if (d.take(Modifier::cluster)) return decode_cluster_barrier(d);
  const bool is_aligned = d.take_team();
  if (d.take(Modifier::warp) && d.take(Modifier::sync)) {
    d.expect_operands(1);
    return d.emit.add(action::Collective{d.source(0, kWord), "bar.warp.sync", true});
  }
  d.take(Modifier::cta);
  d.take(Modifier::aligned);
  const auto kind = d.take_any({Modifier::sync, Modifier::arrive, Modifier::red});
  if (kind == Modifier::red) return decode_reducing_barrier(d, is_aligned);
  d.expect_operands(kind == Modifier::arrive ? 2 : 1, 2);
  d.emit.add(action::Barrier{d.source(0, kWord),
                             d.operand_count() == 2 ? std::optional(d.source(1, kWord)) : std::nullopt,
                             kind != Modifier::arrive,
                             {},
                             is_aligned});
}

/// A fence orders accesses only through an atomic that is read, and what such an atomic gives is marked.
void decode_fence(Decoder& d) {
  if (d.take(Modifier::proxy)) return decode_proxy_fence(d);
  emit_fence_in_cluster(d);
  d.take(Modifier::mbarrier_init);
  d.take_any({Modifier::sc, Modifier::acq_rel, Modifier::acquire, Modifier::release});
  d.take_any({Modifier::cta, Modifier::cluster, Modifier::gl, Modifier::gpu, Modifier::sys});
}

}  // namespace

Family synchronization_family() {
  return {"Barriers and fences",
          {{Opcode::bar, decode_barrier},
           {Opcode::barrier, decode_barrier},
           {Opcode::membar, decode_fence},
           {Opcode::fence, decode_fence}}};
}

}  // namespace kerneq::exec
