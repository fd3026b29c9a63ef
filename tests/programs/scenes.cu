// Small programs in one file, so that one compilation serves them all: `scenes NAME [VERSION]`.
#include <cublas_v2.h>
#if __has_include(<curand.h>)
#include <curand.h>
#endif

#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <map>
#include <string>
#include <vector>

constexpr int N = 256;
int version = 0;

template <class T>
T* fresh(int count = N) {
  T* buffer = nullptr;
  cudaMalloc(&buffer, count * sizeof(T));
  return buffer;
}
template <class T>
T* uploaded(const std::vector<T>& values) {
  T* buffer = fresh<T>(values.size());
  cudaMemcpy(buffer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return buffer;
}
template <class T>
std::vector<T> downloaded(const T* buffer, int count = N) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), buffer, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}
std::vector<float> drawn(int count = N) {
  std::vector<float> values(count);
  for (float& each : values) each = std::rand() / float(RAND_MAX);
  return values;
}

__global__ void twice(float* y, const float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
__global__ void add(float* y, const float* a, const float* b) { y[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }
__global__ void subtract(float* y, const float* a, const float* b) { y[threadIdx.x] = a[threadIdx.x] - b[threadIdx.x]; }
__global__ void accumulate(float* y, const float* x) { y[threadIdx.x] += x[threadIdx.x]; }
__global__ void shifted(float* y, const float* x, int by) { y[threadIdx.x] = x[threadIdx.x + by]; }
__global__ void clamp(float* y, const float* x) { y[threadIdx.x] = fminf(fmaxf(x[threadIdx.x], 0), 1); }
__global__ void look_up(float* y, const float* table, const float* x) {
  y[threadIdx.x] = table[x[threadIdx.x] > 100 ? N : 0];
}
__global__ void gather(float* y, const float* x, const int* index) { y[threadIdx.x] = x[index[threadIdx.x]]; }
__global__ void append(float* log, int* cursor) { log[(*cursor)++] = 1; }
__global__ void count_positive(int* count, const float* x) { atomicAdd(count, x[threadIdx.x] > 0.5f); }
__global__ void through_table(float** table) { table[1][threadIdx.x] = 2 * table[0][threadIdx.x]; }
__global__ void product(float* c, const float* a, const float* b, int depth) {
  float sum = 0;
  for (int k = 0; k < depth; ++k) sum += a[threadIdx.x + 16 * k] * b[k + 16 * threadIdx.y];
  c[threadIdx.x + 16 * threadIdx.y] = sum;
}

__global__ void running_sums(float* y, const float* x, int width, int pitch) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < width; ++i) y[row * pitch + i] = sum += x[row * width + i];
}

__global__ void point_at(float* workspace, float* y) { *reinterpret_cast<float**>(workspace) = y; }
__global__ void store_through(const float* workspace, float value) {
  (*reinterpret_cast<float* const*>(workspace))[threadIdx.x] = value;
}
__global__ void turn_first(float** table, float* y) { y[threadIdx.x] = table[0][(threadIdx.x + 1) % N]; }
__global__ void note_and_keep(int* copy, const int* value) { *copy = *value; }
__global__ void restore(int* value, int* copy) { copy[*copy] = *value = 5; }
__global__ void mark(float* y, const int* where) { y[*where] = 1; }
__global__ void take_and_clear(float* y, float* counter) {
  y[int(*counter)] = 1;
  *counter = 0;
}
__global__ void ignore_last(float* y, const float* x, float*) { y[threadIdx.x] = x[threadIdx.x]; }
__global__ void lift(float* y, const float* x) { y[threadIdx.x] = fmaxf(y[threadIdx.x], x[threadIdx.x]); }

struct Job {
  int rows, columns;
  const float* x;
  float* y;
};
__global__ void from_struct(Job job) {
  const bool is_usual = job.rows == 4096 && job.columns == 6144 && job.x[threadIdx.x] < 100;
  job.y[is_usual ? threadIdx.x : N] = 1;
}

__device__ int offset;
__global__ void set_offset(int to) { offset = to; }
__global__ void use_offset(float* y) { y[threadIdx.x + offset] = 0; }

__device__ int near_rows[N], far_rows[N] = {N};
__managed__ int skipped;
__global__ void skip(float* y) { y[threadIdx.x + skipped] = 0; }

/// Version 1 goes on to read out of bounds.
template <class Compare>
int compare_and_go_on(Compare differs) {
  const std::vector<float> x = drawn();
  float* d_x = uploaded(x);
  float* d_y = fresh<float>();
  for (int round = 0; round < 2; ++round) {
    twice<<<1, N>>>(d_y, d_x);
    const std::vector<float> y = downloaded(d_y);
    for (int i = 0; i < N; ++i) {
      if (differs(y[i], 2 * x[i])) return 1;
    }
  }
  shifted<<<1, N>>>(d_y, d_x, version);
  return 0;
}

int tolerance() {
  return compare_and_go_on([](float a, float b) { return std::fabs(a - b) > 1e-5f; });
}
int exact() {
  return compare_and_go_on([](float a, float b) { return a != b; });
}
int asserted() {
  return compare_and_go_on([](float a, float b) { return assert(std::fabs(a - b) < 1e-5f), false; });
}
/// It ends with status 0 either way.
int only_prints() {
  compare_and_go_on([](float a, float b) { return a != b && std::puts("Test FAILED") >= 0; });
  return 0;
}

/// The data never leads to the fault, and in version 0 no data can.
int rare_value() {
  float* x = uploaded(drawn());
  if (version == 0) clamp<<<1, N>>>(x, x);
  look_up<<<1, N>>>(fresh<float>(), uploaded(drawn()), x);
  return 0;
}
int zeros_as_input() {
  look_up<<<1, N>>>(fresh<float>(), uploaded(drawn()), uploaded(std::vector<float>(N)));
  return 0;
}
int indices() {
  std::vector<int> index(N, 3);
  index[7] = N - 1 + version;
  gather<<<1, N>>>(fresh<float>(), uploaded(drawn()), uploaded(index));
  return 0;
}
int in_a_struct() {
  from_struct<<<1, N>>>({4096, 6144, uploaded(drawn()), fresh<float>(N + 1 - version)});
  return 0;
}
int variable() {
  float* y = fresh<float>();
  use_offset<<<1, N>>>(y);
  set_offset<<<1, 1>>>(version);
  use_offset<<<1, N>>>(y);
  return 0;
}
int pointer_table() {
  float* y = fresh<float>(N - version);
  through_table<<<1, N>>>(uploaded(std::vector{uploaded(drawn()), y}));
  downloaded(y, N - version);
  return 0;
}
/// The second launch differs from the first only in which of the table's buffers it writes.
int aliased_table() {
  float* a = uploaded(drawn());
  float* b = uploaded(drawn());
  float** table = uploaded(std::vector{a, b});
  turn_first<<<1, N>>>(table, b);
  turn_first<<<1, N>>>(table, version == 1 ? a : b);
  return 0;
}
/// The second launch leaves `value` as the first found it, which is not as it found it itself.
int restored() {
  int* value = uploaded(std::vector{5});
  int* copy = uploaded(std::vector<int>(6));
  note_and_keep<<<1, 1>>>(copy, value);
  cudaMemset(value, 0, sizeof(int));
  restore<<<1, 1>>>(value, copy);
  mark<<<1, 1>>>(fresh<float>(6 - version), value);
  return 0;
}
int float_counter() {
  take_and_clear<<<1, 1>>>(fresh<float>(1) + version, uploaded(std::vector<float>(1)));
  return 0;
}
int initialisers() {
  void* rows = nullptr;
  cudaGetSymbolAddress(&rows, version == 1 ? far_rows : near_rows);
  float* y = fresh<float>();
  gather<<<1, N>>>(y, uploaded(drawn()), static_cast<int*>(rows));
  downloaded(y);
  return 0;
}

int timing_loop() {
  float* x = uploaded(drawn());
  float* y = uploaded(drawn());
  for (int i = 0; i < 2000; ++i) {
    float* workspace = fresh<float>();
    twice<<<1, N>>>(workspace, x);
    accumulate<<<1, N>>>(y, workspace);
    cudaFree(workspace);
  }
  return 0;
}
/// The same launch each time, which in version 1 overruns at the last.
int growing_cursor() {
  float* log = fresh<float>(10);
  int* cursor = uploaded(std::vector{0});
  for (int i = 0; i < 10 + version; ++i) append<<<1, 1>>>(log, cursor);
  return 0;
}
int freed() {
  float* x = uploaded(drawn());
  float* y = fresh<float>();
  twice<<<1, N>>>(y, x);
  if (version == 1) cudaFree(x);
  twice<<<1, N>>>(y, x);
  return 0;
}
int halves() {
  float* x = uploaded(drawn());
  float* y = fresh<float>();
  twice<<<1, N / 2>>>(y, x);
  twice<<<1, N / 2 - version>>>(y + N / 2, x + N / 2);
  downloaded(y);
  return 0;
}
int spare_room() {
  float* x = fresh<float>(2 * N);
  float* y = fresh<float>(2 * N);
  cudaMemcpy(x, drawn().data(), N * sizeof(float), cudaMemcpyHostToDevice);
  if (version == 2) add<<<1, N>>>(y, x, x);
  if (version == 1) shifted<<<1, N>>>(y, x, 1);
  if (version == 0) twice<<<1, N>>>(y, x);
  downloaded(y);
  return 0;
}
/// Version 1 reads a column of the padding.
int padded_rows() {
  constexpr int kRows = 64, kWidth = 3, kPitch = 8;
  float* y = fresh<float>(kRows * kPitch);
  running_sums<<<1, kRows>>>(y, uploaded(drawn()), kWidth, kPitch);
  const std::size_t width = (kWidth + version) * sizeof(float);
  std::vector<float> rows(kRows * kPitch);
  cudaMemcpy2D(rows.data(), width, y, kPitch * sizeof(float), width, kRows, cudaMemcpyDeviceToHost);
  return 0;
}
int long_rows() {
  running_sums<<<2, N>>>(fresh<float>(2 * N * 1000), uploaded(drawn(2 * N * 1000)), 1000, 1000 - version);
  return 0;
}
int streams() {
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  float* y = uploaded(drawn());
  float* x = uploaded(drawn());
  float* z = fresh<float>();
  twice<<<1, N, 0, first>>>(y, x);
  if (version == 0) cudaStreamSynchronize(first);
  twice<<<1, N, 0, second>>>(z, y);
  return 0;
}
int managed() {
  float *x, *y;
  cudaMallocManaged(&x, N * sizeof(float));
  cudaMallocManaged(&y, N * sizeof(float));
  for (int i = 0; i < N; ++i) x[i] = i;
  if (version == 1) shifted<<<1, N>>>(y, x, 1);
  twice<<<1, N>>>(y, x);
  if (version != 2) cudaDeviceSynchronize();
  const bool is_wrong = std::fabs(y[5] - 10) > 1e-3f;
  cudaFree(x);
  cudaFree(y);
  return is_wrong;
}
int managed_variable() {
  skipped = version;
  skip<<<1, N>>>(fresh<float>());
  return 0;
}
/// The host fills y after a launch that has no use for it. Version 1 then waits for the wrong stream.
int managed_in_turns() {
  float *x, *y;
  cudaStream_t busy, idle;
  cudaStreamCreate(&busy);
  cudaStreamCreate(&idle);
  cudaMallocManaged(&x, N * sizeof(float));
  cudaMallocManaged(&y, N * sizeof(float));
  for (int i = 0; i < N; ++i) x[i] = i;
  twice<<<1, N, 0, busy>>>(x, x);
  for (int i = 0; i < N; ++i) y[i] = -i;
  accumulate<<<1, N, 0, version == 2 ? idle : busy>>>(y, x);
  cudaStreamSynchronize(version == 1 ? idle : busy);
  return version != 2 && std::fabs(y[5] - 5) > 1e-3f;
}
int housekeeping() {
  std::size_t free, total;
  cudaDeviceReset();
  cudaMemGetInfo(&free, &total);
  cudaDeviceSetLimit(cudaLimitPrintfFifoSize, total - free + 4096);
  float *x = fresh<float>(), *y;
  cudaMallocManaged(&y, N * sizeof(float));
#if CUDART_VERSION >= 13000
  cudaMemPrefetchAsync(y, N * sizeof(float), {cudaMemLocationTypeDevice, 0}, 0);
#endif
#ifdef CURAND_VERSION
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
  curandGenerateUniform(generator, x, N);
#else
  x = uploaded(drawn());
#endif
  shifted<<<1, N>>>(y, x, version == 1);
  cudaDeviceReset();
  if (version == 2) twice<<<1, N>>>(y, x);
  return 0;
}

int steered_by_results() {
  float* x = uploaded(drawn());
  int* count = uploaded(std::vector{0});
  count_positive<<<1, N>>>(count, x);
  shifted<<<1, N>>>(fresh<float>(), x, downloaded(count, 1)[0] > 1000);
  return 0;
}
int writes_a_file() {
  float* y = fresh<float>();
  twice<<<1, N>>>(y, uploaded(drawn()));
  std::ofstream("results.txt") << downloaded(y)[0];
  std::remove("results.txt");
  std::ofstream("next.txt") << 1;
  if (std::rename("next.txt", "results.txt") != 0 || !std::freopen("results.txt", "w", stdout)) return 1;
  return 0;
}
int gives_up() {
  std::puts("no such version");
  return 4;
}

/// Versions 0 to 2 agree, whatever the clock says.
int versions() {
  std::srand(std::time(nullptr));
  if (version == 1) fresh<int>();
  float* x = uploaded(drawn());
  float* y = version == 2 ? x : fresh<float>();
  if (version == 1) add<<<1, N>>>(y, x, x);
  if (version == 3) clamp<<<1, N>>>(y, x);
  if (version == 4) shifted<<<1, N>>>(y, x, 1);
  if (version == 0 || version == 2) twice<<<1, N>>>(y, x);
  downloaded(y);
  return 0;
}
/// The two inputs have the same data, and version 1 takes one for the other.
int equal_data() {
  float* a = uploaded(std::vector<float>(N, 1));
  float* b = uploaded(std::vector<float>(N, 1));
  float* y = fresh<float>();
  add<<<1, N>>>(y, a, version == 1 ? a : b);
  downloaded(y);
  return 0;
}
int repeats() {
  float* x = uploaded(drawn());
  float* y = uploaded(drawn());
  for (int i = 0; i < 20 + version; ++i) accumulate<<<1, N>>>(y, x);
  downloaded(y);
  return 0;
}
int reversed_on_host() {
  std::vector<float> x = drawn();
  if (version == 1) x = {x.rbegin(), x.rend()};
  float* y = fresh<float>();
  twice<<<1, N>>>(y, uploaded(x));
  downloaded(y);
  return 0;
}
int scaled_on_host() {
  std::vector<float> x = drawn();
  float* d_x = uploaded(x);
  float* y = fresh<float>();
  if (version == 0) twice<<<1, N>>>(y, d_x);
  for (float& each : x) each *= 3;
  if (version == 1) subtract<<<1, N>>>(y, uploaded(x), d_x);
  downloaded(y);
  return 0;
}
int address_in_floats() {
  float* y = uploaded(drawn());
  float* workspace = fresh<float>(2);
  point_at<<<1, 1>>>(workspace, y);
  store_through<<<1, N>>>(workspace, version);
  downloaded(y);
  return 0;
}
/// Version 0 overwrites y, and the others rely on what it starts with.
int neutral_start() {
  float* x = uploaded(drawn());
  float* y = uploaded(std::vector<float>(N, version == 2 ? -INFINITY : 0));
  ignore_last<<<1, N>>>(fresh<float>(), x, y);
  if (version == 0) shifted<<<1, N>>>(y, x, 0);
  if (version == 1) accumulate<<<1, N>>>(y, x);
  if (version == 2) lift<<<1, N>>>(y, x);
  downloaded(y);
  return 0;
}
int with_cublas() {
  float* a = uploaded(drawn());
  float* b = uploaded(drawn());
  float* c = fresh<float>();
  const float one = 1, zero = 0;
  cublasHandle_t handle;
  cublasCreate(&handle);
  if (version == 0) cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 16, 16, 16, &one, a, 16, b, 16, &zero, c, 16);
  if (version > 0) product<<<1, dim3(16, 16)>>>(c, a, b, 17 - version);
  downloaded(c);
  return 0;
}

#define SCENE(name) \
  { #name, name }

int main(int argc, char** argv) {
  const std::map<std::string, int (*)()> scenes{
      SCENE(tolerance),        SCENE(exact),         SCENE(asserted),           SCENE(rare_value),
      SCENE(zeros_as_input),   SCENE(indices),       SCENE(in_a_struct),        SCENE(variable),
      SCENE(pointer_table),    SCENE(timing_loop),   SCENE(growing_cursor),     SCENE(freed),
      SCENE(halves),           SCENE(streams),       SCENE(spare_room),         SCENE(long_rows),
      SCENE(padded_rows),      SCENE(managed),       SCENE(steered_by_results), SCENE(writes_a_file),
      SCENE(gives_up),         SCENE(versions),      SCENE(equal_data),         SCENE(repeats),
      SCENE(reversed_on_host), SCENE(with_cublas),   SCENE(only_prints),        SCENE(aliased_table),
      SCENE(restored),         SCENE(float_counter), SCENE(initialisers),       SCENE(managed_variable),
      SCENE(managed_in_turns), SCENE(housekeeping),  SCENE(scaled_on_host),     SCENE(address_in_floats),
      SCENE(neutral_start)};
  version = argc > 2 ? std::atoi(argv[2]) : 0;
  return scenes.at(argv[1])();
}
