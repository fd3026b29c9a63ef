// Tensors with strides, and arguments that alias.

__global__ void add(const float* x, const float* b, float* y, int columns, int x_row, int x_column, int b_row, int y_row) {
  const int row = blockIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < columns) y[row * y_row + column] = x[row * x_row + column * x_column] + b[row * b_row + column];
}

// Reads whole vectors, padding included, and writes only `columns` of a row; with `sloppy`, all of them.
__global__ void add_vectors(const float* x, const float* b, float* y, int rows, int columns, int pitch, bool sloppy) {
  const int row = blockIdx.y;
  const int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (first >= columns) return;
  float v[4];
  if (row < rows - 1) {
    *reinterpret_cast<float4*>(v) = *reinterpret_cast<const float4*>(x + row * pitch + first);
  } else {
    for (int i = 0; i < 4; ++i) v[i] = first + i < columns ? x[row * pitch + first + i] : 0;
  }
  for (int i = 0; i < 4; ++i) {
    if (first + i < columns) y[row * pitch + first + i] = v[i] + b[first + i];
    if (first + i >= columns && sloppy && row < rows - 1) y[row * pitch + first + i] = 0;
  }
}

// Takes no notice of strides.
__global__ void copy(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}

__global__ void square(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x]; }

__global__ void multiply(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y) {
  y[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
}

__global__ void shift(const float* x, float* y, bool waits) {
  const float value = x[threadIdx.x];
  if (waits) __syncthreads();
  y[threadIdx.x] = value;
}

// Doubles x into `doubled`, and reverses that into y. `again` is `doubled` under another name.
template <bool CACHED>
__global__ void reverse(const float* x, float* doubled, const float* again, float* y) {
  doubled[threadIdx.x] = 2 * x[threadIdx.x];
  __syncthreads();
  const float* from = again + blockDim.x - 1 - threadIdx.x;
  y[threadIdx.x] = CACHED ? __ldg(from) : *from;
}

template __global__ void reverse<false>(const float*, float*, const float*, float*);
template __global__ void reverse<true>(const float*, float*, const float*, float*);
