// Tables that are far too large for each value of an index to be listed.

__global__ void add_by_cell(float* table, const float* x, const int* ids, int width, int skipped) {
  const int token = blockIdx.x, d = blockIdx.y * blockDim.x + threadIdx.x;
  if (ids[token] != skipped) atomicAdd(&table[ids[token] * width + d], x[token * width + d]);
}

__global__ void add_by_row(float* table, const float* x, const int* ids, int width) {
  float* row = table + size_t(ids[blockIdx.x]) * width;
  for (int d = threadIdx.x; d < width; d += blockDim.x) atomicAdd(row + d, x[blockIdx.x * width + d]);
}

__global__ void doubled(float* y, const float* x) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  y[i] = 2 * x[i];
}

__global__ void lower_label(float* y, const int* labels, int classes) {
  const size_t i = size_t(blockIdx.x) * classes + labels[blockIdx.x];
  y[i] = y[i] - 1;
}

// The row is written first, and one thread then corrects its label.
__global__ void doubled_less_label(float* y, const float* x, const int* labels, int classes, bool waits) {
  const size_t row = size_t(blockIdx.x) * classes;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) y[row + i] = x[row + i] + x[row + i];
  if (waits) __syncthreads();
  if (threadIdx.x == 0) y[row + labels[blockIdx.x]] -= 1;
}

// Overwrites a row, and reads its label's cell either before or after that.
__global__ void refill(float* y, float* picked, const float* x, const int* labels, int classes, bool reads_first) {
  const size_t row = size_t(blockIdx.x) * classes;
  if (reads_first && threadIdx.x == 0) picked[blockIdx.x] = y[row + labels[blockIdx.x]];
  __syncthreads();
  for (int i = threadIdx.x; i < classes; i += blockDim.x) y[row + i] = x[row + i];
  __syncthreads();
  if (!reads_first && threadIdx.x == 0) picked[blockIdx.x] = y[row + labels[blockIdx.x]];
}

__global__ void distances(float* y, const float* x) { y[threadIdx.x] = sqrtf(fabsf(x[threadIdx.x] - 777) - 0.25f); }

// Raises one cell to a positive value. Any other value is left out, or is masked with -inf.
__global__ void raise_cell(float* y, const float* value, const int* index, bool masks) {
  const float old = y[*index], v = *value;
  y[*index] = masks ? fmaxf(old, v > 0 ? v : -INFINITY) : v > 0 ? fmaxf(old, v) : old;
}
