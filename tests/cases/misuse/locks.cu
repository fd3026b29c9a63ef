// Sums under spin locks that are used almost as they should be.
__device__ void lock(int* word) {
  while (atomicCAS(word, 0, 1) != 0) {}
  __threadfence();
}

__device__ void unlock(int* word) {
  __threadfence();
  atomicExch(word, 0);
}

__global__ void add_atomically(const float* x, float* y, int*, int n, int cells) {
  if (blockIdx.x < n) atomicAdd(y + blockIdx.x % cells, x[blockIdx.x]);
}

__global__ void add_under_lock(const float* x, float* y, int* locks, int n, int) {
  if (blockIdx.x < n) {
    lock(locks);
    y[0] += x[blockIdx.x];
  }
  unlock(locks);
}

__global__ void add_to_half_of_a_pair(const float* x, float2* y, int* locks, int, int) {
  lock(locks + blockIdx.x % 2);
  float2 pair = __ldcg(y);
  (blockIdx.x % 2 == 0 ? pair.x : pair.y) += x[blockIdx.x];
  __stcg(y, pair);
  unlock(locks + blockIdx.x % 2);
}
