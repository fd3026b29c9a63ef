// CUTLASS's persistent, warp-specialised GEMM: a producer warp loads swizzled tiles by TMA, two warpgroups multiply them
// with wgmma, and the epilogue loads C and stores D by TMA too.
#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include "gemm.cuh"

#if PINGPONG  // the warpgroups take whole tiles in turn
using Block = cute::Shape<cute::_64, cute::_64, cute::_32>;
using Schedule = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized;
#elif CLUSTERS
using Block = cute::Shape<cute::_128, cute::_128, cute::_64>;
using Schedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
#else
using Block = cute::Shape<cute::_128, cute::_64, cute::_64>;
using Schedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
#endif

using Half = cutlass::half_t;
#if CLUSTERS  // two CTAs each load half of B's tile, for both of them
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
#else
using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
#endif
using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Block, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
    float, float, float, Rows, 4, float, Rows, 4, EpilogueSchedule>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Half, Rows, 8, Half, Columns, 8, float, Block, Cluster,
    cutlass::gemm::collective::StageCount<3>, Schedule>::CollectiveOp;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>>;

// `ldb` and `k_given` are k, unless the caller is mistaken. The tiles are shared out among at most `ctas` CTAs.
void gemm(const Half* a, const Half* b, const float* c, float* d, int m, int n, int k, int ldb, int k_given, int ctas) {
  const cute::_1 one;
  Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                            {m, n, k_given},
                            {a, {k, one, 0}, b, {ldb, one, 0}},
                            {{2, 3}, c, {n, one, 0}, d, {n, one, 0}}};
  arguments.hw_info.sm_count = ctas;
  Gemm().run(arguments);
}

void naive(const Half* a, const Half* b, const float* c, float* d, int m, int n, int k) { run_loop(a, b, c, d, m, n, k); }
