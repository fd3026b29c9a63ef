// Sparse and block-scaled products, and the moves of 8-, 6- and 4-bit matrices, with every operand laid out by CuTe.
//
// Each element has a cell of a[16][128] or b[8][128] to itself, and a line has four bytes for its scales.
#include <cuda_fp4.h>

#include <cute/tensor.hpp>
// These need the one above.
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/copy_traits_sm90_im2col.hpp>
#include <cute/atom/mma_traits_sm120_sparse.hpp>
#include <cute/atom/mma_traits_sm90_gmma_sparse.hpp>

using namespace cute;
using Bytes = const uint8_t*;

template <class T>
__device__ float value(uint32_t bits) {
  if constexpr (is_same_v<T, float_e2m1_t>) return __half2float(__nv_cvt_fp4_to_halfraw(bits & 15, __NV_E2M1));
  if constexpr (is_same_v<T, float_e2m3_t>) return __half2float(__nv_cvt_fp6_to_halfraw(bits & 63, __NV_E2M3));
  if constexpr (is_same_v<T, float_e3m2_t>) return __half2float(__nv_cvt_fp6_to_halfraw(bits & 63, __NV_E3M2));
  if constexpr (is_same_v<T, float_ue8m0_t>) return __bfloat162float(__nv_cvt_e8m0_to_bf16raw(bits));
  if constexpr (is_same_v<T, half_t>) return __half2float(__ushort_as_half(bits));
  if constexpr (is_same_v<T, tfloat32_t>) return __uint_as_float(bits);
  return __half2float(__nv_cvt_fp8_to_halfraw(bits, __NV_E4M3));
}

// The nibble of metadata for a chunk of a row.
template <class T>
__device__ int pattern(int row, int chunk) {
  const int mixed = (row * 37 + chunk * 11 + row * chunk) % 13;
  return is_same_v<T, tfloat32_t> ? (mixed % 2 ? 14 : 4) : 0xedc984 >> mixed % 6 * 4 & 15;
}

// Elements take `kBits` of a register. `kChunk` is 0 for a dense product, and `kScales` for one with no scales.
template <class Traits, class A, class B, int kBits, int kChunk = 0, class Scale = void, int kScales = 0>
struct Multiplication {
  static constexpr int kDepth = size<2>(typename Traits::Shape_MNK{});
  static constexpr int kSpread = kChunk ? 2 : 1;
  static constexpr int kInRegister = 32 / kBits;

  template <class Element>
  __device__ static void naive(const Element* a, const Element* b, Bytes sa, Bytes sb, float* c) {
    for (int cell = threadIdx.x; cell < 128; cell += 32) {
      const int row = cell / 8, column = cell % 8;
      float sum = 0;
      for (int i = 0; i < kDepth / kSpread; ++i) {
        int k = i;
        if constexpr (kChunk != 0) {
          const int chunk = 2 * i / kChunk, within = i % (kChunk / 2);
          const int place = pattern<A>(row, chunk) >> 4 * within / kChunk * 2 & 3;
          k = chunk * kChunk + place * kChunk / 4 + (kChunk == 8 ? i % 2 : 0);
        }
        float product = value<A>(a[128 * row + i]) * value<B>(b[128 * column + k]);
        if constexpr (kScales != 0) {
          const int block = k * kScales / kDepth;
          product *= value<Scale>(sa[4 * row + block]) * value<Scale>(sb[4 * column + block]);
        }
        sum += product;
      }
      c[cell] = sum;
    }
  }

  template <class T>
  __device__ static uint32_t contained(uint32_t bits) {
    if (is_same_v<T, float_e2m1_t>) return (bits & 15) << (kBits == 8 ? 2 : 0);
    return sizeof_bits_v<T> == 6 ? bits & 63 : bits;
  }

  // `fma(d, a, b, metadata, scales of A, scales of B)` is the instruction.
  template <class Element, class Fma>
  __device__ static void by_instruction(const Element* a, const Element* b, Bytes sa, Bytes sb, float* c, Fma fma) {
    const int lane = threadIdx.x;
    constexpr int kRows = size<0>(typename Traits::Shape_MNK{});
    uint32_t x[4] = {}, y[4] = {}, metadata = 0, scales_a = 0, scales_b = 0;
    for (int v = 0; v < 16 * kDepth / kSpread / 32; ++v) {
      const int at = typename Traits::ALayout{}(lane, v * kSpread);
      x[v / kInRegister] |= contained<A>(a[at % kRows * 128 + at / kRows / kSpread]) << v % kInRegister * kBits;
    }
    for (int v = 0; v < 8 * kDepth / 32; ++v) {
      const int at = typename Traits::BLayout{}(lane, v);
      y[v / kInRegister] |= contained<B>(b[at % 8 * 128 + at / 8]) << v % kInRegister * kBits;
    }
    if constexpr (kChunk != 0) {
      for (int nibble = 0; nibble < 8; ++nibble) {
        const int at = typename Traits::ELayout{}(lane, nibble * kChunk);
        metadata |= pattern<A>(at % kRows, at / kRows / kChunk) << 4 * nibble;
      }
    }
    if constexpr (kScales != 0) {
      for (int block = 0; block < kScales; ++block) {
        scales_a |= sa[typename Traits::SFALayout{}(lane, 0) * 4 + block] << 8 * block;
        scales_b |= sb[typename Traits::SFBLayout{}(lane, 0) * 4 + block] << 8 * block;
      }
    }
    float d[4];
    fma(d, x, y, metadata, scales_a, scales_b);
    for (int v = 0; v < 4; ++v) {
      const int at = SM80_16x8_Row{}(lane, v);
      c[at % 16 * 8 + at / 16] = d[v];
    }
  }
};

#define RUN(P, ...)                                   \
  return is_naive ? P::naive(a, b, sa, sb, c)         \
                  : P::by_instruction(a, b, sa, sb, c, \
                                      [](float* d, uint32_t* x, uint32_t* y, uint32_t e, uint32_t s, uint32_t t) { __VA_ARGS__; })
#define D_AND_A d[0], d[1], d[2], d[3], x[0], x[1], x[2], x[3]
#define DENSE D_AND_A, y[0], y[1], 0, 0, 0, 0
#define SPARSE_OPERANDS D_AND_A, y[0], y[1], y[2], y[3], 0, 0, 0, 0, e

// Each CTA makes another product, and has a C of its own.
extern "C" __global__ void narrow_products(Bytes a, Bytes b, Bytes sa, Bytes sb, float* c, int is_naive) {
  using F4 = float_e2m1_t;
  using E8 = float_ue8m0_t;
  using E4 = float_ue4m3_t;
  using namespace SM120::BLOCKSCALED;
  c += 128 * blockIdx.x;
  if (blockIdx.x == 0) {
    using Op = SM120_16x8x32_TN<F4, float_e3m2_t, float>;
    using P = Multiplication<MMA_Traits<Op>, F4, float_e3m2_t, 8>;
    RUN(P, Op::fma(DENSE));
  } else if (blockIdx.x == 1) {
    using Op = SM120_16x8x32_TN_VS<float_e2m3_t, float_e4m3_t, float, E8, 32>;
    using P = Multiplication<MMA_Traits<Op>, float_e2m3_t, float_e4m3_t, 8, 0, E8, 1>;
    RUN(P, Op::fma(DENSE, s, t));
  } else if (blockIdx.x == 2) {
    using Op = SM120_16x8x64_TN_VS<F4, F4, float, E8, 32>;
    using P = Multiplication<MMA_Traits<Op>, F4, F4, 4, 0, E8, 2>;
    RUN(P, Op::fma(DENSE, s, t));
  } else if (blockIdx.x == 3) {
    using Op = SM120_16x8x64_TN_VS<F4, F4, float, E4, 16>;
    using P = Multiplication<MMA_Traits<Op>, F4, F4, 4, 0, E4, 4>;
    RUN(P, Op::fma(DENSE, s, t));
  } else if (blockIdx.x == 4) {
    using Op = SM120::SPARSE::SM120_SPARSE_16x8x64_TN<float_e4m3_t, F4, float>;
    using P = Multiplication<MMA_Traits<Op>, float_e4m3_t, F4, 8, 4>;
    RUN(P, Op::fma(SPARSE_OPERANDS));
  } else {
    using Op = SPARSE::SM120_SPARSE_16x8x128_TN_VS<F4, F4, float, E4, 32>;
    using P = Multiplication<MMA_Traits<Op>, F4, F4, 4, 8, E4, 4>;
    RUN(P, Op::fma(SPARSE_OPERANDS, s, t));
  }
}

// CuTe has no sparse mma.sync of 16 or 32 bits. A warp holds A and its metadata as the first warp of a wgmma does.
template <int kDepth, class A, class E>
struct WideTraits {
  using Shape_MNK = Shape<_64, _8, Int<kDepth>>;
  using ALayout = A;
  using ELayout = E;
  using BLayout = Layout<Shape<Shape<_4, _8>, Shape<Int<kDepth / 16>, _4>>, Stride<Stride<Int<kDepth / 2>, _1>, Stride<_8, Int<2 * kDepth>>>>;
};

#define SPARSE_MMA(shape_and_types)                                                                    \
  asm("mma.sp.sync.aligned." shape_and_types                                                           \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%13, %13, %13, %13}, %12, 1;"         \
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])                                                 \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]), "r"(y[2]), "r"(y[3]), "r"(e), "f"(0.0f))

extern "C" __global__ void sparse_halves(const uint16_t* a, const uint16_t* b, float* c, int is_naive) {
  const Bytes sa = nullptr, sb = nullptr;
  using P = Multiplication<WideTraits<32, GMMA::ALayout_64x32, GMMA::ELayout_64x32>, half_t, half_t, 16, 4>;
  RUN(P, SPARSE_MMA("m16n8k32.row.col.f32.f16.f16.f32"));
}

extern "C" __global__ void sparse_tf32(const uint32_t* a, const uint32_t* b, float* c, int is_naive) {
  const Bytes sa = nullptr, sb = nullptr;
  using P = Multiplication<WideTraits<16, GMMA::ALayout_64x16, GMMA::ELayout_64x16>, tfloat32_t, tfloat32_t, 32, 2>;
  RUN(P, SPARSE_MMA("m16n8k16.row.col.f32.tf32.tf32.f32"));
}

// Byte i of a lane's registers, by the copy's traits: the lane that gives its row, and its place in that row.
template <class Rows, class Registers>
__device__ int place_in_rows(int i) {
  const int bit = Registers{}(threadIdx.x, 8 * i);
  int lane = 0;
  while (Rows{}(lane, 0) != bit / 128 * 128) ++lane;
  return 16 * lane + bit % 128 / 8;
}

template <class Op, int kBits>
__device__ void load(Bytes rows, uint8_t* out, bool is_naive) {
  using Traits = Copy_Traits<Op>;
  uint32_t r[4];
  Op::copy(reinterpret_cast<const uint128_t*>(rows)[threadIdx.x], r[0], r[1], r[2], r[3]);
  for (int i = 0; i < 16; ++i) {
    const int place = place_in_rows<typename Traits::SrcLayout, typename Traits::DstLayout>(i);
    const int bit = place / 16 * 128 + place % 16 * kBits;
    const int pair = rows[bit / 8] | (kBits == 6 ? rows[bit / 8 + 1] << 8 : 0);
    out[16 * threadIdx.x + i] = is_naive ? pair >> bit % 8 & (1 << kBits) - 1 : r[i / 4] >> i % 4 * 8;
  }
}

// Each CTA makes another move of x[32][16].
extern "C" __global__ void moves(Bytes x, uint8_t* out, int is_naive) {
  __shared__ alignas(16) uint8_t rows[512];
  const uint4 own = reinterpret_cast<const uint4*>(x)[threadIdx.x];
  out += 512 * blockIdx.x;
  if (blockIdx.x == 3) {
    using Traits = Copy_Traits<SM100_U8x16_STSM_T>;
    for (int i = 0; is_naive && i < 16; ++i)
      rows[place_in_rows<Traits::DstLayout, Traits::SrcLayout>(i)] = x[16 * threadIdx.x + i];
    if (!is_naive) SM100_U8x16_STSM_T::copy(own.x, own.y, own.z, own.w, reinterpret_cast<uint128_t*>(rows)[threadIdx.x]);
    __syncthreads();
    for (int i = threadIdx.x; i < 512; i += 32) out[i] = rows[i];
    return;
  }
  reinterpret_cast<uint4*>(rows)[threadIdx.x] = own;
  __syncthreads();
  if (blockIdx.x == 0) load<SM100_U8x16_LDSM_T, 8>(rows, out, is_naive);
  if (blockIdx.x == 1) load<SM100_SU4_DU8x16_x4_LDSM_N, 4>(rows, out, is_naive);
  if (blockIdx.x == 2) load<SM100_SU6_DU8x16_x4_LDSM_N, 6>(rows, out, is_naive);
}

// Host code has CuTe make the maps of x[8][32], with a swizzle of 32-byte atoms, and of the patches of x[2][5][6][32]
// for a filter of 3 x 3 that moves by 2, with a border of 1.
template <class Copy, class Layout, class Tile>
__device__ void through_shared(const Copy& tma, Layout layout, Tile tile, float* out) {
  __shared__ alignas(1024) float held[cosize_v<Layout>];
  __shared__ uint64_t full;
  Tensor target = make_tensor(make_smem_ptr(held), layout);
  if (threadIdx.x == 0) {
    initialize_barrier(full, 1);
    set_barrier_transaction_bytes(full, sizeof held);
    const auto whole = tma.get_slice(0);
    copy(tma.with(full), whole.partition_S(tile), whole.partition_D(target));
  }
  __syncthreads();
  wait_barrier(full, 0);
  for (int row = 0; row < 8; ++row) out[32 * row + threadIdx.x] = target(row, threadIdx.x);
}

using Atoms = decltype(composition(Swizzle<2, 5, 2>{}, smem_ptr_flag_bits<32>{}, Layout<Shape<_8, _32>, Stride<_32, _1>>{}));

template <class Copy>
__global__ void copy_atoms(const __grid_constant__ Copy tma, float* out) {
  through_shared(tma, Atoms{}, tma.get_tma_tensor(Shape<_8, _32>{}), out);
}

void swizzled_atoms(const float* x, float* out) {
  const auto tensor = make_tensor(make_gmem_ptr(x), make_shape(8, 32), make_stride(32, _1{}));
  copy_atoms<<<1, 32>>>(make_tma_copy(SM90_TMA_LOAD{}, tensor, Atoms{}), out);
}

extern "C" __global__ void plain_copy(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x]; }

template <class Copy>
__global__ void copy_patches(const __grid_constant__ Copy tma, float* out) {
  const auto tiles = local_tile(tma.get_tma_tensor(Shape<_1>{}), Shape<_8, Shape<_32>>{}, make_coord(blockIdx.x, _));
  through_shared(tma, Atoms{}, tiles(_, _, blockIdx.y), out + 256 * (blockIdx.y * gridDim.x + blockIdx.x));
}

void patches(const float* x, float* out) {
  const auto tensor = make_tensor(make_gmem_ptr(x), make_shape(make_shape(6, 5, 2), 32), make_stride(make_stride(32, 192, 960), _1{}));
  const auto both = [](int number) { return make_tuple(number, number); };
  const auto tma = make_im2col_tma_copy(SM90_TMA_LOAD_IM2COL{}, tensor, Atoms{}, Shape<_8, _32>{}, _1{}, both(-1), both(-1),
                                        both(1), both(1), both(2), both(0), both(1));
  copy_patches<<<dim3(3, 9), 32>>>(tma, out);
}

extern "C" __global__ void patches_naive(const float* x, float* out) {
  const int position = 8 * blockIdx.x + threadIdx.y, image = position / 9;
  const int h = position / 3 % 3 * 2 - 1 + blockIdx.y / 3, w = position % 3 * 2 - 1 + blockIdx.y % 3;
  const bool is_inside = image < 2 && h >= 0 && h < 5 && w >= 0 && w < 6;
  out[(24 * blockIdx.y + position) * 32 + threadIdx.x] = is_inside ? x[((image * 5 + h) * 6 + w) * 32 + threadIdx.x] : 0;
}
