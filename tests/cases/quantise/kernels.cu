// Quantising and dequantising, as inference libraries write them. Faults are planted through arguments.
#include <cstdint>
#include <cuda_fp16.h>

constexpr unsigned kAll = 0xffffffffu;

// Per row: scale = absmax / 127, and q = clamp(rint(x / scale)).
__global__ void absmax_serial(const float* x, int8_t* q, float* scales, int n) {
    x += blockIdx.x * n;
    float top = 1e-6f;
    for (int j = 0; j < n; ++j) top = fmaxf(top, fabsf(x[j]));
    const float scale = top / 127.0f;
    scales[blockIdx.x] = scale;
    for (int j = 0; j < n; ++j) q[blockIdx.x * n + j] = (int8_t)fminf(fmaxf(rintf(x[j] / scale), -128.0f), 127.0f);
}

// A warp takes a row of 128. It multiplies by the inverse, and clamps integers or lets the conversion saturate.
template <int kWay>
__global__ void absmax_warp(const float4* x, char4* q, float* scales) {
    const float4 v = x[blockIdx.x * 32 + threadIdx.x];
    float top = fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
    for (int mask = 16; mask > 0; mask /= 2) top = fmaxf(top, __shfl_xor_sync(kAll, top, mask));
    top = fmaxf(top, 1e-6f);
    const float inverse = 127.0f / top;
    const auto one = [&](float value) -> signed char {
        if (kWay == 0) return max(-128, min(127, __float2int_rn(value * inverse)));
        if (kWay == 1) return max(-128, min(127, (int)(value * inverse)));
        unsigned bits;
        asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(bits) : "f"(value * inverse));
        return bits;
    };
    q[blockIdx.x * 32 + threadIdx.x] = make_char4(one(v.x), one(v.y), one(v.z), one(v.w));
    if (threadIdx.x == 0) scales[blockIdx.x] = top / 127.0f;
}

// q = clamp(rint(x / scale) + zero, 0, 255), in floats and in integers.
__global__ void affine_floats(const float* x, uint8_t* q, const float* scale, const int* zero) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    q[i] = (uint8_t)fminf(fmaxf(rintf(x[i] / scale[blockIdx.x]) + zero[blockIdx.x], 0.0f), 255.0f);
}

__global__ void affine_integers(const float* x, uint8_t* q, const float* scale, const int* zero, int most) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    q[i] = min(max(__float2int_rn(x[i] * (1.0f / scale[blockIdx.x])) + zero[blockIdx.x], 0), most);
}

// Packs values from -8 to 7, two to a byte or eight to a word.
__device__ int nibble_of(float x) { return max(-8, min(7, __float2int_rn(x))); }

__global__ void pack_bytes(const float* x, uint8_t* q) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    q[i] = (nibble_of(x[2 * i]) + 8) + 16 * (nibble_of(x[2 * i + 1]) + 8);
}

__global__ void pack_words(const float* x, uint32_t* q, unsigned flip) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t word = 0;
    for (int k = 0; k < 8; ++k) word |= (nibble_of(x[8 * i + k]) & 15) << (4 * k);
    q[i] = word ^ flip;
}

// A word holds eight weights, in the order 0, 2, 4, 6, 1, 3, 5, 7.
__device__ int weight_of(uint32_t word, int k) { return (word >> (4 * (k / 2) + 16 * (k % 2))) & 15; }

__global__ void int4_plain(const uint32_t* q, const half* scales, half* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = __float2half((weight_of(q[i / 8], i % 8) - 8) * __half2float(scales[i / 128]));
}

__device__ half2 as_halves(uint32_t bits) { return *reinterpret_cast<half2*>(&bits); }

// With 0x6400 above it, a nibble is the half 1024 + n, or 1024 + 16 n.
__device__ half2 under_exponent(uint32_t word, uint32_t mask) {
    uint32_t bits;
    asm("lop3.b32 %0, %1, %2, 0x64006400, 0xea;" : "=r"(bits) : "r"(word), "r"(mask));
    return as_halves(bits);
}

__device__ void unpack(uint32_t word, half2 (&pairs)[4], uint32_t high_bias) {
    for (int k = 0; k < 4; k += 2, word >>= 8) {
        pairs[k] = __hsub2(under_exponent(word, 0x000f000f), as_halves(0x64086408));
        pairs[k + 1] = __hfma2(under_exponent(word, 0x00f000f0), as_halves(0x2c002c00), as_halves(high_bias));
    }
}

__global__ void int4_magic(const uint32_t* q, const half* scales, half2* out, uint32_t high_bias) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    half2 pairs[4];
    unpack(q[i], pairs, high_bias);
    for (int k = 0; k < 4; ++k) out[4 * i + k] = __hmul2(pairs[k], __half2half2(scales[i / 16]));
}

__global__ void int8_plain(const int8_t* q, half* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = __int2half_rn(q[i]);
}

// A byte with its sign flipped, under 0x64, is the half 1152 + q.
__global__ void int8_magic(const uint32_t* q, half2* out, uint32_t flip) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const uint32_t word = q[i] ^ flip;
    out[2 * i] = __hsub2(as_halves(__byte_perm(word, 0x64646464, 0x5150)), as_halves(0x64806480));
    out[2 * i + 1] = __hsub2(as_halves(__byte_perm(word, 0x64646464, 0x5352)), as_halves(0x64806480));
}

// Signed nibbles, by a comparison and by shifts.
__global__ void nibbles_compared(const uint8_t* q, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, nibble = i % 2 ? q[i / 2] / 16 : q[i / 2] % 16;
    out[i] = nibble >= 8 ? nibble - 16 : nibble;
}

__global__ void nibbles_shifted(const int* q, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < 8; ++k) out[8 * i + k] = (q[i] << (28 - 4 * k)) >> 28;
}

// y = W x, where each group of 128 weights has a scale and a zero point.
__global__ void gemv_plain(const uint32_t* q, const half* scales, const uint8_t* zeros, const half* x, float* y, int n) {
    float sum = 0.0f;
    for (int k = 0; k < n; ++k) {
        const int at = blockIdx.x * n + k;
        sum += (weight_of(q[at / 8], k % 8) - zeros[at / 128]) * __half2float(scales[at / 128]) * __half2float(x[k]);
    }
    y[blockIdx.x] = sum;
}

__global__ void gemv_magic(const uint32_t* q, const half* scales, const uint8_t* zeros, const half2* x, float* y, int n,
                           int words_in_group) {
    float sum = 0.0f;
    for (int w = threadIdx.x; w < n / 8; w += 32) {
        const int group = blockIdx.x * (n / 128) + w / words_in_group;
        half2 pairs[4], dot = as_halves(0), inputs = as_halves(0);
        unpack(q[blockIdx.x * (n / 8) + w], pairs, 0xd480d480);
        for (int k = 0; k < 4; ++k) dot = __hfma2(pairs[k], x[4 * w + k], dot), inputs = __hadd2(inputs, x[4 * w + k]);
        const float2 a = __half22float2(dot), b = __half22float2(inputs);
        sum += __half2float(scales[group]) * (a.x + a.y + (8.0f - zeros[group]) * (b.x + b.y));
    }
    for (int mask = 16; mask > 0; mask /= 2) sum += __shfl_xor_sync(kAll, sum, mask);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

template __global__ void absmax_warp<0>(const float4*, char4*, float*);
template __global__ void absmax_warp<1>(const float4*, char4*, float*);
template __global__ void absmax_warp<2>(const float4*, char4*, float*);

// With no floor under the scale, a row of zeros needs a guard: on the result, the scale, the quotient or the inverse.
__global__ void guarded_serial(const float* x, int8_t* q, int n) {
    float top = fabsf(x[0]);
    for (int j = 1; j < n; ++j) top = fmaxf(top, fabsf(x[j]));
    const float scale = top / 127.0f;
    const auto clamped = [](float value) { return (int8_t)fminf(fmaxf(rintf(value), -128.0f), 127.0f); };
    for (int j = 0; j < n; ++j) {
        q[j] = scale == 0 ? 0 : clamped(x[j] / scale);
        q[n + j] = clamped(x[j] / (scale == 0 ? 1 : scale));
        q[2 * n + j] = clamped(scale > 0 ? x[j] / scale : 0);
    }
}

__global__ void guarded_inverse(const float* x, int8_t* q, int n, float at_most) {
    float top = 0;
    for (int j = threadIdx.x; j < n; j += 32) top = fmaxf(top, fabsf(x[j]));
    for (int mask = 16; mask > 0; mask /= 2) top = fmaxf(top, __shfl_xor_sync(kAll, top, mask));
    const float inverse = top <= at_most ? 0 : 127.0f / top;
    for (int j = threadIdx.x; j < n; j += 32) q[blockIdx.x * n + j] = __float2int_rn(x[j] * inverse);
}
