// Places where rounding, or the sign of a zero, decides something discrete. One thread computes one cell.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define CELL(name, In, Out, ...) \
  __global__ void name(const In* in, Out* out) { const In x = in[threadIdx.x], y = in[threadIdx.x ^ 1]; out[threadIdx.x] = (__VA_ARGS__); }

CELL(nearest, float, float, rintf(x))
CELL(nearest_by_magic, float, float, __fadd_rn(__fadd_rn(x, 12582912.0f), -12582912.0f))
CELL(nearest_by_one_sided_magic, float, float, __fsub_rn(__fadd_rn(x, 8388608.0f), 8388608.0f))
CELL(to_integer, float, int, __float2int_rn(x))
CELL(to_integer_by_magic, float, int, __float_as_int(x + 12582912.0f) - 0x4b400000)
CELL(half_nearest, __half, __half, hrint(x))
CELL(half_nearest_by_magic, __half, __half, __hsub_rn(__hadd_rn(x, __float2half(1536.0f)), __float2half(1536.0f)))

CELL(same_integer, int, int, x)
CELL(integer_through_float, int, int, (int)(float)x)
CELL(integer_through_half, int, int, __half2int_rn(__int2half_rn(x)))
CELL(integer_through_bf16, int, int, (int)__bfloat162float(__float2bfloat16((float)x)))
CELL(flag_if_equal, int, float, x == y ? 1.5f : 0.0f)
CELL(flag_if_equal_as_floats, int, float, (float)x == (float)y ? 1.5f : 0.0f)
CELL(third, int, int, x / 3)
CELL(third_through_float, int, int, (int)((float)x * (1.0f / 3)))

CELL(greater, float, int, x > y)
CELL(greater_as_halves, float, int, __half2float(__float2half(x)) > __half2float(__float2half(y)))
CELL(bucket, float, int, (int)((x + y) + 1.0f))
CELL(bucket_regrouped, float, int, (int)(x + __fadd_rn(y, 1.0f)))
CELL(bucket_commuted, float, int, (int)(1.0f + __fadd_rn(y, x)))

CELL(bf16_nearest, float, float, __bfloat162float(__float2bfloat16_rn(x)))
CELL(bf16_by_mask, float, float, __uint_as_float(__float_as_uint(x) & 0xffff0000u))
CELL(same_float, float, float, x)
CELL(high_plus_low, float, float, __uint_as_float(__float_as_uint(x) & 0xffff0000u) + (x - __uint_as_float(__float_as_uint(x) & 0xffff0000u)))

CELL(sign_by_bit, float, int, signbit(x) != 0)
CELL(sign_by_test, float, int, x < 0)
CELL(sign_of_negation, float, float, copysignf(1.0f, -x))
CELL(sign_of_difference, float, float, copysignf(1.0f, __fsub_rn(0.0f, x)))
CELL(sign_of_product, float, float, copysignf(1.0f, __fmul_rn(x, 0.0f)))
CELL(one, float, float, 1.0f)
CELL(sign_copied, float, float, copysignf(x, y))
CELL(sign_copied_by_masks, float, float, __uint_as_float((__float_as_uint(x) & 0x7fffffffu) | (__float_as_uint(y) & 0x80000000u)))
CELL(bits, float, int, __float_as_int(x))
CELL(bits_plus_zero, float, int, __float_as_int(__fadd_rn(x, 0.0f)))

// Each counts values of [0, 1) in 100 bins.
__global__ void count(const float* in, int* out) { atomicAdd(&out[(int)(in[threadIdx.x] * 100.0f)], 1); }
__global__ void count_shifted(const float* in, int* out) { atomicAdd(&out[(int)((in[threadIdx.x] + 3.0f) * 100.0f) - 300], 1); }
__global__ void count_in_half(const float* in, int* out) {
  atomicAdd(&out[(int)(__half2float(__float2half(in[threadIdx.x])) * 100.0f)], 1);
}
__global__ void count_guarded(const float* in, int* out) {
  const float bin = (in[threadIdx.x] + 3.0f) * 100.0f - 300.0f;
  if (bin >= 0.0f && bin < 100.0f) atomicAdd(&out[(int)bin], 1);
}
__global__ void count_from_shared(const float* in, int* out) {
  __shared__ float shifted[2];
  shifted[threadIdx.x] = in[threadIdx.x] + 3.0f;
  __syncthreads();
  atomicAdd(&out[(int)(shifted[threadIdx.x ^ 1] * 100.0f) - 300], 1);
}

CELL(flag_if_no_difference, int, float, (float)x - (float)y == 0.0f ? 1.5f : 0.0f)
CELL(sixteenths, float, float, rintf(x * 16.0f) / 16.0f)
CELL(sixteenths_by_magic, float, float, __fsub_rn(__fadd_rn(x, 786432.0f), 786432.0f))
CELL(nearest_by_signed_magic, float, float, __fsub_rn(__fadd_rn(x, copysignf(8388608.0f, x)), copysignf(8388608.0f, x)))
CELL(tf32_by_bits, float, float, __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000u))

__global__ void tf32(const float* in, float* out) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(in[threadIdx.x]));
  out[threadIdx.x] = __uint_as_float(bits);
}

// No half is above -inf if both values overflow.
__global__ void at_argmax_of_halves(const float* in, float* out) {
  int best = -1;
  float top = -INFINITY;
  for (int j = 0; j < 2; ++j) {
    const float value = __half2float(__float2half(in[j]));
    if (value > top) top = value, best = j;
  }
  out[threadIdx.x] = in[best];
}

__global__ void write_if_finite(const float* in, float* out) {
  const float value = expf(in[threadIdx.x]);
  if (value < INFINITY) out[threadIdx.x] = value;
}

__device__ float as_half(float x) { return __half2float(__float2half(x)); }
CELL(from_lane_by_order, float, float, __shfl_sync(3, in[2 + threadIdx.x], x > y))
CELL(from_lane_by_order_of_halves, float, float, __shfl_sync(3, in[2 + threadIdx.x], as_half(x) > as_half(y)))
CELL(from_absent_lane_at_one, float, float, __shfl_sync(3, y, as_half(x) < 1 ? 0 : 9))
CELL(looked_up_by_sign, float, float, in[2 + (__float_as_uint(x - y) >> 31)])
CELL(looked_up_by_sign_of_halves, float, float, in[2 + (__float_as_uint(as_half(x) - as_half(y)) >> 31)])
CELL(looked_up_by_minus_zero_times, float, float, in[(int)(x * y * -0.0f + 5) - 5])

__global__ void races_at_two(const float* in, float* out) {
  out[threadIdx.x] = in[threadIdx.x];
  if (in[threadIdx.x] + 1 >= 2) out[threadIdx.x ^ 1] = 7;
}
__global__ void reads_unwritten_at_two(const float* in, float* out) {
  __shared__ volatile float unwritten[2];
  out[threadIdx.x] = in[threadIdx.x] + 1 < 2 ? in[threadIdx.x] : unwritten[threadIdx.x];
}

__device__ float with_slope(const float* in, float sum) { return sum * in[sum > 0 ? 3 : 4]; }
CELL(slope_of_left_sum, float, float, with_slope(in, x + y + in[2]))
CELL(slope_of_right_sum, float, float, with_slope(in, x + (y + in[2])))
