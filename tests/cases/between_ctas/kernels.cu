// CTAs that meet in global memory, and launches that pass their results on.

// Every CTA clears the counter, perhaps after another has started to count.
__global__ void clear_and_count(int* count) {
  if (threadIdx.x == 0) *count = 0;
  __syncthreads();
  atomicAdd(count, 1);
}

// CTA 1 leaves the flag as it found it, but CTA 0 may look in between.
__global__ void raise_and_lower(volatile int* flag, int* seen) {
  if (blockIdx.x == 0) {
    *seen = *flag;
  } else {
    *flag = 1;
    *flag = 0;
  }
}

// Each group of 64 CTAs stores the same row.
__global__ void store_row_of_group(const float* x, float* out) {
  out[threadIdx.x] = x[blockIdx.x / 64 * blockDim.x + threadIdx.x];
}

__global__ void window_sum(const float* x, float* out, int window, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < window && k <= i; ++k) sum += x[i - k];
  out[i] = sum;
}

// Turns sums over `window` elements into sums over twice as many.
__global__ void double_window(const float* x, float* out, int window, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = i >= window ? x[i] + x[i - window] : x[i];
}

__global__ void relu(const float* x, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = fmaxf(x[i], 0);
}

__global__ void copy_positive(const float* x, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (x[i] > 0) out[i] = x[i];
}

__global__ void clear_negative(const float* x, float* out, bool zero_too) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (x[i] < 0 || (zero_too && x[i] == 0)) out[i] = 0;
}
