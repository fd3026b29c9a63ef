constexpr int N = 32;

__device__ float warp_sum(float v) {
  for (int step = 16; step > 0; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}

#define ROW(name) __global__ void name(const float* x, const float* y, float* out)
#define EACH(name, value) \
  ROW(name) { const float a = x[threadIdx.x], b = y[threadIdx.x]; out[threadIdx.x] = value; }

EACH(sum_over, (a + 1.0f) / b)
EACH(sum_times_inverse, (a + 1.0f) * __frcp_rn(b))
EACH(each_over, a / b + 1.0f / b)
EACH(root, sqrtf(a))
EACH(clamped_root, sqrtf(fmaxf(a, 0.0f)))
EACH(relu_by_max, fmaxf(a, 0.0f))
EACH(relu_by_select, a > 0.0f ? a : 0.0f)
EACH(relu_that_keeps_nan, a < 0.0f ? 0.0f : a)
EACH(finite_or_zero, isfinite(a) ? a : 0.0f)
EACH(number_or_zero, a == a ? a : 0.0f)

ROW(cosine) {
  float xy = 0.0f, xx = 0.0f, yy = 0.0f;
  for (int j = 0; j < N; ++j) xy += x[j] * y[j], xx += x[j] * x[j], yy += y[j] * y[j];
  out[threadIdx.x] = xy / (sqrtf(xx) * sqrtf(yy));
}

ROW(cosine_of_unit_rows) {
  const float a = x[threadIdx.x], b = y[threadIdx.x];
  out[threadIdx.x] = warp_sum((a * rsqrtf(warp_sum(a * a))) * (b * rsqrtf(warp_sum(b * b))));
}

ROW(divergence) {
  float sum = 0.0f;
  for (int j = 0; j < N; ++j) sum += x[j] > 0.0f ? x[j] * (logf(x[j]) - logf(y[j])) : 0.0f;
  out[threadIdx.x] = sum / N;
}

ROW(divergence_by_warp) {
  const float p = x[threadIdx.x], q = y[threadIdx.x];
  out[threadIdx.x] = warp_sum(p > 0.0f ? (p * logf(p) - p * logf(q)) * (1.0f / N) : 0.0f);
}

ROW(divergence_unguarded) {
  const float p = x[threadIdx.x], q = y[threadIdx.x];
  out[threadIdx.x] = warp_sum(p * (logf(p) - logf(q))) / N;
}

// The mean of the elements whose y is positive.
ROW(chosen_mean) {
  float sum = 0.0f, count = 0.0f;
  for (int j = 0; j < N; ++j) sum += y[j] > 0.0f ? x[j] : 0.0f, count += y[j] > 0.0f ? 1.0f : 0.0f;
  out[threadIdx.x] = sum / count;
}

ROW(chosen_mean_by_warp) {
  const bool chosen = y[threadIdx.x] > 0.0f;
  const float share = 1.0f / warp_sum(chosen ? 1.0f : 0.0f);
  out[threadIdx.x] = warp_sum((chosen ? x[threadIdx.x] : 0.0f) * share);
}

ROW(greatest_log) {
  float m = -INFINITY;
  for (int j = 0; j < N; ++j) m = fmaxf(m, logf(x[j]));
  out[threadIdx.x] = m;
}

ROW(greatest_log_unseeded) {
  float m = logf(x[threadIdx.x]);
  for (int step = 16; step > 0; step /= 2) m = fmaxf(m, __shfl_xor_sync(~0u, m, step));
  out[threadIdx.x] = m;
}
