// Indices from data into tensors of real sizes. Faults are planted through arguments, so that this compiles once.
#include <cuda_fp16.h>

constexpr unsigned kAll = 0xffffffffu;

// One thread per element, with 32-bit indices.
__global__ void embedding_flat(const float* table, const int* ids, float* out, int width, int stride) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[ids[i / width] * stride + i % width];
}

// One CTA per token, with 64-bit indices and four elements at a time.
__global__ void embedding_vector(const float* table, const int* ids, float* out, int width, long long stride) {
    const float4* row = reinterpret_cast<const float4*>(table + ids[blockIdx.x] * stride);
    reinterpret_cast<float4*>(out + (size_t)blockIdx.x * width)[threadIdx.x] = row[threadIdx.x];
}

// A shard of the vocabulary holds rows [first, first + rows), and gives 0 for any other id.
__global__ void shard_branch(const half* table, const long long* ids, half* out, int first, int rows) {
    const long long id = ids[blockIdx.x];
    half value = __float2half(0.0f);
    if (id >= first && id < first + rows) value = table[(id - first) * blockDim.x + threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void shard_clamp(const half2* table, const long long* ids, half2* out, int first, int rows) {
    const long long id = ids[blockIdx.x] - first;
    const long long row = min(max(id, 0ll), rows - 1ll);
    const half2 value = table[row * blockDim.x + threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = row == id ? value : __float2half2_rn(0.0f);
}

// out[r][c] = x[r][index[r][c]], or x[index[r][c]][c].
template <int kAxis>
__global__ void gather_flat(const float* x, const long long* index, float* out, int columns, int picks) {
    const long long i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = kAxis == 1 ? x[i / picks * columns + index[i]] : x[index[i] * columns + i % picks];
}

template <int kAxis>
__global__ void gather_rows(const float* x, const long long* index, float* out, int columns, int picks) {
    for (int c = threadIdx.x; c < picks; c += blockDim.x) {
        const int at = blockIdx.x * picks + c, chosen = (int)index[at];
        out[at] = kAxis == 1 ? x[blockIdx.x * columns + chosen] : x[chosen * columns + c];
    }
}

// x[*i], but x[first + step * thread] where *i is `special`.
__global__ void shortcut(const float* x, const int* i, float* out, int special, int first, int step) {
    out[threadIdx.x] = *i == special ? x[first + step * threadIdx.x] : x[*i];
}

// x[i[0]] - x[i[1]], but 0 where the second index is `reach` past the first.
__global__ void difference(const float* x, const int* i, float* out, int reach) {
    *out = i[0] + reach == i[1] ? 0.0f : x[i[0]] - x[i[1]];
}

// Follows a link, and then another.
__global__ void two_links(const int* next, int* out, int skip) { out[threadIdx.x] = next[next[next[threadIdx.x]] + skip]; }

// One thread per row. A negative label, such as -100, is ignored.
__global__ void entropy_serial(const float* logits, const int* labels, float* loss, int classes) {
    const int row = blockIdx.x, label = labels[row];
    float sum = 0.0f;
    for (int j = 0; j < classes; ++j) sum += expf(logits[row * classes + j]);
    loss[row] = label < 0 ? 0.0f : logf(sum) - logits[row * classes + label];
}

__device__ float block_sum(float x, float* room) {
    for (int mask = 16; mask > 0; mask /= 2) x += __shfl_xor_sync(kAll, x, mask);
    if (threadIdx.x % 32 == 0) room[threadIdx.x / 32] = x;
    __syncthreads();
    x = 0.0f;
    for (int warp = 0; warp < blockDim.x / 32; ++warp) x += room[warp];
    return x;
}

// One CTA per row. It skips labels below `least`, or only that one.
template <bool kOnlyThatOne>
__global__ void entropy_block(const float* logits, const int* labels, float* loss, int classes, int least) {
    __shared__ float room[32];
    logits += (size_t)blockIdx.x * classes;
    float sum = 0.0f;
    for (int j = threadIdx.x; j < classes; j += blockDim.x) sum += expf(logits[j]);
    sum = block_sum(sum, room);
    if (threadIdx.x != 0) return;
    const int label = labels[blockIdx.x];
    loss[blockIdx.x] = (kOnlyThatOne ? label == least : label < least) ? 0.0f : logf(sum) - logits[label];
}

// It never loads by the label: the thread that meets the label's logit keeps it.
__global__ void entropy_fused(const float* logits, const int* labels, float* loss, int classes, int searched) {
    __shared__ float room[2][32];
    const int label = labels[blockIdx.x];
    float sum = 0.0f, picked = 0.0f;
    for (int j = threadIdx.x; j < classes; j += blockDim.x) {
        const float logit = logits[blockIdx.x * classes + j];
        sum += expf(logit);
        if (j == label && j < searched) picked = logit;
    }
    sum = block_sum(sum, room[0]);
    picked = block_sum(picked, room[1]);
    if (threadIdx.x == 0) loss[blockIdx.x] = label >= 0 ? logf(sum) - picked : 0.0f;
}

// Decoding with a cache of [page][head][16 slots][32]. A CTA has one head of one sequence.
constexpr int kSlots = 16, kWidth = 32;

__global__ void paged_serial(const float* q, const float* keys, const float* values, const int* pages, const int* lengths,
                             float* out, int most_pages) {
    const int sequence = blockIdx.y, head = blockIdx.x, heads = gridDim.x, row = (sequence * heads + head) * kWidth;
    float total = 0.0f, sum = 0.0f;
    for (int t = 0; t < lengths[sequence]; ++t) {
        const int at = ((pages[sequence * most_pages + t / kSlots] * heads + head) * kSlots + t % kSlots) * kWidth;
        float score = 0.0f;
        for (int d = 0; d < kWidth; ++d) score += q[row + d] * keys[at + d];
        total += expf(score);
        sum += expf(score) * values[at + threadIdx.x];
    }
    out[row + threadIdx.x] = sum / total;
}

// Online softmax, a page at a time. It takes page p & `page_mask` of the table.
__global__ void paged_online(const float* q, const float* keys, const float* values, const int* pages, const int* lengths,
                             float* out, int most_pages, int page_mask) {
    const int sequence = blockIdx.y, heads = gridDim.x, cell = (sequence * heads + blockIdx.x) * kWidth + threadIdx.x;
    const int length = lengths[sequence];
    float top = -INFINITY, total = 0.0f, sum = 0.0f;
    for (int p = 0; p * kSlots < length; ++p) {
        const long long page = pages[sequence * most_pages + (p & page_mask)];
        const long long first = (page * heads + blockIdx.x) * (kSlots * kWidth) + threadIdx.x;
        for (int slot = 0; slot < kSlots && p * kSlots + slot < length; ++slot) {
            float score = q[cell] * keys[first + slot * kWidth];
            for (int mask = 16; mask > 0; mask /= 2) score += __shfl_xor_sync(kAll, score, mask);
            const float next = fmaxf(top, score), scale = expf(top - next), weight = expf(score - next);
            total = total * scale + weight;
            sum = sum * scale + weight * values[first + slot * kWidth];
            top = next;
        }
    }
    out[cell] = sum / total;
}

// out[ids[t]] += x[t], by rows: the embedding's backward pass.
__global__ void add_rows_owner(const float* x, const int* ids, float* out, int tokens) {
    float sum = 0.0f;
    for (int t = 0; t < tokens; ++t)
        if (ids[t] == blockIdx.x) sum += x[t * blockDim.x + threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] += sum;
}

template <bool kAtomic>
__global__ void add_rows_scatter(const float* x, const int* ids, float* out) {
    float* cell = out + ids[blockIdx.x] * blockDim.x + threadIdx.x;
    const float value = x[blockIdx.x * blockDim.x + threadIdx.x];
    if (kAtomic) atomicAdd(cell, value); else *cell += value;
}

__global__ void histogram_global(const unsigned char* data, int* bins) {
    atomicAdd(&bins[data[blockIdx.x * blockDim.x + threadIdx.x]], 1);
}

__global__ void histogram_shared(const unsigned char* data, int* bins, int each) {
    __shared__ int own[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x) own[b] = 0;
    __syncthreads();
    for (int i = 0; i < each; ++i) atomicAdd(&own[data[(blockIdx.x * each + i) * blockDim.x + threadIdx.x]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x) atomicAdd(&bins[b], own[b]);
}

// The first of a row's greatest elements, and its position.
__global__ void argmax_serial(const float* x, float* top, int* where, int n) {
    x += (size_t)blockIdx.x * n;
    float best = x[0];
    int at = 0;
    for (int j = 1; j < n; ++j)
        if (x[j] > best) best = x[j], at = j;
    top[blockIdx.x] = best;
    where[blockIdx.x] = at;
}

template <bool kBreaksTies>
__device__ void keep_better(float& best, int& at, float other, int other_at) {
    if (other > best || (kBreaksTies && other == best && other_at < at)) best = other, at = other_at;
}

template <bool kBreaksTies>
__global__ void argmax_block(const float* x, float* top, int* where, int n) {
    __shared__ float bests[32];
    __shared__ int ats[32];
    float best = -INFINITY;
    int at = -1;
    for (int j = threadIdx.x; j < n; j += blockDim.x) {
        const float value = x[blockIdx.x * n + j];
        if (value > best) best = value, at = j;
    }
    for (int mask = 16; mask > 0; mask /= 2)
        keep_better<kBreaksTies>(best, at, __shfl_xor_sync(kAll, best, mask), __shfl_xor_sync(kAll, at, mask));
    if (threadIdx.x % 32 == 0) bests[threadIdx.x / 32] = best, ats[threadIdx.x / 32] = at;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < blockDim.x / 32; ++warp) keep_better<kBreaksTies>(best, at, bests[warp], ats[warp]);
    top[blockIdx.x] = best;
    where[blockIdx.x] = at;
}

// Pooling over windows of 5 x 5, with the position within the plane. One goes by rows, and one by columns.
template <bool kByColumns, bool kBreaksTies>
__global__ void pool(const float* x, float* top, long long* where, int width) {
    x += (size_t)blockIdx.x * width * width;
    float best = -INFINITY;
    int at = -1;
    for (int a = 0; a < 5; ++a)
        for (int b = 0; b < 5; ++b) {
            const int position = (2 * threadIdx.y + (kByColumns ? b : a)) * width + 2 * threadIdx.x + (kByColumns ? a : b);
            keep_better<kBreaksTies>(best, at, x[position], position);
        }
    const int cell = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    top[cell] = best;
    where[cell] = at;
}

#define USE(...) template __global__ void __VA_ARGS__
USE(gather_flat<0>)(const float*, const long long*, float*, int, int);
USE(gather_flat<1>)(const float*, const long long*, float*, int, int);
USE(gather_rows<0>)(const float*, const long long*, float*, int, int);
USE(gather_rows<1>)(const float*, const long long*, float*, int, int);
USE(entropy_block<false>)(const float*, const int*, float*, int, int);
USE(entropy_block<true>)(const float*, const int*, float*, int, int);
USE(add_rows_scatter<false>)(const float*, const int*, float*);
USE(add_rows_scatter<true>)(const float*, const int*, float*);
USE(argmax_block<false>)(const float*, float*, int*, int);
USE(argmax_block<true>)(const float*, float*, int*, int);
USE(pool<false, false>)(const float*, float*, long long*, int);
USE(pool<true, false>)(const float*, float*, long long*, int);
USE(pool<true, true>)(const float*, float*, long long*, int);
