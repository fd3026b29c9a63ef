// Host code for test_load_inline.py. Unless its name says otherwise, each case leaves 2 * x in y, of 64 floats.
#include <cassert>
#include <cstring>
#include <thread>

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(float);

__constant__ float factor;

__global__ void scale(const float* x, float* y, float by) { y[threadIdx.x] = by * x[threadIdx.x]; }
__global__ void add(const float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }
__global__ void weigh(const float* x, float* y, const float* by) { y[threadIdx.x] = *by * x[threadIdx.x]; }
__global__ void by_factor(const float* x, float* y) { y[threadIdx.x] = factor * x[threadIdx.x]; }
__global__ void from_table(float** x, float* y) { y[threadIdx.x] = 2 * x[0][threadIdx.x]; }
__global__ void roomy(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }

struct Job {
  char padding;
  const float* x;
  float by;
};
__global__ void from_struct(Job job, short count, float* y) {
  if (threadIdx.x < count) y[threadIdx.x] = job.by * job.x[threadIdx.x];
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}
const int processors_at_load = attribute(cudaDevAttrMultiProcessorCount);

struct Scratch {
  Scratch() { cudaMalloc(&data, kBytes); }
  ~Scratch() { cudaFree(data); }
  float* data;
};

cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void in_two_streams(const float* x, float* y, bool with_event, bool with_wait) {
  const cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t done;
  cudaEventCreate(&done);
  scale<<<1, kCount, 0, first>>>(x, y, 1);
  cudaEventRecord(done, first);
  if (with_event) cudaStreamWaitEvent(second, done);
  add<<<1, kCount, 0, second>>>(x, y);
  if (with_wait) cudaStreamSynchronize(second);
}

void run(const char* name, float* x, float* y, float* two) {
  const auto is = [&](const char* other) { return std::strcmp(name, other) == 0; };
  const auto scale_by = [&](float by) { scale<<<1, kCount>>>(x, y, by); };
  const auto add_twice = [&] { add<<<1, kCount>>>(x, y), add<<<1, kCount>>>(x, y); };
  float on_host = 2;

  if (is("plain")) scale_by(2);
  if (is("triple")) scale_by(3);
  if (is("struct")) from_struct<<<1, kCount>>>({'a', x, 2}, kCount, y);
  if (is("processors")) scale_by(attribute(cudaDevAttrMultiProcessorCount) + processors_at_load);
  if (is("memset")) cudaMemset(y, 0, kBytes), add_twice();
  if (is("memset of rows")) cudaMemset2D(y, kBytes / 4, 0, kBytes / 4, 4), add_twice();
  if (is("short memset")) cudaMemset(y, 0, kBytes - 4), add_twice();
  if (is("long memset")) cudaMemset(Scratch().data, 0, kBytes + 4), scale_by(2);
  if (is("only a copy")) cudaMemcpy(y, x, kBytes, cudaMemcpyDeviceToDevice);
  if (is("wrong direction")) cudaMemcpy(y, x, kBytes, cudaMemcpyHostToDevice);
  if (is("scratch")) {
    const Scratch scratch;
    scale<<<1, kCount>>>(x, scratch.data, 2);
    cudaMemcpyAsync(y, scratch.data, kBytes, cudaMemcpyDefault);
  }
  if (is("upload")) {
    const Scratch scratch;
    cudaMemcpy(scratch.data, &on_host, 4, cudaMemcpyHostToDevice);
    weigh<<<1, kCount>>>(x, y, scratch.data);
  }
  if (is("upload of a pointer")) {
    const Scratch scratch;
    cudaMemcpy(scratch.data, &x, 8, cudaMemcpyHostToDevice);
    from_table<<<1, kCount>>>(reinterpret_cast<float**>(scratch.data), y);
  }
  if (is("use after free")) {
    float* freed = Scratch().data;
    scale<<<1, kCount>>>(x, freed, 2);
  }
  if (is("double free")) cudaFree(Scratch().data);
  if (is("download")) on_host = 0, cudaMemcpy(&on_host, two, 4, cudaMemcpyDeviceToHost), scale_by(on_host);
  if (is("download of an input")) cudaMemcpy(&on_host, x, 4, cudaMemcpyDeviceToHost), scale_by(on_host);
  if (is("download of a result")) {
    scale<<<1, 1>>>(x, two, 1);
    cudaMemcpy(&on_host, two, 4, cudaMemcpyDeviceToHost);
    scale_by(on_host);
  }
  if (is("managed")) cudaMallocManaged(&two, 4), *two = 2;
  if (is("symbol")) cudaMemcpyToSymbol(factor, &on_host, 4), by_factor<<<1, kCount>>>(x, y);
  if (is("streams")) in_two_streams(x, y, true, true);
  if (is("unordered streams")) in_two_streams(x, y, false, true);
  if (is("unawaited stream")) in_two_streams(x, y, true, false);
  if (is("too much shared memory")) scale<<<1, kCount, 64 << 10>>>(x, y, 2);
  if (is("shared memory")) {
    cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
    int resident = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, roomy, kCount, 64 << 10);
    if (resident == 2) roomy<<<1, kCount, 64 << 10>>>(x, y);
  }
  if (is("error code")) {
    const cudaError_t error = cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20);
    if (error == cudaErrorInvalidValue && cudaGetLastError() == error && !cudaGetLastError()) scale_by(2);
  }
  assert(!is("assert") && "refused");
  if (is("second device")) cudaSetDevice(1), scale_by(2);
  if (is("second thread")) scale_by(2), std::thread(scale_by, 3).join();
  if (is("missing function")) cudaDeviceEnablePeerAccess(1, 0), scale_by(2);
  if (is("cublas")) {
    const float one = 1, zero = 0;
    cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, kCount, 1, 1, &one, x, kCount, two, 1,
                &zero, y, kCount);
  }
  if (is("graph")) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    scale<<<1, kCount, 0, cudaStreamPerThread>>>(x, y, 2);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, nullptr);
  }
  if (is("timing")) {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event);
    cudaEventElapsedTime(&on_host, event, event);
    scale_by(on_host > 0 ? 2 : 3);
  }
  if (is("entry point")) {
    void* function;
    cudaGetDriverEntryPointByVersion("cuLaunchKernel", &function, 12000, 0, nullptr);
  }
}
