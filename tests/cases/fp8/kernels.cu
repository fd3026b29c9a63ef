// Conversions to and from fp8, as cuda_fp8.h makes them.
#include <cuda_fp8.h>

template <class Fp8>
__global__ void quantise(const float* x, Fp8* y, float scale) {
  y[threadIdx.x] = Fp8(x[threadIdx.x] * scale);
}

// Four to a thread. `SWAP` exchanges two of them.
template <bool SWAP>
__global__ void quantise_four(const float4* x, __nv_fp8x4_e4m3* y, float scale) {
  const float4 v = x[threadIdx.x];
  y[threadIdx.x] =
      __nv_fp8x4_e4m3(make_float4(v.x * scale, (SWAP ? v.z : v.y) * scale, (SWAP ? v.y : v.z) * scale, v.w * scale));
}

__global__ void quantise_clamped(const float* x, __nv_fp8_e4m3* y, float scale, float limit) {
  y[threadIdx.x] = __nv_fp8_e4m3(fmaxf(-limit, fminf(x[threadIdx.x] * scale, limit)));
}

// The header converts a double with integer arithmetic, on every architecture.
__global__ void quantise_in_software(const float* x, __nv_fp8_e4m3* y, float scale) {
  y[threadIdx.x] = __nv_fp8_e4m3(static_cast<double>(x[threadIdx.x] * scale));
}

template <class Fp8>
__global__ void dequantise(const Fp8* x, float* y, float scale) {
  y[threadIdx.x] = static_cast<float>(x[threadIdx.x]) * scale;
}

template <class Fp8x2>
__global__ void dequantise_pairs(const Fp8x2* x, float2* y, float scale) {
  const float2 v = __half22float2(static_cast<__half2>(x[threadIdx.x]));
  y[threadIdx.x] = make_float2(scale * v.x, scale * v.y);
}

// An e5m2 is the upper half of an f16.
__global__ void dequantise_by_shift(const unsigned char* x, float* y, float scale) {
  y[threadIdx.x] = __half2float(__ushort_as_half(x[threadIdx.x] << 8)) * scale;
}

using E4 = __nv_fp8_e4m3;
using E5 = __nv_fp8_e5m2;
template __global__ void quantise<E4>(const float*, E4*, float);
template __global__ void quantise_four<false>(const float4*, __nv_fp8x4_e4m3*, float);
template __global__ void quantise_four<true>(const float4*, __nv_fp8x4_e4m3*, float);
template __global__ void dequantise<E4>(const E4*, float*, float);
template __global__ void dequantise<E5>(const E5*, float*, float);
template __global__ void dequantise_pairs<__nv_fp8x2_e4m3>(const __nv_fp8x2_e4m3*, float2*, float);
template __global__ void dequantise_pairs<__nv_fp8x2_e5m2>(const __nv_fp8x2_e5m2*, float2*, float);
