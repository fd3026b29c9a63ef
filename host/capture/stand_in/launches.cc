// Kernels: how nvcc's stubs register and launch them, and what can be asked about them.

namespace {

struct Kernel {
  std::size_t library;
  std::size_t position;  ///< among the functions of its module
  int static_shared;
  int most_threads;
  int registers;  ///< 0 until ptxas has been asked
  std::size_t local_bytes;
  std::size_t constant_bytes;
  Numbers parameter_bytes;
  int most_dynamic_shared;
  int carveout = cudaSharedmemCarveoutDefault;
  bool prefers_cache = false;
  bool allows_large_clusters = false;
};
std::map<std::pair<std::size_t, std::string>, Kernel> kernels;  ///< by library and symbol
std::map<const void*, Kernel*> stubs;

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared;
  cudaStream_t stream;
  Numbers site;
};
std::vector<Configuration> configurations;
/// Of the last `<<<>>>`. The stub that goes on to launch has the line of the kernel's definition.
Numbers chevron_site;

Kernel& kernel_of(const void* stub) {
  if (stubs[stub] == nullptr) give_up("uses a kernel that is not compiled from its source");
  return *stubs[stub];
}

int registers_of(const Kernel& kernel) {
  if (kernel.registers != 0) return kernel.registers;
  note(Verb::needs_registers, {kernel.library, kernel.position});
  if (kernel.registers == 0) abandon();
  return kernel.registers;
}

int most_threads_of(const Kernel& kernel) {
  return std::min({kernel.most_threads, kMostCtaThreads, threads_with_registers(registers_of(kernel))});
}

int resident_ctas(const Kernel& kernel, int threads, std::size_t dynamic_shared) {
  if (threads < 1) refuse("occupancy is asked for a block with no threads");
  if (threads > most_threads_of(kernel) || dynamic_shared > std::size_t(kernel.most_dynamic_shared)) return 0;
  const bool has_all_shared = kernel.carveout == cudaSharedmemCarveoutDefault || kernel.carveout == 100;
  if (!has_all_shared || kernel.prefers_cache || device_prefers_cache)
    not_modelled("the occupancy of a kernel that gives up shared memory for the cache");
  return device().occupancy(threads, registers_of(kernel), kernel.static_shared + int(dynamic_shared));
}

constexpr unsigned kPortableClusterCtas = 8;
/// Of the launch that is being made. It is zeros unless an attribute gives it.
dim3 launch_cluster{0, 0, 0};

dim3 cluster_of(const cudaLaunchConfig_t& launch, const Kernel& kernel) {
  dim3 cluster{0, 0, 0};
  dim3 preferred{0, 0, 0};
  for (const cudaLaunchAttribute* each = launch.attrs; each != launch.attrs + launch.numAttrs; ++each) {
    const auto& size = each->val.clusterDim;
    if (each->id == cudaLaunchAttributeClusterDimension) cluster = {size.x, size.y, size.z};
    if (each->id == cudaLaunchAttributePreferredClusterDimension) preferred = {size.x, size.y, size.z};
  }
  if (preferred.x != 0 && std::tie(preferred.x, preferred.y, preferred.z) != std::tie(cluster.x, cluster.y, cluster.z))
    not_modelled("a launch whose clusters may have either of two sizes");
  if (std::uint64_t{cluster.x} * cluster.y * cluster.z > kPortableClusterCtas && !kernel.allows_large_clusters)
    refuse("the launch is impossible: a cluster of over 8 CTAs needs cudaFuncAttributeNonPortableClusterSizeAllowed");
  return cluster;
}

void check_attribute(const cudaLaunchAttribute& attribute) {
  const cudaLaunchAttributeValue& value = attribute.val;
  switch (attribute.id) {
    case cudaLaunchAttributeClusterDimension:
      if (capability < 90) refuse("the launch is impossible: clusters need sm_90 or later");
      break;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
    case cudaLaunchAttributeCooperative: break;
    case cudaLaunchAttributeAccessPolicyWindow:
      if (const cudaAccessPolicyWindow& window = value.accessPolicyWindow;
          window.num_bytes > std::size_t(properties().accessPolicyMaxWindowSize) || !(window.hitRatio >= 0) ||
          window.hitRatio > 1 || window.missProp == cudaAccessPropertyPersisting) {
        refuse("the access policy window is too large, its hit ratio is not 0 to 1, or its misses persist");
      }
      break;
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributePreferredClusterDimension:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributePriority: break;
    default: not_modelled("launch attribute " + std::to_string(attribute.id));
  }
}

/// Of the launch that is being made.
struct Manner {
  bool is_cooperative = false;
  bool is_programmatic = false;
} launch_manner;

Manner manner_of(const cudaLaunchConfig_t& launch) {
  Manner manner;
  for (const cudaLaunchAttribute* each = launch.attrs; each != launch.attrs + launch.numAttrs; ++each) {
    if (each->id == cudaLaunchAttributeCooperative) manner.is_cooperative = each->val.cooperative != 0;
    // An older device runs the launches one after the other.
    if (each->id == cudaLaunchAttributeProgrammaticStreamSerialization)
      manner.is_programmatic = each->val.programmaticStreamSerializationAllowed != 0 && capability >= 90;
  }
  return manner;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static std::size_t registered = 0;
  if (is_whole_program) library = std::min(registered++, library_paths.size() - 1);
  return new void*;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const char* stub, char*, const char* symbol, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  if (const auto found = kernels.find({library, symbol}); found != kernels.end()) stubs[stub] = &found->second;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared, cudaStream_t stream) {
  configurations.push_back({grid, block, shared, stream, frames()});
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared, cudaStream_t* stream) {
  if (configurations.empty()) refuse("a kernel is called without <<<>>>");
  const Configuration last = std::move(configurations.back());
  configurations.pop_back();
  *grid = last.grid;
  *block = last.block;
  *shared = last.shared;
  *stream = last.stream;
  chevron_site = last.site;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                             cudaStream_t stream) {
  const Kernel& kernel = kernel_of(stub);
  const Manner manner = std::exchange(launch_manner, {});
  Numbers site = chevron_site.empty() ? frames() : std::exchange(chevron_site, {});
  if (shared > std::size_t(kernel.most_dynamic_shared)) {
    deliver({Verb::refused,
             {},
             "the launch is impossible: it asks for " + std::to_string(shared) +
                 " bytes of dynamic shared memory, and the kernel may have " +
                 std::to_string(kernel.most_dynamic_shared) +
                 "; cudaFuncSetAttribute raises that, up to the device's limit",
             site});
    abandon();
  }
  const dim3 cluster = std::exchange(launch_cluster, {0, 0, 0});
  std::string bytes;
  for (const std::uint64_t size : kernel.parameter_bytes) {
    const char* argument = static_cast<const char*>(*arguments++);
    bytes.append(argument, size);
    for (std::uint64_t at = 0, word = 0; at + 8 <= size; at += 8) {
      std::memcpy(&word, argument + at, 8);
      if (is_page_locked(word)) not_modelled("page-locked host memory in a kernel");
    }
  }
  return note(Verb::launch,
              {stream_number(stream), kernel.library, kernel.position, grid.x, grid.y, grid.z, block.x, block.y,
               block.z, shared, cluster.x, cluster.y, cluster.z, manner.is_cooperative, manner.is_programmatic},
              bytes, std::move(site));
}
cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                                        cudaStream_t stream) {
  launch_manner.is_cooperative = true;
  return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* stub, void** arguments) {
  launch_manner = manner_of(*launch);
  std::for_each_n(launch->attrs, launch->numAttrs, check_attribute);
  launch_cluster = cluster_of(*launch, kernel_of(stub));
  return cudaLaunchKernel(stub, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes, launch->stream);
}
cudaError_t __cudaGetKernel(const void** kernel, const void* stub) { return *kernel = stub, cudaSuccess; }
cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}

cudaError_t cudaFuncSetCacheConfig(const void* stub, cudaFuncCache preference) {
  return kernel_of(stub).prefers_cache = is_for_cache(preference), cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  Kernel& kernel = kernel_of(stub);
  switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
      if (value < 0 || value > most_shared_bytes(device().capability) - kernel.static_shared)
        return last_error = cudaErrorInvalidValue;
      kernel.most_dynamic_shared = value;
      return cudaSuccess;
    case cudaFuncAttributePreferredSharedMemoryCarveout:
      if (value < cudaSharedmemCarveoutDefault || value > 100) return last_error = cudaErrorInvalidValue;
      kernel.carveout = value;
      return cudaSuccess;
    case cudaFuncAttributeNonPortableClusterSizeAllowed: return kernel.allows_large_clusters = value != 0, cudaSuccess;
    default: not_modelled("function attribute " + std::to_string(attribute));
  }
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* all, const void* stub) {
  const Kernel& kernel = kernel_of(stub);
  *all = {};
  all->sharedSizeBytes = kernel.static_shared;
  all->maxThreadsPerBlock = most_threads_of(kernel);
  all->maxDynamicSharedSizeBytes = kernel.most_dynamic_shared;
  all->numRegs = registers_of(kernel);
  all->localSizeBytes = kernel.local_bytes;
  all->constSizeBytes = kernel.constant_bytes;
  all->preferredShmemCarveout = kernel.carveout;
  all->ptxVersion = all->binaryVersion = device().capability;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* count, const void* stub, int threads,
                                                          std::size_t shared) {
  return *count = resident_ctas(kernel_of(stub), threads, shared), cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* count, const void* stub, int threads,
                                                                   std::size_t shared, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(count, stub, threads, shared);
}
cudaError_t cudaOccupancyMaxActiveClusters(int* count, const void* stub, const cudaLaunchConfig_t* launch) {
  std::for_each_n(launch->attrs, launch->numAttrs, check_attribute);
  const int threads = launch->blockDim.x * launch->blockDim.y * launch->blockDim.z;
  const Kernel& kernel = kernel_of(stub);
  const dim3 cluster = cluster_of(*launch, kernel);
  // A real GPU may hold fewer, since a cluster must lie within one group of SMs.
  const int ctas = device().processors * resident_ctas(kernel, threads, launch->dynamicSmemBytes);
  return *count = ctas / int(std::max(cluster.x * cluster.y * cluster.z, 1U)), cudaSuccess;
}

}  // extern "C"
