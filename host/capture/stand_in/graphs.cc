// Graphs. A node keeps a request, and makes it each time the graph is launched, so kerneq sees only streams and events.
//
// A chain of nodes runs in one stream: the first in the stream of the launch, and each other in a stream of its own.

namespace {

using Nodes = std::set<std::size_t>;

struct Node {
  Nodes dependencies;
  cudaGraphNodeType kind = cudaGraphNodeTypeEmpty;
  std::function<void(cudaStream_t)> run;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<cudaGraphNode_t> handles;  ///< of the nodes
  std::vector<cudaStream_t> branches;    ///< kept from one launch to the next
  std::uint64_t last_launch = 0;         ///< the record of an event
  bool is_copy = false;                  ///< as an executable graph is, whose nodes keep their handles
};
std::map<const void*, Graph> graphs;

/// A point in a capture: what the next work in a stream depends on, or what an event stands for.
struct Frontier {
  cudaGraph_t graph;
  Nodes nodes;
};
struct Capture {
  std::uint64_t origin;
  cudaStreamCaptureMode mode;
};
std::map<cudaGraph_t, Capture> captures;
std::map<std::uint64_t, Frontier> capturing_streams;
std::map<std::uint64_t, Frontier> captured_records;

template <class Handle>
Handle new_graph(Graph graph = {}) {
  const auto handle = reinterpret_cast<Handle>(++last_handle);
  graphs[handle] = std::move(graph);
  return handle;
}

Graph& graph_at(const void* handle) {
  if (graphs.count(handle) == 0) refuse("the graph was never created, or has been destroyed");
  return graphs[handle];
}

std::size_t position_in(const Graph& graph, cudaGraphNode_t node) {
  const auto found = std::lower_bound(graph.handles.begin(), graph.handles.end(), node);
  if (found == graph.handles.end() || *found != node) refuse("the node is not one of that graph");
  return found - graph.handles.begin();
}

cudaGraphNode_t add_node(Graph& graph, Node node) {
  graph.nodes.push_back(std::move(node));
  return graph.handles.emplace_back(reinterpret_cast<cudaGraphNode_t>(++last_handle));
}

bool is_capturing(std::uint64_t stream) { return capturing_streams.count(stream) != 0; }

void capture_work(std::uint64_t stream, cudaGraphNodeType kind, std::function<void(cudaStream_t)> run) {
  Frontier& frontier = capturing_streams.at(stream);
  Graph& graph = graph_at(frontier.graph);
  add_node(graph, {frontier.nodes, kind, std::move(run)});
  frontier.nodes = {graph.nodes.size() - 1};
}

bool capture_wait(std::uint64_t stream, std::uint64_t record) {
  const auto event = captured_records.find(record);
  if (event == captured_records.end()) {
    if (is_capturing(stream) && record != 0) refuse("a stream that is being captured waits for work outside its graph");
    return is_capturing(stream);
  }
  const Frontier& awaited = event->second;
  if (captures.count(awaited.graph) == 0) refuse("the event was recorded in a capture that has ended");
  Frontier& frontier = capturing_streams.try_emplace(stream, awaited).first->second;
  if (stream == kLegacyStream || frontier.graph != awaited.graph)
    refuse("an event of a capture is waited for in the legacy stream, or in another capture");
  frontier.nodes.insert(awaited.nodes.begin(), awaited.nodes.end());
  return true;
}

/// The rules are in the programming guide, under "Prohibited and Unhandled Operations".
void check_beside_captures(const Record& request) {
  const Verb verb = request.verb;
  if (verb == Verb::join_event && captured_records.count(request.numbers[0]) != 0)
    refuse("the host waits for an event that was recorded in a capture");
  for (const auto& [stream, frontier] : capturing_streams) {
    if (verb == Verb::join_device || (verb == Verb::join_stream && request.numbers[0] == stream))
      refuse("the host waits for a stream that is being captured");
    if ((verb == Verb::allocate || verb == Verb::free) && captures[frontier.graph].mode != cudaStreamCaptureModeRelaxed)
      refuse("memory is allocated or freed during a capture that is not cudaStreamCaptureModeRelaxed");
    if ((verb == Verb::allocate_on_stream || verb == Verb::free_on_stream) && request.numbers[1] == stream)
      not_modelled("a graph that allocates or frees memory");
    const bool uses_stream = is_device_work(verb) || verb == Verb::record_event || verb == Verb::join_stream;
    if (uses_stream && request.numbers[0] == kLegacyStream && non_blocking_streams.count(stream) == 0)
      refuse("the legacy stream is used while a blocking stream is being captured");
  }
}

bool is_captured(const Record& request) {
  check_beside_captures(request);
  const Numbers& numbers = request.numbers;
  if (request.verb == Verb::wait_for_event) return capture_wait(numbers[0], numbers[1]);
  if ((!is_device_work(request.verb) && request.verb != Verb::record_event) || !is_capturing(numbers[0])) return false;
  if (request.verb == Verb::record_event) return captured_records[numbers[1]] = capturing_streams[numbers[0]], true;
  const cudaGraphNodeType kind = request.verb == Verb::set    ? cudaGraphNodeTypeMemset
                                 : request.verb == Verb::copy ? cudaGraphNodeTypeMemcpy
                                                              : cudaGraphNodeTypeKernel;
  capture_work(numbers[0], kind, [kept = request](cudaStream_t stream) {
    Numbers moved = kept.numbers;
    moved[0] = stream_number(stream);
    note(kept.verb, moved, kept.text, kept.frames);
  });
  return true;
}

/// A graph reads and writes the host's memory when it is launched.
bool is_captured(const Copy& copy, cudaMemcpyKind kind) {
  if (!is_capturing(stream_number(copy.stream))) return false;
  if (!copy.asynchronous) refuse("the host waits for a stream that is being captured");
  for (const void* end : {copy.from, static_cast<const void*>(copy.to)}) {
    if (is_on_host(end) && !is_page_locked(number(end))) not_modelled("a graph that copies pageable memory");
  }
  if (!is_on_host(copy.from) && !is_on_host(copy.to)) return false;
  capture_work(stream_number(copy.stream), cudaGraphNodeTypeMemcpy, [later = copy, kind](cudaStream_t stream) mutable {
    later.stream = stream;
    later.run(kind);
  });
  return true;
}

/// The node that `work` would be captured as.
template <class Work>
Node node_for(Work work) {
  const std::uint64_t stream = ++last_handle;
  streams.insert(stream);
  non_blocking_streams.insert(stream);
  const auto scratch = new_graph<cudaGraph_t>();
  capturing_streams[stream] = {scratch, {}};
  work(reinterpret_cast<cudaStream_t>(stream));
  capturing_streams.erase(stream);
  const std::vector<Node> made = std::move(graphs.extract(scratch).mapped().nodes);
  return made.empty() ? Node{} : made.front();
}

Node kernel_node(const cudaKernelNodeParams& launch) {
  if (launch.extra != nullptr) not_modelled("a kernel node whose arguments are in `extra`");
  return node_for([&](cudaStream_t stream) {
    cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, launch.sharedMemBytes, stream);
  });
}

cudaError_t add_after(cudaGraphNode_t* handle, cudaGraph_t to, const cudaGraphNode_t* dependencies, std::size_t count,
                      Node node) {
  Graph& graph = graph_at(to);
  for (std::size_t i = 0; i < count; ++i) node.dependencies.insert(position_in(graph, dependencies[i]));
  return *handle = add_node(graph, std::move(node)), cudaSuccess;
}

/// Each node comes after its dependencies.
std::vector<std::size_t> sorted(const Graph& graph) {
  std::vector<std::size_t> result;
  std::vector<bool> is_placed(graph.nodes.size());
  while (result.size() < graph.nodes.size()) {
    const std::size_t before = result.size();
    for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
      const Nodes& needs = graph.nodes[i].dependencies;
      if (is_placed[i] || !std::all_of(needs.begin(), needs.end(), [&](std::size_t j) { return is_placed[j]; }))
        continue;
      is_placed[i] = true;
      result.push_back(i);
    }
    if (result.size() == before) refuse("the dependencies of the graph have a cycle");
  }
  return result;
}

std::uint64_t mark(cudaStream_t stream) {
  const std::uint64_t record = ++last_handle;
  return note(Verb::record_event, {stream_number(stream), record}), record;
}
void await(cudaStream_t stream, std::uint64_t record) { note(Verb::wait_for_event, {stream_number(stream), record}); }

void launch_graph(Graph& graph, cudaStream_t stream) {
  // A node extends a chain that ends in one of its dependencies. Only edges between chains need events.
  const std::vector<std::size_t> sequence = sorted(graph);
  std::vector<std::size_t> chain_of(sequence.size());
  std::vector<std::size_t> ends;
  std::map<std::size_t, std::uint64_t> marks;
  for (const std::size_t i : sequence) {
    const Nodes& needs = graph.nodes[i].dependencies;
    chain_of[i] = std::find_first_of(ends.begin(), ends.end(), needs.begin(), needs.end()) - ends.begin();
    ends.resize(std::max(ends.size(), chain_of[i] + 1));
    ends[chain_of[i]] = i;
    for (const std::size_t need : needs) {
      if (chain_of[need] != chain_of[i]) marks[need] = 0;
    }
  }

  // The launches of one graph are ordered, in whatever streams they are.
  if (graph.last_launch != 0) await(stream, graph.last_launch);
  while (graph.branches.size() + 1 < ends.size())
    cudaStreamCreateWithFlags(&graph.branches.emplace_back(), cudaStreamNonBlocking);
  const std::uint64_t start = ends.size() > 1 ? mark(stream) : 0;
  for (std::size_t chain = 1; chain < ends.size(); ++chain) await(graph.branches[chain - 1], start);
  const std::size_t first_loan = loans.size();
  for (const std::size_t i : sequence) {
    const cudaStream_t own = chain_of[i] == 0 ? stream : graph.branches[chain_of[i] - 1];
    for (const std::size_t need : graph.nodes[i].dependencies) {
      if (chain_of[need] != chain_of[i]) await(own, marks[need]);
    }
    if (graph.nodes[i].run) graph.nodes[i].run(own);
    if (marks.count(i) != 0) marks[i] = mark(own);
  }
  for (std::size_t chain = 1; chain < ends.size(); ++chain) await(stream, mark(graph.branches[chain - 1]));
  for (std::size_t i = first_loan; i < loans.size(); ++i) loans[i].stream = stream_number(stream);
  graph.last_launch = mark(stream);
}

/// Whether the capture's first stream has waited for all of the graph.
bool is_joined(const Graph& graph, Nodes awaited) {
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    if (awaited.count(i) == 0) return false;
    awaited.insert(graph.nodes[i].dependencies.begin(), graph.nodes[i].dependencies.end());
  }
  return true;
}

cudaError_t set_kernel(Node& node, const cudaKernelNodeParams& launch) {
  if (node.kind != cudaGraphNodeTypeKernel) refuse("the node is not a kernel's");
  return node.run = kernel_node(launch).run, cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  if (flags != 0) refuse("the flags of cudaGraphCreate must be 0");
  return *graph = new_graph<cudaGraph_t>(), cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return graphs.erase(graph) != 0 ? cudaSuccess : last_error = cudaErrorInvalidValue;
}
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  Graph copy;
  for (const Node& node : graph_at(original).nodes) add_node(copy, node);
  return *clone = new_graph<cudaGraph_t>(std::move(copy)), cudaSuccess;
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  const std::vector<cudaGraphNode_t>& handles = graph_at(graph).handles;
  if (nodes == nullptr) return *count = handles.size(), cudaSuccess;
  std::fill_n(nodes, *count, nullptr);
  std::copy_n(handles.begin(), *count = std::min(*count, handles.size()), nodes);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const std::uint64_t origin = stream_number(stream);
  if (origin == kLegacyStream || is_capturing(origin))
    refuse("a capture cannot begin in the legacy stream, or in one that is being captured");
  const auto graph = new_graph<cudaGraph_t>();
  captures[graph] = {origin, mode};
  return capturing_streams[origin] = {graph, {}}, cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::uint64_t origin = stream_number(stream);
  if (!is_capturing(origin) || captures[capturing_streams[origin].graph].origin != origin)
    refuse("no capture has begun in this stream");
  const Frontier last = capturing_streams[origin];
  captures.erase(last.graph);
  for (auto each = capturing_streams.begin(); each != capturing_streams.end();)
    each = each->second.graph == last.graph ? capturing_streams.erase(each) : std::next(each);
  if (!is_joined(graph_at(last.graph), last.nodes))
    refuse("the capture ends before its first stream has waited for the work in the streams that it forked");
  return *graph = last.graph, cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = is_capturing(stream_number(stream)) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                  std::size_t count) {
  return add_after(node, graph, dependencies, count, {});
}
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                   std::size_t count, const cudaKernelNodeParams* launch) {
  return add_after(node, graph, dependencies, count, kernel_node(*launch));
}
cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                     std::size_t count, void* to, const void* from, std::size_t bytes,
                                     cudaMemcpyKind kind) {
  return add_after(node, graph, dependencies, count,
                   node_for([&](cudaStream_t stream) { cudaMemcpyAsync(to, from, bytes, kind, stream); }));
}
cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                   std::size_t count, const cudaMemcpy3DParms* copy) {
  const cudaExtent& extent = copy->extent;
  if (copy->srcArray != nullptr || copy->dstArray != nullptr || extent.depth != 1)
    not_modelled("a copy node with an array, or with three dimensions");
  const auto start = [](const cudaPitchedPtr& memory, const cudaPos& place) {
    return static_cast<char*>(memory.ptr) + (place.z * memory.ysize + place.y) * memory.pitch + place.x;
  };
  const auto pitch = [&](const cudaPitchedPtr& memory) { return extent.height > 1 ? memory.pitch : extent.width; };
  return add_after(node, graph, dependencies, count, node_for([&](cudaStream_t stream) {
                     cudaMemcpy2DAsync(start(copy->dstPtr, copy->dstPos), pitch(copy->dstPtr),
                                       start(copy->srcPtr, copy->srcPos), pitch(copy->srcPtr), extent.width,
                                       extent.height, copy->kind, stream);
                   }));
}
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                   std::size_t count, const cudaMemsetParams* set) {
  const unsigned size = set->elementSize;
  if (size != 1 && size != 2 && size != 4) refuse("the elements of a memset node must have 1, 2 or 4 bytes");
  if ((set->value ^ (set->value & 0xff) * 0x01010101U) << (32 - 8 * size) != 0)
    not_modelled("a memset node whose value has different bytes");
  const std::size_t width = set->width * size;
  return add_after(node, graph, dependencies, count, node_for([&](cudaStream_t stream) {
                     cudaMemset2DAsync(set->dst, set->height > 1 ? set->pitch : width, set->value, width, set->height,
                                       stream);
                   }));
}
cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                       std::size_t count, cudaGraph_t child) {
  const auto run = [copy = graph_at(child)](cudaStream_t stream) mutable { launch_graph(copy, stream); };
  return add_after(node, graph, dependencies, count, {{}, cudaGraphNodeTypeGraph, run});
}
#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* edges, std::size_t count) {
  constexpr cudaGraphEdgeData kPlain{};
  for (std::size_t i = 0; edges != nullptr && i < count; ++i) {
    if (std::memcmp(&edges[i], &kPlain, sizeof kPlain) != 0) not_modelled("a programmatic edge of a graph");
  }
#else
cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     std::size_t count) {
#endif
  Graph& graph = graph_at(handle);
  for (std::size_t i = 0; i < count; ++i)
    graph.nodes[position_in(graph, to[i])].dependencies.insert(position_in(graph, from[i]));
  return cudaSuccess;
}
cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* launch) {
  for (auto& [handle, graph] : graphs) {
    if (!graph.is_copy && std::binary_search(graph.handles.begin(), graph.handles.end(), node))
      return set_kernel(graph.nodes[position_in(graph, node)], *launch);
  }
  refuse("the node is not one of any graph");
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0) not_modelled("a graph that the device launches");
  sorted(graph_at(graph));
  *executable = new_graph<cudaGraphExec_t>(graph_at(graph));
  return graph_at(*executable).is_copy = true, cudaSuccess;
}
#if CUDART_VERSION >= 12000
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* result) {
  std::vector<Node>& nodes = graph_at(executable).nodes;
  const std::vector<Node>& updated = graph_at(graph).nodes;
  const auto is_alike = [](const Node& a, const Node& b) {
    return a.kind == b.kind && a.dependencies == b.dependencies;
  };
  *result = {};
  if (std::equal(nodes.begin(), nodes.end(), updated.begin(), updated.end(), is_alike))
    return nodes = updated, cudaSuccess;
  result->result = cudaGraphExecUpdateErrorTopologyChanged;
  return last_error = cudaErrorGraphExecUpdateFailure;
}
#endif
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  Graph& graph = graph_at(executable);
  return set_kernel(graph.nodes[position_in(graph, node)], *launch);
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(reinterpret_cast<cudaGraph_t>(executable));
}
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t) { return graph_at(executable), cudaSuccess; }
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (is_capturing(stream_number(stream))) not_modelled("the launch of a graph during a capture");
  return launch_graph(graph_at(executable), stream), cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const auto run = [=](cudaStream_t) {
    assume("a host function in a stream runs as soon as it is enqueued, and the host learns nothing from when it runs");
    function(data);
  };
  is_capturing(stream_number(stream)) ? capture_work(stream_number(stream), cudaGraphNodeTypeHost, run) : run(stream);
  return cudaSuccess;
}
cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                 std::size_t count, const cudaHostNodeParams* call) {
  return add_after(node, graph, dependencies, count,
                   node_for([&](cudaStream_t stream) { cudaLaunchHostFunc(stream, call->fn, call->userData); }));
}

}  // extern "C"
