// A 3x3 convolution of square images, with zeros around them. The last `lost` columns are taken for padding too.
constexpr int kChannels = 8;

__device__ float convolved(const float* image, const float* w, int side, int row, int column, int lost) {
  float total = 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int r = row + tap / 3 - 1, s = column + tap % 3 - 1;
    const bool is_inside = (r >= 0) & (r < side) & (s >= 0) & (s < side - lost);
    for (int c = 0; c < kChannels; ++c) total += (is_inside ? image[(c * side + r) * side + s] : 0) * w[c * 9 + tap];
  }
  return total;
}

__global__ void by_row(float* y, const float* x, const float* w, int side) {
  const int image = blockIdx.y, row = blockIdx.x, column = threadIdx.x;
  y[(image * side + row) * side + column] = convolved(x + image * kChannels * side * side, w, side, row, column, 0);
}

// A tile starts anywhere in a row, so few CTAs are alike.
__global__ void by_tile(float* y, const float* x, const float* w, int side, int lost) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x, image = pixel / (side * side);
  y[pixel] = convolved(x + image * kChannels * side * side, w, side, pixel / side % side, pixel % side, lost);
}
