// CuTe lays out tensor memory and shared memory, and makes the descriptors. Each CTA, or pair, uses another layout.
#include <cutlass/arch/barrier.h>

#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cute/tensor.hpp>

using namespace cute;

template <int kRows, int kColumns, class T>
__device__ auto by_rows(T* start) {
  return make_tensor(make_gmem_ptr(start), Layout<Shape<Int<kRows>, Int<kColumns>>, Stride<Int<kColumns>, _1>>{});
}

__shared__ alignas(1024) char tiles[48 * 1024];
__shared__ uint64_t done;
__shared__ uint32_t address;

template <class Allocator, class Work>
__device__ void with_tensor_memory(Work work) {
  if (threadIdx.x == 0) initialize_barrier(done);
  if (threadIdx.x < 32) Allocator().allocate(128, &address);
  cluster_sync();
  work();
  cluster_sync();
  if (threadIdx.x < 32) Allocator().free(address, 128);
}

template <class Load, class Held, class Out>
__device__ void read(Held held, Out out) {
  const auto load = make_tmem_copy(Load{}, held);
  Tensor own = load.get_slice(threadIdx.x).partition_D(out);
  Tensor registers = make_tensor<typename Held::value_type>(shape(own));
  copy(load, load.get_slice(threadIdx.x).partition_S(held), registers);
  cutlass::arch::fence_view_async_tmem_load();
  for (int i = 0; i < size(own); ++i) own(i) = registers(i);
}

// Loads and stores. x and y are 128 by 32.
template <class Store, class Load, class T>
__device__ void pass_through(const T* x, T* y) {
  Tensor held = make_tensor(make_tmem_ptr<T>(address), Layout<Shape<_128, _32>, Stride<TMEM::DP<T>, Int<4 / sizeof(T)>>>{});
  const auto store = make_tmem_copy(Store{}, held);
  Tensor own = store.get_slice(threadIdx.x).partition_S(by_rows<128, 32>(x));
  Tensor registers = make_tensor<T>(shape(own));
  for (int i = 0; i < size(own); ++i) registers(i) = own(i);
  copy(store, registers, store.get_slice(threadIdx.x).partition_D(held));
  cutlass::arch::fence_view_async_tmem_store();
  read<Load>(held, by_rows<128, 32>(y + 128 * 32 * blockIdx.x));
}

#define BOTH_WAYS(first, shape, packing, in, out)                                                                    \
  if (blockIdx.x == first) pass_through<SM100_TMEM_STORE_##shape##packing, SM100_TMEM_LOAD_32dp32b4x##packing>(in, out); \
  if (blockIdx.x == first + 1) pass_through<SM100_TMEM_STORE_32dp32b4x##packing, SM100_TMEM_LOAD_##shape##packing>(in, out)
#define EVERY_SHAPE(packing, in, out)                                                \
  BOTH_WAYS(0, 16dp256b2x, packing, in, out); BOTH_WAYS(2, 16dp128b2x, packing, in, out); \
  BOTH_WAYS(4, 16dp64b4x, packing, in, out); BOTH_WAYS(6, 16dp32b4x, packing, in, out)

// Copies. Row r of y is what ValID's r-th row of lanes holds, which is row r % kRows of x.
template <class Copy, int kRows, int kWords>
__device__ void copy_in(const float* x, float* y) {
  Tensor source = make_tensor(make_smem_ptr(reinterpret_cast<float*>(tiles)),
                              tile_to_shape(UMMA::Layout_K_INTER_Atom<float>{}, Shape<Int<kRows>, _8>{}));
  for (int i = 0; i < 8 && threadIdx.x < kRows; ++i) source(threadIdx.x, i) = x[32 * threadIdx.x + i];
  cutlass::arch::fence_view_async_shared();
  __syncthreads();
  if (threadIdx.x == 0) Copy::copy(UMMA::make_umma_desc<UMMA::Major::K>(source), address);
  if (threadIdx.x < 32) cutlass::arch::umma_arrive(&done);
  wait_barrier(done, 0);
  float* lanes = reinterpret_cast<float*>(tiles) + 4096;
  Tensor held = make_tensor(make_tmem_ptr<float>(address), Layout<Shape<_128, Int<kWords>>, Stride<TMEM::DP<float>, _1>>{});
  read<SM100_TMEM_LOAD_32dp32b1x>(held, by_rows<128, kWords>(lanes));
  __syncthreads();
  using Places = typename Copy_Traits<Copy>::ValID;
  constexpr int kStrided = size<0>(Places{});
  for (int i = 0; i < kWords; ++i) {
    const int bit = Places{}(threadIdx.x % kStrided + kStrided * 32 * (i + kWords * (threadIdx.x / kStrided)));
    y[(128 * blockIdx.x + threadIdx.x) * 8 + i] = lanes[bit / TMEM::DP_b{} * kWords + bit % TMEM::DP_b{} / 32];
  }
}

extern "C" __global__ void every_move(const float* x, const half_t* h, float* y, half_t* g, float* copies) {
  with_tensor_memory<TMEM::Allocator1Sm>([=] {
    EVERY_SHAPE(, x, y);
    EVERY_SHAPE(_16b, h, g);
    if (blockIdx.x == 0) copy_in<SM100_UTCCP_128dp256bit_1cta, 128, 8>(x, copies);
    if (blockIdx.x == 1) copy_in<SM100_UTCCP_128dp128bit_1cta, 128, 4>(x, copies);
    if (blockIdx.x == 2) copy_in<SM100_UTCCP_2x64dp128bitlw0213_1cta, 64, 4>(x, copies);
    if (blockIdx.x == 3) copy_in<SM100_UTCCP_2x64dp128bitlw0123_1cta, 64, 4>(x, copies);
    if (blockIdx.x == 4) copy_in<SM100_UTCCP_4x32dp128bit_1cta, 32, 4>(x, copies);
  });
}

extern "C" __global__ void naive_moves(const float* x, const half_t* h, float* y, half_t* g, float* copies) {
  const int row = threadIdx.x, first = 128 * blockIdx.x + row, rows = blockIdx.x < 2 ? 128 : blockIdx.x < 4 ? 64 : 32;
  for (int i = 0; i < 32; ++i) y[32 * first + i] = x[32 * row + i], g[32 * first + i] = h[32 * row + i];
  for (int i = 0; i < (blockIdx.x == 0 ? 8 : blockIdx.x < 5 ? 4 : 0); ++i) copies[8 * first + i] = x[row % rows * 32 + i];
}

// Products of A[128][64] and B[64][64]. A factor that is not a descriptor is A in tensor memory.
template <class Op, class Atom, class Load = SM100_TMEM_LOAD_32dp32b4x, class T>
__device__ void multiply(const T* a, const T* b, float* c) {
  auto mma = make_tiled_mma(Op{});
  constexpr bool kIsPair = size(typename decltype(mma)::AtomThrID{}) == 2;
  const auto own = mma.get_slice(kIsPair ? blockIdx.x % 2 : 0);
  const auto staged = [](auto from, int offset) {
    const auto size_of_tile = make_shape(product_each(shape<0>(from)), size<1>(from), size<2>(from));
    Tensor tile = make_tensor(make_smem_ptr(reinterpret_cast<T*>(tiles + offset)), UMMA::tile_to_mma_shape(Atom{}, size_of_tile));
    for (int i = threadIdx.x; i < size(tile); i += 128) tile(i) = from(i);
    return tile;
  };
  Tensor rows = own.partition_A(by_rows<128, 64>(a));
  Tensor left = own.make_fragment_A(staged(rows, 0));
  Tensor right = own.make_fragment_B(staged(own.partition_B(by_rows<64, 64>(b)), 32 * 1024));
  Tensor out = own.partition_C(by_rows<128, 64>(c + 128 * 64 * blockIdx.y));
  Tensor sums = own.make_fragment_C(out);
  sums.data() = address;
  if constexpr (is_tmem<typename decltype(left)::engine_type>::value) {
    left.data() = address + 64;
    const auto store = make_tmem_copy(SM100_TMEM_STORE_32dp32b4x{}, left);
    Tensor part = store.get_slice(threadIdx.x).partition_S(rows);
    Tensor registers = make_tensor<T>(shape(part));
    for (int i = 0; i < size(part); ++i) registers(i) = part(i);
    copy(store, registers, store.get_slice(threadIdx.x).partition_D(left));
    cutlass::arch::fence_view_async_tmem_store();
  }
  cutlass::arch::fence_view_async_shared();
  cluster_sync();
  if (threadIdx.x < 32 && block_rank_in_cluster() == 0) {
    mma.accumulate_ = UMMA::ScaleOut::Zero;
    for (int k = 0; k < size<2>(right); ++k, mma.accumulate_ = UMMA::ScaleOut::One) gemm(mma, left(_, _, k), right(_, _, k), sums);
    if constexpr (kIsPair) cutlass::arch::umma_arrive_multicast_2x1SM(&done, 3);
    if constexpr (!kIsPair) cutlass::arch::umma_arrive(&done);
  }
  wait_barrier(done, 0);
  read<Load>(sums, out);
}

constexpr auto kK = UMMA::Major::K, kMN = UMMA::Major::MN;
template <int kM, UMMA::Major kMajor, class Sum = float>
using Halves = SM100_MMA_F16BF16_SS<half_t, half_t, Sum, kM, 64, kMajor, kMajor>;

extern "C" __global__ void every_product(const half_t* a, const half_t* b, float* c) {
  using namespace UMMA;
  with_tensor_memory<TMEM::Allocator1Sm>([=] {
    switch (blockIdx.y) {
      case 0: return multiply<Halves<128, kK>, Layout_K_INTER_Atom<half_t>>(a, b, c);
      case 1: return multiply<Halves<64, kK>, Layout_K_SW32_Atom<half_t>>(a, b, c);
      case 2: return multiply<Halves<128, kK, half_t>, Layout_K_SW64_Atom<half_t>, SM100_TMEM_LOAD_32dp32b4x_16b>(a, b, c);
      case 3: return multiply<Halves<128, kK>, Layout_K_SW128_Atom<half_t>>(a, b, c);
      case 4: return multiply<Halves<128, kMN>, Layout_MN_INTER_Atom<half_t>>(a, b, c);
      case 5: return multiply<Halves<128, kMN>, Layout_MN_SW32_Atom<half_t>>(a, b, c);
      case 6: return multiply<Halves<64, kMN>, Layout_MN_SW64_Atom<half_t>>(a, b, c);
      case 7: return multiply<Halves<128, kMN>, Layout_MN_SW128_Atom<half_t>>(a, b, c);
      default: return multiply<SM100_MMA_F16BF16_TS<half_t, half_t, float, 128, 64, kK, kK>, Layout_K_SW128_Atom<half_t>>(a, b, c);
    }
  });
}

// Each CTA has 64 rows, with the second half of each in its upper lanes.
extern "C" __global__ void __cluster_dims__(2) paired_product(const half_t* a, const half_t* b, float* c) {
  with_tensor_memory<TMEM::Allocator2Sm>([=] {
    multiply<SM100_MMA_F16BF16_2x1SM_SS<half_t, half_t, float, 128, 64, kK, kK>, UMMA::Layout_K_SW128_Atom<half_t>>(a, b, c);
  });
}

extern "C" __global__ void transposed_tf32(const tfloat32_t* a, const tfloat32_t* b, float* c) {
  with_tensor_memory<TMEM::Allocator1Sm>([=] {
    multiply<SM100_MMA_TF32_SS<tfloat32_t, tfloat32_t, float, 128, 64, kMN, kMN>, UMMA::Layout_MN_SW128_32B_Atom<tfloat32_t>>(a, b, c);
  });
}

template <class T>
__global__ void naive(const T* a, const T* b, float* c) {
  float sum = 0;
  for (int k = 0; k < 64; ++k) sum += float(a[64 * blockIdx.x + k]) * float(b[64 * threadIdx.x + k]);
  c[64 * (128 * blockIdx.y + blockIdx.x) + threadIdx.x] = sum;
}
template __global__ void naive(const __half*, const __half*, float*);
template __global__ void naive(const float*, const float*, float*);
