// PTX ISA, "clusterlaunchcontrol": a running cluster cancels one that has not started, and does its work.
//
// Which tries succeed is the GPU's affair, and one outcome is run. Of each `ClusterShape::batch` neighbours, the first
// cancels the others in order, and then fails. So a kernel meets success and failure, and goes round its loop.
#include "exec/instructions/clusters.h"

namespace kerneq::exec {
namespace {

using term::Op;

constexpr unsigned kResponseBytes = 16;
/// A response is opaque. Its first word is this, plus the distance to the cancelled cluster, or 0 for a failure.
constexpr std::uint64_t kFailedResponse = 0x6c63'0000;

void decode_try_cancel(Decoder& d) {
  d.require(Modifier::async, Modifier::complete_bytes, bit_type(128));
  const auto space = d.take_space();
  const bool goes_to_all = d.take(Modifier::multicast_all);
  d.expect_operands(2);
  Address response = d.address(0, space, kResponseBytes, AccessKind::bulk_copy);
  Address mbarrier = d.address(1, space, 8, AccessKind::wait);
  response.allowed = mbarrier.allowed = {Space::shared};
  response.spans_cluster = mbarrier.spans_cluster = false;
  d.emit.assume(
      "the kernel does the same whichever clusters clusterlaunchcontrol.try_cancel cancels; each cluster that ran was "
      "made to cancel the next two");
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    const bool succeeds = cta.cancelled < cta.cluster.to_cancel(cta.id[cta.cluster.batch_axis].bits);
    const std::array<Value, 4> words{Value{kFailedResponse + (succeeds ? ++cta.cancelled : 0)}};
    constexpr std::array<std::int64_t, 4> kOffsets{0, 4, 8, 12};
    const Pointee place = pointee_of(cta, strand, response);
    const Pointee signal = pointee_of(cta, strand, mbarrier);
    for (unsigned rank = 0; rank < cta.cluster.size; ++rank) {
      if (!goes_to_all && rank != cta.rank_of(strand)) continue;
      const Mbarriers::Key key = mbarrier_at(cta, strand, in_rank(cta, signal, rank));
      AsyncAccess{cta, strand, cta.mbarriers.copier(strand, key), cta.states[strand].clock, AccessKind::bulk_copy}
          .store(in_rank(cta, place, rank), kOffsets, 4, words, {});
      cta.mbarriers.complete_bytes(strand, key, kResponseBytes);
    }
  });
}

void decode_query_cancel(Decoder& d) {
  using enum Modifier;
  Emitter& emit = d.emit;
  const Modifier query = d.require_any({is_canceled, first_ctaid, first_ctaid_x, first_ctaid_y, first_ctaid_z});
  d.require(query == is_canceled ? kPredicate : bit_type(32), bit_type(128));
  const unsigned count = d.take_vector_size();
  d.expect_operands(2);
  const ClusterShape& unit = d.cluster();
  const Slot distance = emit.word(Op::word_subtract, d.source(d.elements(1, 2)[0], bit_type(32)), kFailedResponse);
  forbid(emit, emit.complement(emit.word(Op::less_unsigned, distance, unit.batch)),
         "a query of what is no response of clusterlaunchcontrol.try_cancel");
  const Slot has_failed = emit.word(Op::word_equal, distance, 0);
  if (query == is_canceled) return d.result(emit.complement(has_failed));

  const unsigned first = query == first_ctaid ? 0 : static_cast<unsigned>(query) - static_cast<unsigned>(first_ctaid_x);
  for (unsigned i = 0; i < count; ++i) {
    const unsigned axis = first + i;
    Slot id = emit.constant(32, 0);
    if (axis < unit.extents.size()) {
      id = cluster_id(d, axis);
      if (axis == unit.batch_axis) id = emit.word(Op::word_add, id, distance);
      id = emit.word(Op::word_multiply, id, unit.extents[axis]);
    }
    d.result(d.elements(0, count)[i], emit.undefined_if(has_failed, id, "the id of a cluster that was not cancelled"));
  }
}

}  // namespace

void decode_launch_control(Decoder& d) {
  if (d.take(Modifier::try_cancel)) return decode_try_cancel(d);
  d.require(Modifier::query_cancel);
  decode_query_cancel(d);
}

}  // namespace kerneq::exec
