// CUB's collectives, each beside a loop that says what it should do. Every algorithm of a family fills one row of y.
// With `faulty`, the calling code makes one mistake.
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>

constexpr int kThreads = 64, kItems = 4, kTile = kThreads * kItems;

static int cdiv(int a, int b) { return (a + b - 1) / b; }

// ---- References

__global__ void group_sums(const float* x, float* y, int n, int group) {
  float sum = 0;
  for (int i = blockIdx.x * group; i < min(n, (blockIdx.x + 1) * group); ++i) sum += x[i];
  y[blockIdx.x] = sum;
}

__global__ void group_scans(const float* x, float* y, int group) {
  const int end = blockIdx.x * group + threadIdx.x;
  float sum = 0;
  for (int i = blockIdx.x * group; i <= end; ++i) sum += x[i];
  y[end] = sum;
}

// Where item i of the blocked order lies in memory, if groups of `threads` hold stripes.
__device__ int striped(int i, int threads) {
  const int within = i % (threads * kItems);
  return i - within + within % kItems * threads + within / kItems;
}

__global__ void load_naive(const float* x, float* y, int n, int stripe) {
  const int i = blockIdx.x * kTile + threadIdx.x, at = stripe ? striped(i, stripe) : i;
  y[i] = at < n ? x[at] : -1;
}

__global__ void store_naive(const float* x, float* y, int n, int stripe) {
  const int i = blockIdx.x * kTile + threadIdx.x, at = stripe ? striped(i, stripe) : i;
  if (at < n) y[at] = x[i];
}

// ---- Warps. A width that is no power of two goes through shared memory, and takes a warp for each group.

template <int kWidth>
__global__ void warp_reduce_kernel(const float* x, float* y, bool faulty) {
  constexpr int kLanes = kWidth == 24 ? 32 : kWidth, kGroups = kThreads / kLanes;
  using Reduce = cub::WarpReduce<float, kWidth>;
  __shared__ typename Reduce::TempStorage storage[kGroups];
  const int own = threadIdx.x / kLanes, lane = threadIdx.x % kLanes, group = blockIdx.x * kGroups + own;
  if (lane >= kWidth) return;
  const float sum = Reduce(storage[faulty ? 0 : own]).Sum(x[group * kWidth + lane]);
  if (lane == 0) y[group] = sum;
}

void warp_reduce(const float* x, float* y, int n, bool faulty) {
  warp_reduce_kernel<32><<<n / 64, kThreads>>>(x, y, faulty);
  warp_reduce_kernel<8><<<n / 64, kThreads>>>(x, y + n, faulty);
  warp_reduce_kernel<24><<<n / 48, kThreads>>>(x, y + 2 * n, faulty);
}

void warp_reduce_naive(const float* x, float* y, int n) {
  for (const int width : {32, 8, 24}) group_sums<<<n / width, 1>>>(x, y, n, width), y += n;
}

template <int kWidth>
__global__ void warp_scan_kernel(const float* x, float* y, bool faulty) {
  constexpr int kLanes = kWidth == 24 ? 32 : kWidth, kGroups = kThreads / kLanes;
  using Scan = cub::WarpScan<float, kWidth>;
  __shared__ typename Scan::TempStorage storage[kGroups];
  const int own = threadIdx.x / kLanes, lane = threadIdx.x % kLanes, i = (blockIdx.x * kGroups + own) * kWidth + lane;
  if (lane >= kWidth) return;
  if (faulty) {
    Scan(storage[own]).ExclusiveSum(x[i], y[i]);
  } else {
    Scan(storage[own]).InclusiveSum(x[i], y[i]);
  }
}

void warp_scan(const float* x, float* y, int n, bool faulty) {
  warp_scan_kernel<32><<<n / 64, kThreads>>>(x, y, faulty);
  warp_scan_kernel<8><<<n / 64, kThreads>>>(x, y + n, faulty);
  warp_scan_kernel<24><<<n / 48, kThreads>>>(x, y + 2 * n, faulty);
}

void warp_scan_naive(const float* x, float* y, int n) {
  for (const int width : {32, 8, 24}) group_scans<<<n / width, width>>>(x, y, width), y += n;
}

// ---- Blocks

template <cub::BlockReduceAlgorithm kAlgorithm>
__global__ void block_reduce_kernel(const float* x, float* y, int n, bool faulty) {
  using Reduce = cub::BlockReduce<float, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage storage;
  float total = 0;
  for (int begin = blockIdx.x * kTile; begin < min(n, (blockIdx.x + 1) * kTile); begin += kThreads) {
    const float item = begin + threadIdx.x < n ? x[begin + threadIdx.x] : 1;
    total += n - begin < kThreads ? Reduce(storage).Sum(item, n - begin) : Reduce(storage).Sum(item);
    if (!faulty) __syncthreads();
  }
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

void block_reduce(const float* x, float* y, int n, bool faulty) {
  for (const auto kernel : {block_reduce_kernel<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>,
                            block_reduce_kernel<cub::BLOCK_REDUCE_RAKING>,
                            block_reduce_kernel<cub::BLOCK_REDUCE_WARP_REDUCTIONS>}) {
    kernel<<<cdiv(n, kTile), kThreads>>>(x, y, n, faulty);
    y += cdiv(n, kTile);
  }
}

void block_reduce_naive(const float* x, float* y, int n) {
  for (int row = 0; row < 3; ++row) group_sums<<<cdiv(n, kTile), 1>>>(x, y + row * cdiv(n, kTile), n, kTile);
}

// Scans two halves of a tile, and carries the first's total into the second.
template <cub::BlockScanAlgorithm kAlgorithm>
__global__ void block_scan_kernel(const float* x, float* y, bool faulty) {
  using Scan = cub::BlockScan<float, kThreads, kAlgorithm>;
  __shared__ typename Scan::TempStorage storage;
  const int i = blockIdx.x * kTile + 2 * threadIdx.x, j = i + kTile / 2;
  float first[2] = {x[i], x[i + 1]}, second[2] = {x[j], x[j + 1]}, carry;
  Scan(storage).InclusiveSum(first, first, carry);
  if (!faulty) __syncthreads();
  Scan(storage).ExclusiveSum(second, second);
  for (int k = 0; k < 2; ++k) y[i + k] = first[k], y[j + k] = carry + second[k] + x[j + k];
}

void block_scan(const float* x, float* y, int n, bool faulty) {
  for (const auto kernel : {block_scan_kernel<cub::BLOCK_SCAN_RAKING>, block_scan_kernel<cub::BLOCK_SCAN_RAKING_MEMOIZE>,
                            block_scan_kernel<cub::BLOCK_SCAN_WARP_SCANS>}) {
    kernel<<<n / kTile, kThreads>>>(x, y, faulty);
    y += n;
  }
}

void block_scan_naive(const float* x, float* y, int n) {
  for (int row = 0; row < 3; ++row) group_scans<<<n / kTile, kTile>>>(x, y + row * n, kTile);
}

// ---- Loads and stores, by groups of kGroup threads. The last tile is ragged.

template <class Load, int kGroup>
__global__ void load_kernel(const float* x, float* y, int n, bool faulty) {
  __shared__ typename Load::TempStorage storage[kThreads / kGroup];
  const int own = threadIdx.x / kGroup, begin = blockIdx.x * kTile + own * kGroup * kItems;
  float items[kItems];
  if (faulty || n - begin >= kGroup * kItems) {
    Load(storage[own]).Load(x + begin, items);
  } else {
    Load(storage[own]).Load(x + begin, items, n - begin, -1.0f);
  }
  for (int k = 0; k < kItems; ++k) y[blockIdx.x * kTile + threadIdx.x * kItems + k] = items[k];
}

template <class Store, int kGroup>
__global__ void store_kernel(const float* x, float* y, int n, bool faulty) {
  __shared__ typename Store::TempStorage storage[kThreads / kGroup];
  const int own = threadIdx.x / kGroup, begin = blockIdx.x * kTile + own * kGroup * kItems;
  float items[kItems];
  for (int k = 0; k < kItems; ++k) items[k] = x[blockIdx.x * kTile + threadIdx.x * kItems + k];
  if (n - begin >= kGroup * kItems) {
    Store(storage[own]).Store(y + begin, items);
  } else {
    Store(storage[own]).Store(y + begin, items, n - begin - faulty);
  }
}

using Mover = void (*)(const float*, float*, int, bool);

static void move_by_each(std::initializer_list<Mover> kernels, const float* x, float* y, int n, bool faulty) {
  for (const Mover kernel : kernels) kernel<<<cdiv(n, kTile), kThreads>>>(x, y, n, faulty), y += cdiv(n, kTile) * kTile;
}

// The second algorithm of each list is the striped one.
void move_naive(const float* x, float* y, int n, bool stores, int algorithms, int group) {
  for (int row = 0; row < algorithms; ++row, y += cdiv(n, kTile) * kTile) {
    (stores ? store_naive : load_naive)<<<cdiv(n, kTile), kTile>>>(x, y, n, row == 1 ? group : 0);
  }
}

#define WARP_LOAD(name) load_kernel<cub::WarpLoad<float, kItems, cub::WARP_LOAD_##name>, 32>
#define WARP_STORE(name) store_kernel<cub::WarpStore<float, kItems, cub::WARP_STORE_##name>, 32>
#define BLOCK_LOAD(name) load_kernel<cub::BlockLoad<float, kThreads, kItems, cub::BLOCK_LOAD_##name>, kThreads>
#define BLOCK_STORE(name) store_kernel<cub::BlockStore<float, kThreads, kItems, cub::BLOCK_STORE_##name>, kThreads>
#define WARP_ALGORITHMS(F) {F(DIRECT), F(STRIPED), F(VECTORIZE), F(TRANSPOSE)}
#define BLOCK_ALGORITHMS(F) {F(DIRECT), F(STRIPED), F(VECTORIZE), F(TRANSPOSE), F(WARP_TRANSPOSE), F(WARP_TRANSPOSE_TIMESLICED)}

void warp_load(const float* x, float* y, int n, bool faulty) { move_by_each(WARP_ALGORITHMS(WARP_LOAD), x, y, n, faulty); }
void warp_store(const float* x, float* y, int n, bool faulty) { move_by_each(WARP_ALGORITHMS(WARP_STORE), x, y, n, faulty); }
void block_load(const float* x, float* y, int n, bool faulty) { move_by_each(BLOCK_ALGORITHMS(BLOCK_LOAD), x, y, n, faulty); }
void block_store(const float* x, float* y, int n, bool faulty) { move_by_each(BLOCK_ALGORITHMS(BLOCK_STORE), x, y, n, faulty); }

// ---- The whole device

void device_sum(const float* x, float* y, int n, bool faulty) {
  void* storage = nullptr;
  size_t bytes = 0;
  cub::DeviceReduce::Sum(storage, bytes, x, y, n);
  cudaMalloc(&storage, faulty ? 4 : bytes);
  cub::DeviceReduce::Sum(storage, bytes, x, y, n);
  cudaFree(storage);
}

void device_sum_naive(const float* x, float* y, int n) { group_sums<<<1, 1>>>(x, y, n, n); }
