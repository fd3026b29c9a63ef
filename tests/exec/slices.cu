// 3x3 convolutions of square images with two channels in and two out, and one cell of padding.

constexpr int kChannels = 2;
constexpr int kDepth = 9 * kChannels;
constexpr int kPixels = 32;

enum Fault { kNone, kLastColumnIsPadding, kRowsWrapAround, kTopIsNotMasked, kTwoPixelsMeet };

struct Pixel {
  int image;
  int row;
  int column;

  __device__ Pixel(int number, int side)
      : image(number / (side * side)), row(number / side % side), column(number % side) {}

  [[nodiscard]] __device__ int place(int channel, int side, bool channels_last) const {
    return channels_last ? ((image * side + row) * side + column) * kChannels + channel
                         : ((image * kChannels + channel) * side + row) * side + column;
  }
  [[nodiscard]] __device__ int tap(int k, int side) const {
    return place(k / 9, side, false) + (k / 3 % 3 - 1) * side + k % 3 - 1;
  }
  [[nodiscard]] __device__ bool is_inside(int k, int side, int fault) const {
    const int r = row + k / 3 % 3 - 1;
    const int s = column + k % 3 - 1;
    return r >= (fault == kTopIsNotMasked ? -1 : 0) && r < side && s >= 0 &&
           s < side + (fault == kLastColumnIsPadding        ? -1
                       : fault == kRowsWrapAround && r == 1 ? 1
                                                            : 0);
  }
};

extern "C" __global__ void by_pixel(const float* x, const float* w, float* y, int pixels, int side, int channels_last) {
  const int number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= pixels) return;
  const Pixel pixel(number, side);
  for (int channel = 0; channel < kChannels; ++channel) {
    float sum = 0;
    for (int k = 0; k < kDepth; ++k) {
      if (pixel.is_inside(k, side, kNone)) sum += x[pixel.tap(k, side)] * w[channel * kDepth + k];
    }
    y[pixel.place(channel, side, channels_last)] = sum;
  }
}

/// Each thread fetches the patch of one pixel, and then multiplies that of another.
extern "C" __global__ void by_tile(const float* x, const float* w, float* y, int pixels, int side, int channels_last,
                                   int copies_asynchronously, int fault) {
  __shared__ float patches[kPixels][kDepth];
  const int fetched = blockIdx.x * kPixels + threadIdx.x;
  const Pixel source(fetched, side);
  for (int k = 0; k < kDepth; ++k) {
    const bool is_read = fetched < pixels && source.is_inside(k, side, fault);
    if (copies_asynchronously) {
      const auto target = static_cast<unsigned>(__cvta_generic_to_shared(&patches[threadIdx.x][k]));
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(target), "l"(x + source.tap(k, side)),
                   "r"(is_read ? 4 : 0)
                   : "memory");
    } else {
      patches[threadIdx.x][k] = is_read ? x[source.tap(k, side)] : 0;
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();

  const int own = kPixels - 1 - threadIdx.x;
  const int number = blockIdx.x * kPixels + own;
  if (number >= pixels) return;
  const Pixel pixel(number, side);
  for (int channel = 0; channel < kChannels; ++channel) {
    float sum = 0;
    for (int k = 0; k < kDepth; ++k) sum += patches[own][k] * w[channel * kDepth + k];
    // The fault lays each image over the last pixel of the one before it.
    y[pixel.place(channel, side, channels_last) - (fault == kTwoPixelsMeet ? pixel.image : 0)] = sum;
  }
}
