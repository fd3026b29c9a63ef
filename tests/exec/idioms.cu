// Compare-and-swap loops, packed atomics, counters among floats, merges by a select, and activemask.
#include <cuda_bf16.h>

using Half = __nv_bfloat16;
using Pair = __nv_bfloat162;

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned bits_of(Pair pair) { return *reinterpret_cast<unsigned*>(&pair); }
__device__ Pair pair_of(unsigned bits) { return *reinterpret_cast<Pair*>(&bits); }

// Element i of x goes to element i % width of out.
template <class T>
__device__ void add_serially(const T* x, T* out, int n, int width) {
  for (int i = 0; i < n; ++i) out[i % width] += x[i];
}
__global__ void add_halves(const Half* x, Half* out, int n, int width) { add_serially(x, out, n, width); }
__global__ void add_floats(const float* x, float* out, int n, int width) { add_serially(x, out, n, width); }
__global__ void serial_max(const float* x, float* out, int n) {
  for (int i = 0; i < n; ++i) *out = fmaxf(*out, x[i]);
}

__global__ void add_pairs(const Pair* x, Pair* out) { atomicAdd(out + threadIdx.x, x[own_index()]); }
__global__ void add_beside_zero(const Half* x, Half* out, int flips) {
  const Half value = x[own_index()];
  const Half zero = __ushort_as_bfloat16(0);
  const auto address = reinterpret_cast<size_t>(out + threadIdx.x);
  const bool is_high = ((address & 2) != 0) != flips;
  atomicAdd(reinterpret_cast<Pair*>(address & ~size_t{3}), is_high ? Pair(zero, value) : Pair(value, zero));
}

// With `reads_other`, the addend goes to what the other half held.
__global__ void swap_half(const Half* x, Half* out, int reads_other) {
  const auto address = reinterpret_cast<size_t>(out + threadIdx.x);
  auto* word = reinterpret_cast<unsigned*>(address & ~size_t{3});
  const unsigned shift = address & 2 ? 16 : 0;
  unsigned old = *word;
  unsigned guess;
  do {
    guess = old;
    const Half held = __ushort_as_bfloat16(guess >> (reads_other ? 16 - shift : shift));
    const unsigned sum = __bfloat16_as_ushort(Half(float(held) + float(x[own_index()])));
    old = atomicCAS(word, guess, shift ? (guess & 0xffff) | sum << 16 : (guess & 0xffff0000) | sum);
  } while (old != guess);
}

// Both first attempts are made before either is retried.
__global__ void swap_two(const Pair* x, Pair* out, int retries_other) {
  const Pair a = x[2 * blockIdx.x];
  const Pair b = x[2 * blockIdx.x + 1];
  auto* words = reinterpret_cast<unsigned*>(out);
  unsigned guess_a = __ldcg(words);
  unsigned guess_b = __ldcg(words + 1);
  unsigned old_a = atomicCAS(words, guess_a, bits_of(a + pair_of(guess_a)));
  unsigned old_b = atomicCAS(words + 1, guess_b, bits_of((retries_other ? a : b) + pair_of(guess_b)));
  while (old_a != guess_a) guess_a = old_a, old_a = atomicCAS(words, guess_a, bits_of(pair_of(guess_a) + a));
  while (old_b != guess_b) guess_b = old_b, old_b = atomicCAS(words + 1, guess_b, bits_of(pair_of(guess_b) + b));
}

__global__ void swap_from_zero(const float* x, float* out, float scale) {
  const float value = x[own_index()];
  int old = atomicCAS(reinterpret_cast<int*>(out), 0, __float_as_int(scale * value));
  for (int guess = 0; old != guess;) {
    guess = old;
    old = atomicCAS(reinterpret_cast<int*>(out), guess, __float_as_int(__int_as_float(guess) + value));
  }
}

__global__ void swap_reloading(const float* x, float* out, int from) {
  int guess;
  do {
    guess = reinterpret_cast<volatile int*>(out)[from];
  } while (atomicCAS(reinterpret_cast<int*>(out), guess, __float_as_int(__int_as_float(guess) + x[own_index()])) !=
           guess);
}

__global__ void swap_if_greater(const float* x, float* out, int from) {
  const float value = x[own_index()];
  int old = __float_as_int(out[from]);
  while (value > __int_as_float(old)) {
    const int guess = old;
    old = atomicCAS(reinterpret_cast<int*>(out), guess, __float_as_int(value));
    if (old == guess) break;
  }
}

// The workspace has the sums, and then the counter.
__global__ void last_copies(const float* x, float* out, float* workspace, int fences) {
  __shared__ unsigned ticket;
  atomicAdd(workspace + threadIdx.x, x[own_index()]);
  if (fences) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) ticket = atomicInc(reinterpret_cast<unsigned*>(workspace + blockDim.x), gridDim.x);
  __syncthreads();
  if (ticket != gridDim.x - 1) return;
  if (fences) __threadfence();
  out[threadIdx.x] += workspace[threadIdx.x];
}
__global__ void clear(float* workspace) { workspace[threadIdx.x] = 0; }

__global__ void softmax(const float* x, float* out, int n) {
  float top = -INFINITY;
  float mass = 0;
  for (int i = 0; i < n; ++i) top = fmaxf(top, x[i]);
  for (int i = 0; i < n; ++i) mass += expf(x[i] - top);
  out[threadIdx.x] = expf(x[threadIdx.x] - top) / mass;
}

struct Mass {
  float top;
  float sum;
};
__device__ Mass merged(Mass a, Mass b, int scales_greater) {
  const Mass high = a.top > b.top ? a : b;
  const Mass low = a.top > b.top ? b : a;
  const float decay = expf(low.top - high.top);
  return {high.top, scales_greater ? low.sum + high.sum * decay : high.sum + low.sum * decay};
}
__global__ void softmax_merging(const float* x, float* out, int n, int fault) {
  Mass own{-INFINITY, 0};
  for (int i = threadIdx.x; i < n; i += 32) own = merged(own, {x[i], 1}, 0);
  for (int d = 16; d > 0; d /= 2)
    own = merged(own, {__shfl_xor_sync(~0U, own.top, d), __shfl_xor_sync(~0U, own.sum, d)}, fault);
  out[threadIdx.x] = expf(x[threadIdx.x] - own.top) / own.sum;
}

__global__ void count(const float* x, int* out, int n) {
  for (int i = 0; i < n; ++i) *out += x[i] > 0;
}
// Twist 1 adds 1 for each group, and twist 2 leaves it all to lane 0.
__global__ void count_by_groups(const float* x, int* out, int twist) {
  const bool counts = x[threadIdx.x] > 0;
  if (twist == 2) {
    const int total = __popc(__ballot_sync(__activemask(), counts));
    if (threadIdx.x == 0) atomicAdd(out, total);
  } else if (counts) {
    const unsigned group = __activemask();
    if (threadIdx.x == __ffs(group) - 1) atomicAdd(out, twist == 1 ? 1 : __popc(group));
  }
}
