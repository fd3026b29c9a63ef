// One warpgroup multiplies A[64][64] by B[64][64] with CuTe, which lays out the tiles and makes their descriptors.
#include <cute/tensor.hpp>

using namespace cute;

extern "C" __global__ void naive(const half_t* a, const half_t* b, float* c) {
  float sum = 0;
  for (int k = 0; k < 64; ++k) sum += float(a[64 * blockIdx.x + k]) * float(b[64 * threadIdx.x + k]);
  c[64 * (64 * blockIdx.y + blockIdx.x) + threadIdx.x] = sum;
}

template <class Atom, GMMA::Major kMajor>
__device__ void multiply(const half_t* a, const half_t* b, float* c, half_t* tiles) {
  const auto layout = tile_to_shape(Atom{}, Shape<_64, _64>{});
  Tensor left = make_tensor(make_smem_ptr(tiles), layout);
  Tensor right = make_tensor(make_smem_ptr(tiles + 64 * 64), layout);
  for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x) left(i / 64, i % 64) = a[i], right(i / 64, i % 64) = b[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();

  const auto mma = make_tiled_mma(SM90_64x64x16_F32F16F16_SS<kMajor, kMajor>{});
  const auto own = mma.get_slice(threadIdx.x);
  Tensor out = own.partition_C(make_tensor(make_gmem_ptr(c), Layout<Shape<_64, _64>, Stride<_64, _1>>{}));
  Tensor sums = own.make_fragment_C(out);
  clear(sums);
  warpgroup_arrive();
  gemm(mma, own.make_fragment_A(own.partition_A(left)), own.make_fragment_B(own.partition_B(right)), sums);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  for (int i = 0; i < size(sums); ++i) warpgroup_fence_operand(sums(i)), out(i) = sums(i);
}

// Each CTA uses another layout, and has a C of its own.
extern "C" __global__ void every_layout(const half_t* a, const half_t* b, float* c) {
  __shared__ alignas(1024) half_t tiles[2 * 64 * 64];
  using namespace GMMA;
  c += 64 * 64 * blockIdx.x;
  switch (blockIdx.x) {
    case 0: return multiply<Layout_K_INTER_Atom<half_t>, Major::K>(a, b, c, tiles);
    case 1: return multiply<Layout_K_SW32_Atom<half_t>, Major::K>(a, b, c, tiles);
    case 2: return multiply<Layout_K_SW64_Atom<half_t>, Major::K>(a, b, c, tiles);
    case 3: return multiply<Layout_K_SW128_Atom<half_t>, Major::K>(a, b, c, tiles);
    case 4: return multiply<Layout_MN_INTER_Atom<half_t>, Major::MN>(a, b, c, tiles);
    case 5: return multiply<Layout_MN_SW32_Atom<half_t>, Major::MN>(a, b, c, tiles);
    case 6: return multiply<Layout_MN_SW64_Atom<half_t>, Major::MN>(a, b, c, tiles);
    default: return multiply<Layout_MN_SW128_Atom<half_t>, Major::MN>(a, b, c, tiles);
  }
}
