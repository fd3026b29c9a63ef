// With `--default-stream per-thread`, the headers give the runtime's functions a suffix, and their null stream is the
// thread's own. That is an ordinary blocking stream.

namespace {

template <class Argument>
Argument per_thread(Argument argument) {
  return argument;
}
cudaStream_t per_thread(cudaStream_t stream) { return stream != nullptr ? stream : cudaStreamPerThread; }

template <auto Function>
struct PerThread;
template <class... Arguments, cudaError_t (*Function)(Arguments...)>
struct PerThread<Function> {
  static cudaError_t call(Arguments... arguments) { return Function(per_thread(arguments)...); }
};

}  // namespace

extern "C" {

// An indirect function gives a template's instance the name of a C function, with no need to repeat its parameters.
#define KERNEQ_PER_THREAD(name)                                  \
  static auto choose_##name() { return &PerThread<name>::call; } \
  decltype(name) name##_ptsz __attribute__((ifunc("choose_" #name)));
KERNEQ_PER_THREAD(__cudaLaunchKernel)
KERNEQ_PER_THREAD(cudaEventRecord)
KERNEQ_PER_THREAD(cudaEventRecordWithFlags)
KERNEQ_PER_THREAD(cudaFreeAsync)
KERNEQ_PER_THREAD(cudaGetDriverEntryPoint)
KERNEQ_PER_THREAD(cudaGetDriverEntryPointByVersion)
KERNEQ_PER_THREAD(cudaGraphLaunch)
KERNEQ_PER_THREAD(cudaGraphUpload)
KERNEQ_PER_THREAD(cudaLaunchCooperativeKernel)
KERNEQ_PER_THREAD(cudaLaunchHostFunc)
KERNEQ_PER_THREAD(cudaLaunchKernel)
KERNEQ_PER_THREAD(cudaMallocAsync)
KERNEQ_PER_THREAD(cudaMemPrefetchAsync)
KERNEQ_PER_THREAD(cudaMemcpy2DAsync)
KERNEQ_PER_THREAD(cudaMemcpyAsync)
KERNEQ_PER_THREAD(cudaMemcpyFromSymbolAsync)
KERNEQ_PER_THREAD(cudaMemcpyToSymbolAsync)
KERNEQ_PER_THREAD(cudaMemset2DAsync)
KERNEQ_PER_THREAD(cudaMemsetAsync)
KERNEQ_PER_THREAD(cudaStreamBeginCapture)
KERNEQ_PER_THREAD(cudaStreamEndCapture)
KERNEQ_PER_THREAD(cudaStreamGetFlags)
KERNEQ_PER_THREAD(cudaStreamIsCapturing)
KERNEQ_PER_THREAD(cudaStreamQuery)
KERNEQ_PER_THREAD(cudaStreamSynchronize)
KERNEQ_PER_THREAD(cudaStreamWaitEvent)

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* launch, const void* stub, void** arguments) {
  cudaLaunchConfig_t own = *launch;
  own.stream = per_thread(own.stream);
  return cudaLaunchKernelExC(&own, stub, arguments);
}

cudaError_t cudaMemset2D_ptds(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, cudaStreamPerThread);
}
cudaError_t cudaMemset_ptds(void* to, int byte, std::size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes, cudaStreamPerThread);
}
cudaError_t cudaMemcpy2D_ptds(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return Copy{to, to_pitch, from, from_pitch, width, height, cudaStreamPerThread, false}.run(kind);
}
cudaError_t cudaMemcpy_ptds(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D_ptds(to, bytes, from, bytes, bytes, 1, kind);
}
cudaError_t cudaMemcpyToSymbol_ptds(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                                    cudaMemcpyKind kind) {
  return cudaMemcpy_ptds(inside(symbol, offset), from, bytes, kind);
}
cudaError_t cudaMemcpyFromSymbol_ptds(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                      cudaMemcpyKind kind) {
  return cudaMemcpy_ptds(to, inside(symbol, offset), bytes, kind);
}

}  // extern "C"
