// A mean of `v` under the softmax of a row's first `seen` scores. The others get -1e9 added, or are left out.

__global__ void over_seen(float* out, const float* x, const float* v, int width, int seen) {
  const float* row = x + size_t(blockIdx.x) * width;
  float m = row[0], d = 0, total = 0;
  for (int j = 0; j < seen; ++j) m = fmaxf(m, row[j]);
  for (int j = 0; j < seen; ++j) {
    const float e = expf(row[j] - m);
    d += e;
    total += e * v[j];
  }
  out[blockIdx.x] = total / d;
}

__global__ void with_mask(float* out, const float* x, const float* v, int width, int seen) {
  const float* row = x + size_t(blockIdx.x) * width;
  float m = row[0], d = 0, total = 0;
  for (int j = 0; j < width; ++j) m = fmaxf(m, row[j] + (j < seen ? 0.0f : -1e9f));
  for (int j = 0; j < width; ++j) {
    const float e = expf(row[j] + (j < seen ? 0.0f : -1e9f) - m);
    d += e;
    total += e * v[j];
  }
  out[blockIdx.x] = total / d;
}
