// Kernels whose CTAs hand work to each other, and some whose warps count on running together.
#include <cuda_bf16.h>

#include <cuda/atomic>

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T>
__global__ void serial_sum(const T* x, T* out, int n) {
  for (int i = 0; i < n; ++i) *out += x[i];
}
template __global__ void serial_sum<float>(const float*, float*, int);
template __global__ void serial_sum<__nv_bfloat16>(const __nv_bfloat16*, __nv_bfloat16*, int);

__global__ void serial_max(const float* x, float* out, int n) {
  for (int i = 0; i < n; ++i) *out = fmaxf(*out, x[i]);
}

// Compare-and-swap loops.

template <class Change>
__device__ float swap_until_kept(float* cell, Change change) {
  int old = __float_as_int(*cell);
  int assumed;
  do {
    assumed = old;
    old = atomicCAS(reinterpret_cast<int*>(cell), assumed, __float_as_int(change(__int_as_float(assumed))));
  } while (assumed != old);
  return __int_as_float(old);
}

__global__ void cas_add(const float* x, float* out) {
  swap_until_kept(out, [&](float old) { return old + x[own_index()]; });
}
__global__ void cas_max(const float* x, float* out) {
  swap_until_kept(out, [&](float old) { return fmaxf(old, x[own_index()]); });
}
__global__ void cas_horner(const float* x, float* out) {
  swap_until_kept(out, [&](float old) { return 2 * old + x[own_index()]; });
}
__global__ void cas_prefix(const float* x, float* total, float* out) {
  out[own_index()] = swap_until_kept(total, [&](float old) { return old + x[own_index()]; });
}
__global__ void cas_once(const float* x, float* out) {
  const float old = *out;
  atomicCAS(reinterpret_cast<int*>(out), __float_as_int(old), __float_as_int(old + x[own_index()]));
}
__global__ void bf16_add(const __nv_bfloat16* x, __nv_bfloat16* out) { atomicAdd(out, x[own_index()]); }

// Locks. `fences` has bit 0 for the one after the taking, and bit 1 for the one before the giving back.

__device__ void take(int* lock, int fences = 3) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  if (fences & 1) __threadfence();
}
__device__ void give(int* lock, int fences = 3) {
  if (fences & 2) __threadfence();
  atomicExch(lock, 0);
}

__global__ void locked_add(const float* x, float* out, int* locks, int count, int fences) {
  take(locks + blockIdx.x % count, fences);
  *out += x[own_index()];
  give(locks + blockIdx.x % count, fences);
}
__global__ void locked_add_in_loop(const float* x, float* out, int* lock) {
  for (bool done = false; !done;) {
    if (atomicExch(lock, 1) == 0) {
      __threadfence();
      *out += x[own_index()];
      give(lock);
      done = true;
    }
  }
}
__global__ void locked_store(const float* x, float* out, int* lock) {
  take(lock);
  *out = x[own_index()];
  give(lock);
}
__global__ void locked_for_ever(const float* x, float* out, int* lock) {
  take(lock);
  *out += x[own_index()];
}
__global__ void locked_rows(const float* x, float* out, int* lock, int waits) {
  if (threadIdx.x == 0) take(lock);
  __syncthreads();
  out[threadIdx.x] += x[own_index()];
  if (waits) __syncthreads();
  if (threadIdx.x == 0) give(lock);
}
__global__ void add_rows(const float* x, float* out, int rows) {
  for (int row = 0; row < rows; ++row) out[threadIdx.x] += x[row * blockDim.x + threadIdx.x];
}

// Flags.

__global__ void rows_in_turn(const float* x, float* out, int* turn, int releases) {
  if (threadIdx.x == 0) {
    for (unsigned pause = 8; Flag(*turn).load(cuda::memory_order_acquire) != blockIdx.x; pause *= 2) __nanosleep(pause);
  }
  __syncthreads();
  out[threadIdx.x] += x[own_index()];
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (releases) {
    Flag(*turn).store(blockIdx.x + 1, cuda::memory_order_release);
  } else {
    Flag(*turn).store(blockIdx.x + 1, cuda::memory_order_relaxed);
  }
}

// Every CTA publishes its part, and waits for `wanted` of them before it reads them all.
__global__ void all_meet(const float* x, float* parts, int* arrived, float* out, int wanted) {
  parts[blockIdx.x] = x[blockIdx.x];
  __threadfence();
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < wanted) {
  }
  __threadfence();
  out[blockIdx.x] += parts[gridDim.x - 1 - blockIdx.x];
}
__global__ void add_reversed(const float* x, float* out) { out[blockIdx.x] += x[gridDim.x - 1 - blockIdx.x]; }

__global__ void count_polls(int* flag, float* out) {
  if (blockIdx.x == 0) Flag(*flag).store(1);
  float polls = 0;
  while (Flag(*flag).load() == 0) ++polls;
  out[blockIdx.x] = polls;
}

// Counters. Each row of the grid has its own.

enum Twist { kNone, kEarly, kOwnPart, kCtaFence, kNoAcquire, kWraps, kResets };

__global__ void last_adds(const float* x, float* parts, unsigned* done, float* out, int twist) {
  __shared__ bool is_last;
  parts += blockIdx.y * gridDim.x;
  done += blockIdx.y;
  if (threadIdx.x == 1) parts[blockIdx.x] = x[blockIdx.y * gridDim.x + blockIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
    twist == kCtaFence ? __threadfence_block() : __threadfence();
    const unsigned ticket = twist == kWraps ? atomicInc(done, gridDim.x - 1) : atomicAdd(done, 1);
    is_last = ticket == gridDim.x - (twist == kEarly ? 2 : 1);
    if (twist != kNoAcquire) __threadfence();
  }
  __syncthreads();
  if (!is_last || threadIdx.x != 1) return;
  float sum = twist == kOwnPart ? parts[blockIdx.x] : parts[0];
  for (int i = 1; i < gridDim.x; ++i) sum += parts[i];
  out[blockIdx.y] += sum;
  if (twist == kResets) *done = 0;
}
__global__ void sum_rows(const float* x, float* out, int n) {
  for (int i = 0; i < n; ++i) out[blockIdx.x] += x[blockIdx.x * n + i];
}

__global__ void last_scales(const float* x, float* total, unsigned* done, float* out) {
  atomicAdd(total, x[blockIdx.x]);
  __threadfence();
  if (atomicAdd(done, 1) != gridDim.x - 1) return;
  __threadfence();
  *out += *total;
}

// Warps.

__global__ void warp_sum(const float* x, float* out, int first_step) {
  __shared__ volatile float part[128];
  part[threadIdx.x] = x[threadIdx.x];
  for (int step = first_step; step > 0; step /= 2) {
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
  }
  if (threadIdx.x == 0) *out += part[0];
}
