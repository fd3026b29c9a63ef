// What other instructions need in a cluster. See cta/cluster.h for how one is run.
#pragma once

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {

/// What each thread's own shared addresses have from `kRankShift` up.
[[nodiscard]] Slot own_rank_bits(Decoder& d, unsigned width);
/// For an address in the shared memory of the cluster.
[[nodiscard]] Slot is_in_own_cta(Decoder& d, Slot address);
/// Gives up unless the two are in one CTA, or with a `group` of 2, in one pair of CTAs.
void require_one_cta(Cta& cta, Strand strand, AllocationId written, AllocationId mbarrier, unsigned group = 1);

/// For any fence but one between proxies. It takes no modifier.
void emit_fence_in_cluster(Decoder& d);
/// `st.async` and `red.async`, after their `.async`.
void decode_async_store(Decoder& d);
/// After its `.cluster`.
void decode_cluster_barrier(Decoder& d);
void decode_launch_control(Decoder& d);

}  // namespace kerneq::exec
