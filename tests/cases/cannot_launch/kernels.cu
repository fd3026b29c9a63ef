__global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }

template <int N>
__global__ void through_static(const float* x, float* y) {
  __shared__ float tile[N];
  const unsigned other = threadIdx.x ^ 1;
  tile[threadIdx.x * (N / 32)] = x[threadIdx.x];
  __syncthreads();
  y[other] = tile[other * (N / 32)];
}
template __global__ void through_static<8192>(const float*, float*);
template __global__ void through_static<16384>(const float*, float*);

// Keeps 96 values alive across a barrier.
__global__ void many_registers(const float* x, float* y) {
  float held[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) held[i] = static_cast<const volatile float*>(x)[threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 96; ++i) static_cast<volatile float*>(y)[threadIdx.x] = held[i];
}

__global__ void large_local(const float* x, float* y) {
  volatile float scratch[200000];
  scratch[threadIdx.x] = x[threadIdx.x];
  y[threadIdx.x] = scratch[threadIdx.x];
}

__global__ void copy_of_four_bytes(const float* x, float* y) {
  __shared__ float tile[32];
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(&tile[threadIdx.x]));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(to), "l"(x + threadIdx.x) : "memory");
  y[threadIdx.x] = tile[threadIdx.x];
}

__global__ void exponential(const float* x, float* y) { y[threadIdx.x] = expf(x[threadIdx.x]); }
