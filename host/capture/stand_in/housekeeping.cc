// What a program calls to set up, tune and leave its device. None of it changes what a launch computes.

namespace {

/// It has a place in its stream, and so may order the work of others.
cudaError_t hint_in(cudaStream_t stream) { return mark(stream), cudaSuccess; }

void check_managed(const void* pointer) {
  if (!is_among(managed, number(pointer))) not_modelled("a hint about memory that is not managed");
}

std::map<cudaLimit, std::size_t> limits{
    {cudaLimitStackSize, 1 << 10}, {cudaLimitPrintfFifoSize, 1 << 20}, {cudaLimitMallocHeapSize, 8 << 20}};

}  // namespace

extern "C" {

/// It would give variables their first values again, so no work may follow, unless none came before.
cudaError_t cudaDeviceReset() {
  if (!is_whole_program) not_modelled("cudaDeviceReset");
  is_device_reset = !work_counts.empty() || has_allocated;
  return cudaDeviceSynchronize();
}
cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
cudaError_t cudaFuncSetSharedMemConfig(const void*, cudaSharedMemConfig) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, std::size_t value) { return limits[limit] = value, cudaSuccess; }
cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  if (limits.count(limit) == 0) not_modelled("device limit " + std::to_string(limit));
  return *value = limits[limit], cudaSuccess;
}
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute, const cudaStreamAttrValue* value) {
  if (attribute != cudaLaunchAttributeAccessPolicyWindow && attribute != cudaLaunchAttributePriority)
    not_modelled("stream attribute " + std::to_string(attribute));
  stream_number(stream);
  return check_attribute({attribute, {}, *value}), cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  assume("all of the device's memory is free but what the host code has allocated");
  if (total != nullptr) *total = device().memory_bytes();
  if (free != nullptr) *free = device().memory_bytes() - std::min<std::uint64_t>(bytes_in_use, device().memory_bytes());
  return cudaSuccess;
}
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int ordinal) {
  return *pool = reinterpret_cast<cudaMemPool_t>(1), cudaSetDevice(ordinal);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t, cudaMemLocation, unsigned, cudaStream_t stream) {
  return check_managed(pointer), hint_in(stream);
}
cudaError_t cudaMemAdvise(const void* pointer, std::size_t, cudaMemoryAdvise, cudaMemLocation) {
  return check_managed(pointer), cudaSuccess;
}
#else
cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t, int, cudaStream_t stream) {
  return check_managed(pointer), hint_in(stream);
}
cudaError_t cudaMemAdvise(const void* pointer, std::size_t, cudaMemoryAdvise, int) {
  return check_managed(pointer), cudaSuccess;
}
#endif
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, std::size_t, unsigned) {
  return check_managed(pointer), hint_in(stream);
}

}  // extern "C"
