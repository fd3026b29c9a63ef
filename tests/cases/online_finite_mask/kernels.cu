// Row t sees the columns from t on.
__global__ void softmax(const float* x, float* out) {
  const int t = threadIdx.x;
  float m = -INFINITY, d = 0.0f;
  for (int j = 0; j < 4; ++j) m = fmaxf(m, j >= t ? x[j] : -INFINITY);
  for (int j = 0; j < 4; ++j) d += expf((j >= t ? x[j] : -INFINITY) - m);
  out[t] = expf(x[t] - m) / d;
}

__global__ void softmax_online(const float* x, float* out) {
  const int t = threadIdx.x;
  float m = -INFINITY, d = 0.0f;
  for (int j = 0; j < 4; ++j) {
    const float v = x[j] + (j >= t ? 0.0f : -1e9f), next = fmaxf(m, v);
    d = d * expf(m - next) + expf(v - next);
    m = next;
  }
  out[t] = expf(x[t] - m) / d;
}

// The data says which of the first three columns are seen. The last always is.
__global__ void last_weight(const float* x, const int* keep, float* out) {
  float m = x[3], d = 0.0f;
  for (int j = 0; j < 3; ++j) m = fmaxf(m, keep[j] ? x[j] : -INFINITY);
  for (int j = 0; j < 4; ++j) d += expf((j == 3 || keep[j] ? x[j] : -INFINITY) - m);
  out[0] = expf(x[3] - m) / d;
}

__global__ void last_weight_online(const float* x, const int* keep, float* out) {
  float m = -INFINITY, d = 0.0f;
  for (int j = 0; j < 4; ++j) {
    const float v = x[j] + (j == 3 || keep[j] ? 0.0f : -1e4f), next = fmaxf(m, v);
    d = d * __expf(m - next) + __expf(v - next);
    m = next;
  }
  out[0] = __expf(x[3] - m) / d;
}
