// CUTLASS's GEMMs for Blackwell: one warp loads tiles by TMA, one thread multiplies them into tensor memory, and four
// warps read the sums from there. d = 2 a b + 3 c, with a and d by rows and b by columns.
#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

template <class Class, class In, int kAlignment, class Block, class Cluster>
struct Build {
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, Block, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, float,
      Rows, 4, float, Rows, 4, cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, In, Rows, kAlignment, In, Columns, kAlignment, float, Block, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<int(sizeof(typename Epilogue::SharedStorage))>,
      cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>>;
};

// `ldb` is k, unless the caller is mistaken.
template <class Block, class Cluster>
void dense(const half_t* a, const half_t* b, const float* c, float* d, int m, int n, int k, int ldb) {
  using Gemm = typename Build<cutlass::arch::OpClassTensorOp, half_t, 8, Block, Cluster>::Gemm;
  const _1 one;
  Gemm().run({cutlass::gemm::GemmUniversalMode::kGemm,
              {m, n, k, 1},
              {a, {k, one, 0}, b, {ldb, one, 0}},
              {{2, 3}, c, {n, one, 0}, d, {n, one, 0}}});
}

template <class In, int kAlignment, class Block, class Cluster>
void scaled(const void* a, const void* b, const void* a_scales, const void* b_scales, const float* c, float* d, int m,
            int n, int k) {
  using Built = Build<cutlass::arch::OpClassBlockScaledTensorOp, In, kAlignment, Block, Cluster>;
  using Scales = typename Built::Mainloop::Sm1xxBlkScaledConfig;
  using Data = const typename In::DataType*;
  using Scale = const typename In::ScaleFactorType*;
  const _1 one;
  const auto size = make_shape(m, n, k, 1);
  typename Built::Gemm().run({cutlass::gemm::GemmUniversalMode::kGemm,
                              size,
                              {Data(a), {k, one, 0}, Data(b), {k, one, 0}, Scale(a_scales),
                               Scales::tile_atom_to_shape_SFA(size), Scale(b_scales), Scales::tile_atom_to_shape_SFB(size)},
                              {{2, 3}, c, {n, one, 0}, d, {n, one, 0}}});
}

using Alone = Shape<_1, _1, _1>;
using Pair = Shape<_2, _1, _1>;

void one_cta(const half_t* a, const half_t* b, const float* c, float* d, int m, int n, int k, int ldb) {
  dense<Shape<_128, _128, _64>, Alone>(a, b, c, d, m, n, k, ldb);
}

void two_ctas(const half_t* a, const half_t* b, const float* c, float* d, int m, int n, int k, int ldb) {
  dense<Shape<_256, _128, _64>, Pair>(a, b, c, d, m, n, k, ldb);
}

void mxfp8(const void* a, const void* b, const void* a_scales, const void* b_scales, const float* c, float* d, int m,
           int n, int k) {
  scaled<cutlass::mx_float8_t<float_e4m3_t>, 16, Shape<_256, _128, _128>, Pair>(a, b, a_scales, b_scales, c, d, m, n, k);
}

void nvfp4(const void* a, const void* b, const void* a_scales, const void* b_scales, const float* c, float* d, int m,
           int n, int k) {
  scaled<cutlass::nv_float4_t<float_e2m1_t>, 32, Shape<_128, _128, _256>, Alone>(a, b, a_scales, b_scales, c, d, m, n, k);
}
