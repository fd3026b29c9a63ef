// Rotary position embedding, in the layout where element i of a head is paired with element i + D/2.
// x and out are [T, D]; cos and sin are [T, D/2]. One CTA rotates one token.

__global__ void rope_naive(const float* x, const float* cos, const float* sin, float* out, int D) {
  const int half = D / 2, row = blockIdx.x * D, i = threadIdx.x;
  const float c = cos[blockIdx.x * half + i], s = sin[blockIdx.x * half + i];
  out[row + i] = x[row + i] * c - x[row + i + half] * s;
  out[row + i + half] = x[row + i + half] * c + x[row + i] * s;
}

// One thread for each element, with its partner's value from a shuffle. A head must be at most a warp, and a power
// of 2.
template <bool kPairNeighbours>
__global__ void rope_shuffle(const float* x, const float* cos, const float* sin, float* out, int D) {
  const int half = D / 2, i = threadIdx.x, angle = blockIdx.x * half + i % half;
  const float mine = x[blockIdx.x * D + i];
  // Pairing neighbours is right for the interleaved layout, and a common slip in this one.
  const float partner = __shfl_xor_sync(0xffffffffu >> (32 - D), mine, kPairNeighbours ? 1 : half);
  out[blockIdx.x * D + i] = mine * cos[angle] + (i < half ? -partner : partner) * sin[angle];
}

template __global__ void rope_shuffle<false>(const float*, const float*, const float*, float*, int);
template __global__ void rope_shuffle<true>(const float*, const float*, const float*, float*, int);
