// The maths library in the settings that kernels give it: in an unrolled loop, with signs, constants and branches
// around.

#define KERNEL(name, T, ...)                                                 \
  extern "C" __global__ void name(const T* xs, const T* ys, T* out, int n) { \
    _Pragma("unroll 2") for (int i = threadIdx.x; i < n; i += blockDim.x) {  \
      const T x = xs[i], y = ys[i], first = ys[0];                           \
      out[i] = __VA_ARGS__;                                                  \
    }                                                                        \
  }
#define BOTH(name, ...) KERNEL(name##_f32, float, __VA_ARGS__) KERNEL(name##_f64, double, __VA_ARGS__)

__device__ float turn(float x, float y) {
  float s, c;
  sincosf(x, &s, &c);
  return s * y + c;
}

__device__ double turn(double x, double y) {
  double s, c;
  sincos(x, &s, &c);
  return s * y + c;
}

BOTH(exp, exp(-x) + y * exp(x * y) + exp(first))
BOTH(exp2, exp2(x - y) + exp2(x * y))
BOTH(expm1, x > 0 ? x : y * expm1(x))
BOTH(log, log(x* x + 1) / 2 + 1)
BOTH(log_negated, -log(fabs(x) + 1))
BOTH(log2, log2(x) + y)
BOTH(log1p, x > 20 ? x : log1p(exp(x)))
BOTH(tanh, x* tanh(-x* y) + tanh(fabs(y)))
BOTH(erf, x*(1 + erf(x * y)))
BOTH(sin, y* sin(x) + sin(first))
BOTH(cos, y* cos(x) - x * sin(x))
BOTH(asin, asin(x) + y * acos(x))
BOTH(atan, y* atan(x) + atan(first))
BOTH(atan2, atan2(y, x))
BOTH(sincos, turn(x, y))
BOTH(pow, pow(x, y))
BOTH(pow_of_constant, 1 / pow(decltype(x)(10000), x))
BOTH(pow_square, pow(x - y, decltype(x)(2)) + 1)
BOTH(pow_cube, pow(x, decltype(x)(3)))
BOTH(pow_fraction, pow(x, decltype(x)(2.5)) + pow(y, decltype(x)(-0.5)))
BOTH(pow_hoisted, pow(first, x) + pow(x, first))
BOTH(fmod, fmod(x, y))
BOTH(fmod_of_constant, fmod(x, decltype(x)(3)))
BOTH(one_instruction, sqrt(x) + rsqrt(y) + floor(x) * ceil(y) + copysign(rint(x), y))
BOTH(other, exp10(x) + log10(y) + tan(x) + sinh(x) * cosh(y) + erfc(x) + normcdf(y))
KERNEL(pow_widened_f32, float, pow(double{x}, 2.0))
