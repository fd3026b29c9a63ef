// Ways to compute y = 2x + 1 with graphs, polling and the thread's own stream, each with a switch for a fault.
constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(float);

__global__ void affine(const float* x, float* y, float scale, float shift) {
  y[threadIdx.x] = scale * x[threadIdx.x] + shift;
}
__global__ void add(const float* a, const float* b, float* y) { y[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }

static float* allocate() {
  float* memory;
  cudaMalloc(&memory, kBytes);
  return memory;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
}

template <class Work>
static cudaGraph_t captured(Work work) {
  const cudaStream_t stream = new_stream(cudaStreamDefault);
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work(stream);
  cudaStreamEndCapture(stream, &graph);
  return graph;
}

static cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  cudaGraphInstantiate(&executable, graph);
  return executable;
}

/// The fault joins the branch only after its result is used.
void forked(const float* x, float* y, bool is_faulty) {
  float *a = allocate(), *b = allocate();
  const cudaStream_t side = new_stream();
  const cudaGraph_t graph = captured([&](cudaStream_t stream) {
    follow(side, stream);
    affine<<<1, kCount, 0, stream>>>(x, a, 1, 0);
    affine<<<1, kCount, 0, side>>>(x, b, 1, 1);
    if (!is_faulty) follow(stream, side);
    add<<<1, kCount, 0, stream>>>(a, b, y);
    follow(stream, side);
  });
  cudaGraphLaunch(instantiated(graph), nullptr);
}

/// Capturing runs nothing, and each launch runs it all, in order even in different streams.
void replayed(const float* x, float* y, bool is_faulty) {
  affine<<<1, kCount>>>(x, y, 0, 1);
  cudaDeviceSynchronize();
  const cudaGraphExec_t executable =
      instantiated(captured([&](cudaStream_t stream) { add<<<1, kCount, 0, stream>>>(x, y, y); }));
  for (int i = 0; i < (is_faulty ? 1 : 2); ++i) cudaGraphLaunch(executable, new_stream());
}

void updated(const float* x, float* y, bool is_faulty) {
  const auto with = [&](float shift) {
    return captured([&](cudaStream_t stream) { affine<<<1, kCount, 0, stream>>>(x, y, 2, shift); });
  };
  const cudaGraphExec_t executable = instantiated(with(5));
  cudaGraphExecUpdateResultInfo result;
  if (!is_faulty) cudaGraphExecUpdate(executable, with(1), &result);
  cudaGraphLaunch(executable, nullptr);
}

/// The nodes are made before those that they depend on. The fault leaves out an edge.
void by_nodes(const float* x, float* y, bool is_faulty) {
  float *copy = allocate(), *zeros = allocate();
  float scale = 3, shift = 1;
  void* of_add[]{&copy, &zeros, &y};
  void* of_affine[]{&y, &y, &scale, &shift};
  const cudaKernelNodeParams adding{(void*)add, 1, kCount, 0, of_add}, scaling{(void*)affine, 1, kCount, 0, of_affine};
  const cudaMemsetParams clearing{zeros, 0, 0, 4, kCount, 1};
  cudaGraph_t graph;
  cudaGraphNode_t sum, last, first[2];
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&sum, graph, nullptr, 0, &adding);
  cudaGraphAddKernelNode(&last, graph, &sum, 1, &scaling);
  cudaGraphAddMemcpyNode1D(&first[0], graph, nullptr, 0, copy, x, kBytes, cudaMemcpyDeviceToDevice);
  cudaGraphAddMemsetNode(&first[1], graph, nullptr, 0, &clearing);
  const cudaGraphNode_t sums[]{sum, sum};
  cudaGraphAddDependencies(graph, first, sums, nullptr, is_faulty ? 1 : 2);
  const cudaGraphExec_t executable = instantiated(graph);
  scale = 2;
  cudaGraphExecKernelNodeSetParams(executable, last, &scaling);
  cudaGraphLaunch(executable, nullptr);
}

/// A graph copies what the host's memory holds when it is launched, here after a host function has filled it.
void late_upload(const float* x, float* y, bool is_faulty) {
  float *ones = allocate(), *host;
  cudaMallocHost(&host, kBytes);
  for (int i = 0; i < kCount; ++i) host[i] = 0;
  const auto fill = [](void* memory) {
    for (int i = 0; i < kCount; ++i) static_cast<float*>(memory)[i] = 1;
  };
  const cudaGraph_t graph = captured([&](cudaStream_t stream) {
    if (!is_faulty) cudaLaunchHostFunc(stream, fill, host);
    cudaMemcpyAsync(ones, host, kBytes, cudaMemcpyHostToDevice, stream);
    affine<<<1, kCount, 0, stream>>>(x, y, 2, 0);
    add<<<1, kCount, 0, stream>>>(y, ones, y);
  });
  cudaGraphLaunch(instantiated(graph), nullptr);
}

/// The fault asks once, and goes on whatever the answer.
void polled(const float* x, float* y, bool is_faulty) {
  const cudaStream_t first = new_stream();
  affine<<<1, kCount, 0, first>>>(x, y, 2, 0);
  while (cudaStreamQuery(first) == cudaErrorNotReady && !is_faulty) {
  }
  affine<<<1, kCount, 0, new_stream()>>>(y, y, 1, 1);
}

/// It counts on the legacy stream, which the thread's own is not.
void default_stream(const float* x, float* y, bool is_faulty) {
  cudaMemcpy(y, x, kBytes, cudaMemcpyDeviceToDevice);
  affine<<<1, kCount>>>(y, y, 2, 0);
  if (!is_faulty) cudaStreamSynchronize(nullptr);
  affine<<<1, kCount, 0, new_stream(cudaStreamDefault)>>>(y, y, 1, 1);
}

void on_processors(const float* x, float* y, int expected) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  affine<<<1, kCount>>>(x, y, 2, properties.multiProcessorCount + 1000 * properties.major == expected);
}

void misuse(const float* x, float* y, int how) {
  const cudaStream_t side = new_stream();
  captured([&](cudaStream_t stream) {
    if (how == 0) cudaStreamSynchronize(stream);
    if (how == 1) allocate();
    if (how == 2) cudaMemsetAsync(y, 0, kBytes, cudaStreamLegacy);
    if (how == 3) follow(side, stream), affine<<<1, kCount, 0, side>>>(x, y, 2, 1);
    if (how == 4) follow(stream, side);
  });
}
