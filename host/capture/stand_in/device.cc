// The one device that the host code sees. Launches may depend on what it is told, so each answer is an assumption.

namespace {

int capability = 0;  ///< that the code is compiled for
std::string device_name;
bool device_prefers_cache = false;

bool is_for_cache(cudaFuncCache preference) {
  return preference != cudaFuncCachePreferNone && preference != cudaFuncCachePreferShared;
}

const DeviceProfile& device() {
  static std::set<const DeviceProfile*> noted;
  const DeviceProfile* profile = profile_of(capability, device_name);
  if (profile == nullptr)
    give_up("asks about the device, and there is no profile of one for sm_" + std::to_string(capability));
  if (noted.insert(profile).second) {
    note(Verb::asked_about_device, {}, profile->name + (" with " + std::to_string(profile->processors) + " SMs"));
  }
  return *profile;
}

template <std::size_t N>
void assign(int (&field)[N], const std::array<int, N>& values) {
  std::copy(values.begin(), values.end(), field);
}

void add_texture_limits(cudaDeviceProp& all) {
  all.textureAlignment = all.surfaceAlignment = 512;
  all.texturePitchAlignment = 32;
  all.maxTexture1D = 131072;
  all.maxTexture1DMipmap = all.maxTextureCubemap = all.maxSurface1D = all.maxSurfaceCubemap = 32768;
  assign(all.maxTexture2D, {131072, 65536});
  assign(all.maxTexture2DMipmap, {32768, 32768});
  assign(all.maxTexture2DLinear, {131072, 65000, 2097120});
  assign(all.maxTexture2DGather, {32768, 32768});
  assign(all.maxTexture3D, {16384, 16384, 16384});
  assign(all.maxTexture3DAlt, {8192, 8192, 32768});
  assign(all.maxTexture1DLayered, {32768, 2048});
  assign(all.maxTexture2DLayered, {32768, 32768, 2048});
  assign(all.maxTextureCubemapLayered, {32768, 2046});
  assign(all.maxSurface2D, {131072, 65536});
  assign(all.maxSurface3D, {16384, 16384, 16384});
  assign(all.maxSurface1DLayered, {32768, 2048});
  assign(all.maxSurface2DLayered, {32768, 32768, 2048});
  assign(all.maxSurfaceCubemapLayered, {32768, 2046});
}

/// Those of a discrete card in a Linux machine on x86-64, with no display and no MPS. A field that is left at 0 is 0
/// there, such as `integrated`, or only tells one card from another.
void add_features(cudaDeviceProp& all) {
  all.concurrentKernels = all.unifiedAddressing = all.managedMemory = all.concurrentManagedAccess = 1;
  all.canMapHostMemory = all.canUseHostPointerForRegisteredMem = 1;
  all.cooperativeLaunch = all.streamPrioritiesSupported = all.computePreemptionSupported = 1;
  all.globalL1CacheSupported = all.localL1CacheSupported = 1;
  all.hostRegisterSupported = all.hostRegisterReadOnlySupported = all.ipcEventSupported = 1;
  all.sparseCudaArraySupported = all.deferredMappingCudaArraySupported = all.timelineSemaphoreInteropSupported = 1;
  all.memoryPoolsSupported = 1;
  all.ECCEnabled = all.gpuDirectRDMASupported = !device().is_geforce();
  all.memoryPoolSupportedHandleTypes = cudaMemHandleTypePosixFileDescriptor;
  all.gpuDirectRDMAFlushWritesOptions = cudaFlushGPUDirectRDMAWritesOptionHost;
  all.gpuDirectRDMAWritesOrdering = device().capability >= 80 ? cudaGPUDirectRDMAWritesOrderingOwner : 0;
  all.clusterLaunch = all.unifiedFunctionPointers = device().capability >= 90;
#if CUDART_VERSION >= 13000
  all.deviceNumaId = -1;
  if (device().capability >= 90 && !device().is_geforce())
    all.memoryPoolSupportedHandleTypes |= cudaMemHandleTypeFabric;
#else
  all.deviceOverlap = all.cooperativeMultiDeviceLaunch = 1;
  all.maxTexture1DLinear = 1 << 28;
  all.clockRate = 1000 * device().clock_mhz;
  all.memoryClockRate = 1000 * device().memory_clock_mhz;
  all.singleToDoublePrecisionPerfRatio = device().single_to_double_ratio;
#endif
}

cudaDeviceProp properties() {
  const DeviceProfile& profile = device();
  cudaDeviceProp all{};
  std::snprintf(all.name, sizeof all.name, "%s", profile.product);
  all.major = profile.capability / 10;
  all.minor = profile.capability % 10;
  all.multiProcessorCount = profile.processors;
  all.warpSize = 32;
  all.maxThreadsPerBlock = kMostCtaThreads;
  assign(all.maxThreadsDim, {kMostCtaThreads, kMostCtaThreads, 64});
  assign(all.maxGridSize, {0x7fffffff, 65535, 65535});
  all.maxThreadsPerMultiProcessor = profile.threads_per_processor;
  all.maxBlocksPerMultiProcessor = profile.ctas_per_processor;
  all.regsPerBlock = all.regsPerMultiprocessor = kProcessorRegisters;
  all.sharedMemPerBlock = kPlainSharedBytes;
  all.sharedMemPerBlockOptin = most_shared_bytes(profile.capability);
  all.sharedMemPerMultiprocessor = profile.shared_bytes_per_processor();
  all.reservedSharedMemPerBlock = profile.reserved_shared_bytes();
  all.totalGlobalMem = profile.memory_bytes();
  all.totalConstMem = kMostConstantBytes;
  all.memoryBusWidth = profile.memory_bus_bits;
  all.l2CacheSize = profile.l2_kib << 10;
  all.persistingL2CacheMaxSize = profile.persisting_l2_kib << 10;
  all.accessPolicyMaxWindowSize = profile.capability >= 90   ? 128 << 20
                                  : profile.capability >= 80 ? (128 << 20) - 4096
                                                             : 0;
  all.memPitch = 0x7fffffff;
  all.asyncEngineCount = profile.copy_engines;
  add_texture_limits(all);
  add_features(all);
  return all;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* ordinal) { return *ordinal = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int ordinal) {
  if (ordinal != 0) not_modelled("a second device");
  return cudaSuccess;
}
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return device_prefers_cache = is_for_cache(preference), cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* all, int ordinal) {
  if (all == nullptr) refuse("cudaGetDeviceProperties is given a null pointer");
  *all = properties();
  return cudaSetDevice(ordinal);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  const cudaDeviceProp all = properties();
  const std::map<cudaDeviceAttr, std::size_t> known{
      {cudaDevAttrComputeCapabilityMajor, all.major},
      {cudaDevAttrComputeCapabilityMinor, all.minor},
      {cudaDevAttrMultiProcessorCount, all.multiProcessorCount},
      {cudaDevAttrWarpSize, all.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, all.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, all.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, all.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, all.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, all.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, all.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, all.maxGridSize[2]},
      {cudaDevAttrMaxThreadsPerMultiProcessor, all.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, all.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxRegistersPerBlock, all.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, all.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, all.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, all.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, all.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, all.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, all.totalConstMem},
      {cudaDevAttrL2CacheSize, all.l2CacheSize},
      {cudaDevAttrConcurrentKernels, all.concurrentKernels},
      {cudaDevAttrUnifiedAddressing, all.unifiedAddressing},
      {cudaDevAttrCooperativeLaunch, all.cooperativeLaunch},
      {cudaDevAttrMemoryPoolsSupported, all.memoryPoolsSupported},
      {cudaDevAttrAsyncEngineCount, all.asyncEngineCount},
      {cudaDevAttrGlobalMemoryBusWidth, all.memoryBusWidth},
      {cudaDevAttrMaxPitch, all.memPitch},
      {cudaDevAttrTextureAlignment, all.textureAlignment},
      {cudaDevAttrManagedMemory, all.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, all.concurrentManagedAccess},
      {cudaDevAttrCanMapHostMemory, all.canMapHostMemory},
      {cudaDevAttrStreamPrioritiesSupported, all.streamPrioritiesSupported},
      {cudaDevAttrIntegrated, all.integrated},
      {cudaDevAttrClusterLaunch, all.clusterLaunch},
      {cudaDevAttrMaxPersistingL2CacheSize, all.persistingL2CacheMaxSize},
      {cudaDevAttrMaxAccessPolicyWindowSize, all.accessPolicyMaxWindowSize},
      {cudaDevAttrPageableMemoryAccess, all.pageableMemoryAccess},
      {cudaDevAttrComputeMode, cudaComputeModeDefault},
      {cudaDevAttrClockRate, 1000 * device().clock_mhz},
      {cudaDevAttrMemoryClockRate, 1000 * device().memory_clock_mhz},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, device().single_to_double_ratio},
  };
  if (known.count(attribute) == 0) not_modelled("device attribute " + std::to_string(attribute));
  *value = static_cast<int>(known.at(attribute));
  return cudaSetDevice(ordinal);
}

}  // extern "C"
