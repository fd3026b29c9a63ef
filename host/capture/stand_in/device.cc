// The one device that the host code sees. Launches may depend on what it is told, so each answer is an assumption.

namespace {

struct Profile {
  int capability;
  const char* name;
  int processors;
  int threads_per_processor;
  int ctas_per_processor;
  int shared_kib_per_processor;
  int l2_mib;
  std::size_t memory_gib;

  int reserved_shared() const { return capability >= 80 ? 1024 : 0; }
  int most_shared() const { return 1024 * shared_kib_per_processor - reserved_shared(); }
};

constexpr Profile kProfiles[] = {
    {75, "T4", 40, 1024, 16, 64, 4, 16},      {80, "A100", 108, 2048, 32, 164, 40, 80},
    {86, "A10", 72, 1536, 16, 100, 6, 24},    {89, "L40S", 142, 1536, 24, 100, 96, 48},
    {90, "H100", 132, 2048, 32, 228, 50, 80},
};
constexpr int kDefaultShared = 48 * 1024;

int capability = 0;

const Profile& device() {
  static std::set<int> noted;
  for (const Profile& profile : kProfiles) {
    if (profile.capability != capability) continue;
    if (noted.insert(capability).second) {
      note(Verb::asked_about_device, {}, profile.name + (" with " + std::to_string(profile.processors) + " SMs"));
    }
    return profile;
  }
  give_up("asks about the device, and there is no profile of one for sm_" + std::to_string(capability));
}

cudaDeviceProp properties() {
  const Profile& profile = device();
  cudaDeviceProp all{};
  std::snprintf(all.name, sizeof all.name, "NVIDIA %s", profile.name);
  all.major = capability / 10;
  all.minor = capability % 10;
  all.multiProcessorCount = profile.processors;
  all.warpSize = 32;
  all.maxThreadsPerBlock = all.maxThreadsDim[0] = all.maxThreadsDim[1] = 1024;
  all.maxThreadsDim[2] = 64;
  all.maxGridSize[0] = 0x7fffffff;
  all.maxGridSize[1] = all.maxGridSize[2] = 65535;
  all.maxThreadsPerMultiProcessor = profile.threads_per_processor;
  all.maxBlocksPerMultiProcessor = profile.ctas_per_processor;
  all.regsPerBlock = all.regsPerMultiprocessor = 65536;
  all.sharedMemPerBlock = kDefaultShared;
  all.sharedMemPerBlockOptin = profile.most_shared();
  all.sharedMemPerMultiprocessor = 1024 * profile.shared_kib_per_processor;
  all.reservedSharedMemPerBlock = profile.reserved_shared();
  all.totalGlobalMem = profile.memory_gib << 30;
  all.totalConstMem = 65536;
  all.l2CacheSize = profile.l2_mib << 20;
  all.memPitch = 0x7fffffff;
  all.textureAlignment = 512;
  all.concurrentKernels = all.unifiedAddressing = all.managedMemory = all.canMapHostMemory = 1;
  all.cooperativeLaunch = all.memoryPoolsSupported = all.streamPrioritiesSupported = 1;
  all.clusterLaunch = capability >= 90;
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
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* all, int ordinal) {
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
      {cudaDevAttrClusterLaunch, all.clusterLaunch},
  };
  if (known.count(attribute) == 0) not_modelled("device attribute " + std::to_string(attribute));
  *value = static_cast<int>(known.at(attribute));
  return cudaSetDevice(ordinal);
}

}  // extern "C"
