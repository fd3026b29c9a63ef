__device__ float total;
__global__ void add_up(const float* x) { atomicAdd(&total, x[threadIdx.x]); }
__global__ void fetch_total(float* out) { out[0] = total; }
__global__ void sum_of_four(const float* x, float* out) { out[0] = x[0] + x[1] + x[2] + x[3]; }

__global__ void grid_barrier(const float* x, float* stage, unsigned* count, float* out) {
  const int b = blockIdx.x;
  if (threadIdx.x == 0) {
    stage[b] = x[b];
    __threadfence();
    atomicAdd(count, 1);
    while (atomicAdd(count, 0) < gridDim.x) {}
    __threadfence();
  }
  __syncthreads();
  if (threadIdx.x == 0) out[b] = stage[gridDim.x - 1 - b];
}

__global__ void fetch_and_clear(float* out) {
  out[0] = total;
  total = 0;
}

enum Reset { kNever, kByTheLast, kByWrapping };
__device__ struct {
  unsigned done;
  float parts[4];
} state;

__global__ void last_adds(const float* x, float* out, Reset reset) {
  state.parts[blockIdx.x] = x[blockIdx.x];
  __threadfence();
  if (atomicInc(&state.done, reset == kByWrapping ? 3 : 4) != 3) return;
  __threadfence();
  out[0] = state.parts[0] + state.parts[1] + state.parts[2] + state.parts[3];
  if (reset == kByTheLast) state.done = 0;
}

__device__ int lock;

__global__ void clear(float* out) { out[0] = 0; }
__global__ void locked_add(const float* x, float* out) {
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence();
  out[0] += x[blockIdx.x];
  __threadfence();
  atomicExch(&lock, 0);
}

// Each CTA takes over from its neighbour on one side.
__global__ void relay(const float* x, unsigned* ready, float* out, int step) {
  if (threadIdx.x != 0) return;
  const unsigned from = blockIdx.x + step;
  float before = 0;
  if (from < gridDim.x) {
    while (atomicAdd(ready + from, 0) == 0) {}
    __threadfence();
    before = out[from];
  }
  out[blockIdx.x] = before + x[blockIdx.x];
  __threadfence();
  atomicExch(ready + blockIdx.x, 1);
}
