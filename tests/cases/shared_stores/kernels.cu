// Every lane ends a butterfly with its own order of the same steps, and all of them store to one slot.
extern "C" __global__ void mean_by_pairs(float* y, const float* x) {
  __shared__ float slots[2];
  const auto merged = [](float mine, float other) { return mine + 0.5f * (mine == other ? 0.0f : other - mine); };
  float mean = x[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) mean = merged(mean, __shfl_xor_sync(~0u, mean, step));
  slots[threadIdx.x / 32] = mean;
  __syncthreads();
  if (threadIdx.x == 0) y[0] = merged(slots[0], slots[1]);
}

extern "C" __global__ void mean(float* y, const float* x) {
  float total = 0;
  for (int i = 0; i < 64; ++i) total += x[i];
  y[0] = total / 64;
}

extern "C" __global__ void race_behind_rounding(float* y, const float* x) {
  __shared__ float slot;
  slot = x[2 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) y[0] = (x[0] + x[1]) - x[1] < x[0] ? slot : 0.0f;
}
