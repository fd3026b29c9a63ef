// Host functions that all mean y = 2 x + 1, by way of the CUDA runtime. With `faulty`, each makes one mistake.
#include <cuda.h>

#include <cassert>
#include <cstdlib>
#include <stdexcept>
#include <vector>

__global__ void affine(const float* x, float* y, int n, float scale, float shift) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = scale * x[i] + shift;
}

static void enqueue(const float* x, float* y, int n, float scale, float shift, cudaStream_t stream = nullptr) {
  affine<<<(n + 31) / 32, 32, 0, stream>>>(x, y, n, scale, shift);
}

static float* allocate(int n) {
  float* memory;
  cudaMalloc(&memory, n * sizeof(float));
  return memory;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

// ---- Launches

void grid(const float* x, float* y, int n, bool faulty) {
  affine<<<faulty ? n / 32 : (n + 31) / 32, 32>>>(x, y, n, 2, 1);
}

struct Job {
  char tag;
  const float* before_x;
  float* y;
  short n;
  double scale;
};

__global__ void by_struct(Job job) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < job.n; i += gridDim.x * blockDim.x) {
    job.y[i] = job.scale * job.before_x[i + 1] + job.tag;
  }
}

void occupancy(const float* x, float* y, int n, bool faulty) {
  int ctas, threads;
  cudaOccupancyMaxPotentialBlockSize(&ctas, &threads, by_struct, 0, 64);
  const cudaLaunchConfig_t launch{dim3(ctas), dim3(threads)};
  cudaLaunchKernelEx(&launch, by_struct, Job{1, faulty ? x : x - 1, y, short(n), 2});
}

__global__ void staged(const float* x, float* y) {
  extern __shared__ float tile[];
  tile[16000 + threadIdx.x] = x[threadIdx.x];
  y[threadIdx.x] = 2 * tile[16000 + threadIdx.x] + 1;
}

void large_shared(const float* x, float* y, int n, bool faulty) {
  if (!faulty) cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
  staged<<<1, n, 65536>>>(x, y);
}

// ---- Memory

void lifetime(const float* x, float* y, int n, bool faulty) {
  float* twice = allocate(n);
  enqueue(x, twice, n, 2, 0);
  if (faulty) cudaFree(twice);
  enqueue(twice, y, n, 1, 1);
  if (!faulty) cudaFree(twice);
}

__global__ void accumulate(const float* x, float* y, float scale, float shift) {
  atomicAdd(&y[threadIdx.x], scale * x[threadIdx.x] + shift);
}

void clear(const float* x, float* y, int n, bool faulty) {
  cudaMemset(y, 0, faulty ? n : n * sizeof(float));
  accumulate<<<1, n>>>(x, y, 2, 1);
}

void pitched(const float* x, float* y, int n, bool faulty) {
  float* padded;
  size_t pitch;
  cudaMallocPitch(&padded, &pitch, 40, n / 10);
  cudaMemcpy2D(padded, pitch, x, 40, 40, n / 10, cudaMemcpyDeviceToDevice);
  for (int row = 0; row < n / 10; ++row) enqueue(padded + row * pitch / (faulty ? 1 : 4), y + 10 * row, 10, 2, 1);
}

__constant__ float kCoefficients[2] = {5, 1};
__constant__ float kInput[100];
__device__ float* target;

__global__ void from_symbols() { target[threadIdx.x] = kCoefficients[0] * kInput[threadIdx.x] + kCoefficients[1]; }

void symbols(const float* x, float* y, int n, bool faulty) {
  const float two = 2;
  cudaMemcpyToSymbol(kCoefficients, &two, sizeof two, faulty ? sizeof two : 0);
  cudaMemcpyToSymbol(kInput, x, n * sizeof(float), 0, cudaMemcpyDeviceToDevice);
  cudaMemcpyToSymbol(target, &y, sizeof y);
  from_symbols<<<1, n>>>();
}

void upload(const float* x, float* y, int n, bool faulty) {
  const std::vector<float> ones(n + 1, 1.0f);
  cudaMemcpy(y, ones.data(), (n + faulty) * sizeof(float), cudaMemcpyHostToDevice);
  accumulate<<<1, n>>>(x, y, 2, 0);
}

// ---- Streams

void event(const float* x, float* y, int n, bool faulty) {
  const cudaStream_t first = new_stream(), second = new_stream();
  float* twice = allocate(n);
  cudaEvent_t ready;
  cudaEventCreate(&ready);
  if (faulty) cudaEventRecord(ready, first);
  enqueue(x, twice, n, 2, 0, first);
  if (!faulty) cudaEventRecord(ready, first);
  cudaStreamWaitEvent(second, ready);
  enqueue(twice, y, n, 1, 1, second);
}

void legacy_stream(const float* x, float* y, int n, bool faulty) {
  enqueue(x, y, n, 2, 0);
  enqueue(y, y, n, 1, 1, new_stream(faulty ? cudaStreamNonBlocking : cudaStreamDefault));
}

void halves(const float* x, float* y, int n, bool faulty) {
  float* twice = allocate(n);
  for (const int begin : {0, n / 2}) {
    const cudaStream_t stream = new_stream();
    float* own = twice + (faulty ? 0 : begin);
    enqueue(x + begin, own, n / 2, 2, 0, stream);
    enqueue(own, y + begin, n / 2, 1, 1, stream);
  }
}

// The writer is asked for after the reader, so the order of the calls gives the right result.
void overwrite(const float* x, float* y, int n, bool faulty) {
  const cudaStream_t reader = new_stream(), writer = new_stream();
  float* twice = allocate(n);
  enqueue(x, twice, n, 2, 0);
  enqueue(twice, y, n, 1, 1, reader);
  if (!faulty) cudaStreamSynchronize(reader);
  cudaMemsetAsync(twice, 0, n * sizeof(float), writer);
}

void both_write(const float* x, float* y, int n, bool faulty) {
  enqueue(x, y, n, faulty ? 3 : 2, 1, new_stream());
  enqueue(x, y, n, 2, 1, new_stream());
}

void same_table(const float* x, float* y, int n, bool faulty) {
  const cudaStream_t first = new_stream(), second = new_stream();
  float* twice = allocate(n);
  enqueue(x, twice, n, faulty ? 3 : 2, 0, first);
  enqueue(x, twice, n, 2, 0, second);
  enqueue(twice, y, n, 1, 1, first);
}

void both_add(const float* x, float* y, int n, bool faulty) {
  const cudaStream_t first = new_stream(), second = new_stream();
  cudaMemsetAsync(y, 0, n * sizeof(float), faulty ? first : nullptr);
  accumulate<<<1, n, 0, first>>>(x, y, 1, 1);
  accumulate<<<1, n, 0, second>>>(x, y, 1, 0);
}

__global__ void through(const float* x, volatile float* spare, float* y) {
  spare[threadIdx.x] = 2 * x[threadIdx.x];
  y[threadIdx.x] = spare[threadIdx.x] + 1;
}

void workspace(const float* x, float* y, int n, bool faulty) {
  float* spare = allocate(n);
  for (const int begin : {0, n / 2}) through<<<1, n / 2, 0, new_stream()>>>(x + begin, spare + (faulty ? 0 : begin), y + begin);
}

void free_on_stream(const float* x, float* y, int n, bool faulty) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  float* twice;
  cudaMallocAsync(&twice, n * sizeof(float), owner);
  enqueue(x, twice, n, 2, 0, owner);
  cudaStreamSynchronize(owner);
  enqueue(twice, y, n, 1, 1, user);
  cudaFreeAsync(twice, faulty ? owner : user);
}

// ---- For tests/cli/test_host_code.py

void length_from_device(const float* x, float* y, int* length, bool changes_it) {
  int n;
  if (changes_it) cudaMemset(length, 0, sizeof n);
  cudaMemcpy(&n, length, sizeof n, cudaMemcpyDeviceToHost);
  enqueue(x, y, n, 2, 1);
}

void coefficients(const float* x, float* y, float scale, long n, double shift) { enqueue(x, y, n, scale, shift); }

static float* kept;
void first_half(const float* x, int n) { enqueue(x, kept = allocate(n), n, 2, 0); }
void second_half(float* y, int n) { enqueue(kept, y, n, 1, 1); }

template <int kScale>
static void scaled(const float* x, float* y, int n) { enqueue(x, y, n, kScale, 1); }

void overloaded(int) {}
void overloaded(float) {}

void misbehave(const float* x, float* y, int how) {
  float first;
  CUtensorMap map;
  const cuuint64_t extent = 100;
  const cuuint32_t box = 3, step = 1;
  switch (how) {
    case 0: enqueue(x, y, x[0] > 0 ? 100 : 50, 2, 1); break;
    case 1: cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost); break;
    case 2: cudaDeviceEnablePeerAccess(1, 0); break;
    case 3: abort();
    case 4: exit(0);
    case 40: assert(how < 40 && "too large"); break;
    case 41: throw std::invalid_argument("no such size");
    case 5: for (volatile bool spins = true; spins;) {} break;
    case 6: affine<<<0, 32>>>(x, y, 100, 2, 1); break;
    case 7: affine<<<1, dim3(64, 32)>>>(x, y, 100, 2, 1); break;
    case 8: y = allocate(1), cudaFree(y), cudaFree(y); break;
    case 9: cudaMemcpy(y, x, 4, cudaMemcpyHostToDevice); break;
    case 10: cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, y, &extent, nullptr, &box, &step, {}, {}, {}, {});
  }
}
