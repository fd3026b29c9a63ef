// Three versions of a sum over each row, with the usual test and timing loop around them.
//
//     row_sums VERSION
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kRows = 4096;
constexpr int kWidth = 1000;
constexpr int kThreads = 128;

__global__ void one_thread(float* sums, const float* x) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < kWidth; ++i) sum += x[row * kWidth + i];
  sums[row] = sum;
}

template <bool kWaits>
__global__ void one_block(float* sums, const float* x) {
  __shared__ float partial[kThreads];
  float sum = 0;
  for (int i = threadIdx.x; i < kWidth; i += kThreads) sum += x[blockIdx.x * kWidth + i];
  partial[threadIdx.x] = sum;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (kWaits || half < kThreads / 2) __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

void row_sums(int version, float* sums, const float* x) {
  if (version == 1) one_thread<<<kRows / kThreads, kThreads>>>(sums, x);
  if (version == 2) one_block<true><<<kRows, kThreads>>>(sums, x);
  if (version == 3) one_block<false><<<kRows, kThreads>>>(sums, x);
}

int main(int argc, char** argv) {
  const int version = argc > 1 ? std::atoi(argv[1]) : 1;
  std::vector<float> x(kRows * kWidth), sums(kRows);
  for (float& each : x) each = std::rand() / float(RAND_MAX);
  float *d_x, *d_sums;
  cudaMalloc(&d_x, x.size() * sizeof(float));
  cudaMalloc(&d_sums, kRows * sizeof(float));
  cudaMemcpy(d_x, x.data(), x.size() * sizeof(float), cudaMemcpyHostToDevice);

  row_sums(version, d_sums, d_x);
  cudaMemcpy(sums.data(), d_sums, kRows * sizeof(float), cudaMemcpyDeviceToHost);
  for (int row = 0; row < kRows; ++row) {
    float expected = 0;
    for (int i = 0; i < kWidth; ++i) expected += x[row * kWidth + i];
    if (std::fabs(sums[row] - expected) > 1e-2f) return std::printf("row %d is wrong\n", row), 1;
  }

  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaEventRecord(start);
  for (int i = 0; i < 1000; ++i) row_sums(version, d_sums, d_x);
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, start, stop);
  std::printf("%.3f ms\n", milliseconds / 1000);
}
