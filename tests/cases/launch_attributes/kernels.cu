// Two launches, of which the second is a programmatic dependent that never waits, or is cooperative.
__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }

void dependent(const float* x, float* held, float* y, int host_waits) {
  twice<<<1, 32>>>(x, held);
  if (host_waits) cudaDeviceSynchronize();
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{1, 32, 0, nullptr, &attribute, 1};
  cudaLaunchKernelEx(&launch, twice, held, y);
}

void cooperative(const float* x, float* y, int ctas, int by_attribute) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t launch{dim3(ctas), 32, 0, nullptr, &attribute, 1};
  void* arguments[] = {&x, &y};
  if (by_attribute) cudaLaunchKernelEx(&launch, twice, x, y);
  if (!by_attribute) cudaLaunchCooperativeKernel(reinterpret_cast<void*>(twice), ctas, 32, arguments);
}
