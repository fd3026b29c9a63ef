// The inverse trigonometric functions: each formula is a kernel on floats, and one on doubles.

#define KERNEL(name, type, ...)                                                \
  extern "C" __global__ void name(const type* xs, const type* ys, type* out) { \
    using T = type;                                                            \
    const T x = xs[threadIdx.x], y = ys[threadIdx.x];                          \
    out[threadIdx.x] = __VA_ARGS__;                                            \
  }
#define BOTH(name, ...) KERNEL(name##_f32, float, __VA_ARGS__) KERNEL(name##_f64, double, __VA_ARGS__)

BOTH(atan, atan(x))
BOTH(atan_mirrored, -atan(-x))
BOTH(atan_series, x - x * x * x / 3)
BOTH(asin, asin(x))
BOTH(asin_mirrored, -asin(-x))
BOTH(asin_clamped, asin(fmin(fmax(x, T{-1}), T{1})))
BOTH(acos, acos(x))
BOTH(acos_by_asin, T(1.5707963267948966) - asin(x))
BOTH(atan2, atan2(y, x))
BOTH(atan2_swapped, atan2(x, y))
BOTH(atan_of_ratio, atan(y / x))
BOTH(atan2_plus_zero, atan2(y + 0, x))
