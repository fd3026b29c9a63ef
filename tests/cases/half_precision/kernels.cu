// The toolkit's 16-bit intrinsics, against the same work in f32.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void exp_float(const half* x, half* out) { out[threadIdx.x] = expf(x[threadIdx.x]); }
__global__ void exp_half(const half* x, half* out) { out[threadIdx.x] = hexp(x[threadIdx.x]); }

__global__ void divide_float(const half* x, const half* y, half* out) {
  out[threadIdx.x] = __half2float(x[threadIdx.x]) / __half2float(y[threadIdx.x]);
}
__global__ void divide_half(const half* x, const half* y, half* out) {
  out[threadIdx.x] = x[threadIdx.x] / y[threadIdx.x];
}

__global__ void scale_float(const nv_bfloat16* x, nv_bfloat16* out, float scale) {
  out[threadIdx.x] = __bfloat162float(x[threadIdx.x]) * scale;
}
__global__ void scale_pairs(const nv_bfloat162* x, nv_bfloat162* out, float scale) {
  out[threadIdx.x] = __hmul2(x[threadIdx.x], __float2bfloat162_rn(scale));
}

__global__ void narrow_by_conversion(const float* x, nv_bfloat16* out) { out[threadIdx.x] = x[threadIdx.x]; }
__global__ void narrow_by_bits(const float* x, unsigned short* out) {
  const unsigned bits = __float_as_uint(x[threadIdx.x]);
  out[threadIdx.x] = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

__global__ void sum_columns(const half* x, half* out) { atomicAdd(out + threadIdx.x % 2, x[threadIdx.x]); }
__global__ void sum_column_pairs(const half2* x, half2* out) { atomicAdd(out, x[threadIdx.x]); }
