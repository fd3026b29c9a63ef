// What training code does with a softmax. Each candidate has a literal to be read: log2(e), or a mask.
constexpr int kN = 36;

__device__ void exact_softmax(const float* x, float* y, int n) {
    float total = 0;
    for (int j = 0; j < n; ++j) total += expf(x[j]);
    for (int j = 0; j < n; ++j) y[j] = expf(x[j]) / total;
}

// Elements from `n` on are masked.
__device__ void fast_softmax(const float* x, float* y, int n) {
    float top = x[0], total = 0;
    for (int j = 0; j < kN; ++j) top = fmaxf(top, y[j] = j < n ? x[j] : -1e9f);
    for (int j = 0; j < kN; ++j) total += y[j] = exp2f((y[j] - top) * 1.44269504f);
    for (int j = 0; j < kN; ++j) y[j] /= total;
}

__global__ void gradient_plain(const float* x, const float* g, float* out) {
    float y[kN], dot = 0;
    exact_softmax(x, y, kN);
    for (int j = 0; j < kN; ++j) dot += y[j] * g[j];
    for (int j = 0; j < kN; ++j) out[j] = y[j] * (g[j] - dot);
}

// At the largest weight it uses a form that does not cancel.
__global__ void gradient_corrected(const float* x, const float* g, float* out, int last) {
    float y[kN], dot = 0, top = -1, rest = 0, at_top = 0;
    int best = 0;
    fast_softmax(x, y, kN);
    for (int j = 0; j < kN; ++j) {
        dot += y[j] * g[j];
        best = y[j] > top ? j : best;
        top = y[j] > top ? y[j] : top;
    }
    for (int j = 0; j < kN; ++j) at_top += j == best ? g[j] : 0;
    for (int j = 0; j <= last; ++j) rest += j == best ? 0 : y[j] * (at_top - g[j]);
    for (int j = 0; j < kN; ++j) out[j] = y[j] * (j == best ? rest : g[j] - dot);
}

__global__ void scaled_plain(const float* x, const float* g, float* out) {
    float total = 0;
    for (int j = 0; j < kN; ++j) total += expf(x[j]);
    for (int j = 0; j < kN; ++j) out[j] = g[0] * (x[j] - logf(total));
}

__global__ void scaled_unless(const float* x, const float* g, float* out, float neutral) {
    float top = x[0], total = 0;
    for (int j = 0; j < kN; ++j) top = fmaxf(top, x[j]);
    for (int j = 0; j < kN; ++j) total += exp2f((x[j] - top) * 1.44269504f);
    for (int j = 0; j < kN; ++j) {
        const float value = x[j] - top - logf(total);
        out[j] = g[0] == neutral ? value : value * g[0];
    }
}

__global__ void causal_plain(const float* x, const float* g, float* out) {
    float y[kN], sum = 0;
    exact_softmax(x, y, threadIdx.x + 1);
    for (int j = 0; j <= threadIdx.x; ++j) sum += y[j] * g[j];
    out[threadIdx.x] = sum;
}

__global__ void causal_masked(const float* x, const float* g, float* out, int ahead) {
    float y[kN], sum = 0;
    fast_softmax(x, y, threadIdx.x + ahead);
    for (int j = 0; j < kN; ++j) sum += y[j] * g[j];
    out[threadIdx.x] = sum;
}

// The log-sum-exp of the elements whose `g` is positive, and of the first. The second result is at another temperature.
__global__ void kept_plain(const float* x, const float* g, float* out, float cooling) {
    float total = 0, other = 0;
    for (int j = 0; j < 4; ++j) {
        total += j == 0 || g[j] > 0 ? expf(x[j]) : 0;
        other += j == 0 || g[j] > 0 ? expf(x[j] * cooling) : 0;
    }
    out[0] = logf(total);
    out[1] = other;
}

__global__ void kept_masked(const float* x, const float* g, float* out, float cooling) {
    float top = x[0], total = 0, other = 0, s[4];
    for (int j = 0; j < 4; ++j) top = fmaxf(top, s[j] = j == 0 || g[j] > 0 ? x[j] : -1e4f);
    for (int j = 0; j < 4; ++j) {
        total += expf(s[j] - top);
        other += expf(s[j] * cooling);
    }
    out[0] = top + logf(total);
    out[1] = other;
}
