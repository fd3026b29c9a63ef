// Ways of writing one function. In each kernel `form` 0 is the plain way, forms above 0 are right too, and forms below
// 0 are planted faults.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define ELEMENTWISE(name)                                                                 \
  __device__ float name##_of(int form, float x, float y);                                 \
  extern "C" __global__ void name(const float* x, const float* y, float* out, int form) { \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;                                  \
    out[i] = name##_of(form, x[i], y[i]);                                                 \
  }                                                                                       \
  __device__ float name##_of(int form, float x, float y)

constexpr float kLog2e = 1.4426950408889634f;
constexpr float kLn2 = 0.6931471805599453f;

__device__ float fast_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

ELEMENTWISE(hyperbolic_tangent) {
  const float e = expf(-2 * fabsf(x));
  switch (form) {
    case 0: return tanhf(x);
    case 1: return 2 / (1 + __expf(-2 * x)) - 1;
    case 2: return (expf(x) - expf(-x)) / (expf(x) + expf(-x));
    case 3: return copysignf((1 - e) / (1 + e), x);
    case 4: return expm1f(2 * x) / (expm1f(2 * x) + 2);
    case 5: return 1 - __fdividef(2, exp2f(2 * kLog2e * x) + 1);
    default: return 2 / (1 + __expf(-x)) - 1;
  }
}

ELEMENTWISE(silu) {
  const float e = expf(-fabsf(x));
  switch (form) {
    case 0: return y * x / (1 + expf(-x));
    case 1: return y * x * (0.5f * fast_tanh(0.5f * x) + 0.5f);
    case 2: return y * x * (x >= 0 ? 1 / (1 + e) : e / (1 + e));
    case 3: return y * x * __frcp_rn(1 + exp2f(-kLog2e * x));
    case 4: return y * x * expf(-log1pf(expf(-x)));
    default: return y * x * (0.5f * fast_tanh(x) + 0.5f);
  }
}

ELEMENTWISE(gelu) {
  switch (form) {
    case 0: return 0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * powf(x, 3))));
    case 1: return x / (1 + __expf(-1.5957691216f * x * (1 + 0.044715f * x * x)));
    case 2: return 0.5f * x * (1 + fast_tanh(x * (0.7978845608f + 0.0356774081f * x * x)));
    case 3: return x / (1 + exp2f(-x * (2.3022081981f + 0.1029432396f * x * x)));
    case 4: return 0.5f * x * (1 + tanhf(sqrtf(2 / 3.14159265358979f) * (x + 0.044715f * x * x * x)));
    default: return x / (1 + __expf(-1.5957691216f * x * (1 + 0.04471f * x * x)));
  }
}

ELEMENTWISE(softplus) {
  switch (form) {
    case 0: return logf(1 + expf(x));
    case 1: return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
    case 2: return x > 0 ? x + log1pf(expf(-x)) : log1pf(expf(x));
    case 3: return __logf(1 + __expf(x));
    case 4: return -logf(1 / (1 + expf(x)));
    case -1: return x > 20 ? x : log1pf(expf(x));
    default: return fmaxf(x, 0) + log1pf(expf(-x));
  }
}

ELEMENTWISE(softplus_with_threshold) {
  switch (form) {
    case 0: return x > 20 ? x : log1pf(expf(x));
    case 1: return x <= 20 ? __logf(1 + __expf(x)) : x;
    case 2: return x > 20 ? x : fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
    default: return x > 2 ? x : log1pf(expf(x));
  }
}

ELEMENTWISE(mish) {
  const float e = __expf(x), n = e * e + 2 * e;
  switch (form) {
    case 0: return x * tanhf(log1pf(expf(x)));
    case 1: return x * __fdividef(n, n + 2);
    case 2: return x <= -0.6f ? x * __fdividef(n, n + 2) : x - 2 * __fdividef(x, n + 2);
    default: return x * __fdividef(n, n + 1);
  }
}

ELEMENTWISE(add_exponentials) {
  switch (form) {
    case 0: return logf(expf(x) + expf(y));
    case 1: return fmaxf(x, y) + log1pf(expf(-fabsf(x - y)));
    case 2: return fmaxf(x, y) + log1pf(expf(fminf(x, y) - fmaxf(x, y)));
    default: return fminf(x, y) + log1pf(expf(-fabsf(x - y)));
  }
}

ELEMENTWISE(inverse_root) {
  const float v = x * x + 1e-5f;
  switch (form) {
    case 0: return y / sqrtf(v);
    case 1: return y * rsqrtf(v);
    case 2: return y * powf(v, -0.5f);
    case 3: return y * __powf(v, -0.5f);
    case 4: return y * sqrtf(1 / v);
    case 5: return y * __half2float(hrsqrt(__float2half(v)));
    case 6: return y * __bfloat162float(hrsqrt(__float2bfloat16(v)));
    case 7: return y * rsqrt(double{v});
    case 8: return y * sqrtf(v) / v;
    default: return y / (sqrtf(x * x) + 1e-5f);
  }
}

ELEMENTWISE(power) {
  const float v = 1 + x * x;
  switch (form) {
    case 0: return powf(v, -0.75f) * powf(y, 4);
    case 1: return rsqrtf(v * sqrtf(v)) * (y * y) * (y * y);
    case 2: return expf(-0.75f * logf(v)) * pow(y, 4);
    default: return rsqrtf(v * sqrtf(v)) * y * y * y;
  }
}

ELEMENTWISE(cube_root) {
  switch (form) {
    case 0: return cbrtf(x * x + 1);
    case 1: return powf(x * x + 1, 1.0f / 3);
    case 2: return -1 / rcbrt(-1.0 - x * x);
    default: return powf(x * x + 1, 0.33f);
  }
}

ELEMENTWISE(log_of_product) {
  const float a = 1 + x * x, b = 1 + y * y;
  switch (form) {
    case 0: return logf(a * b);
    case 1: return log1pf(x * x) + __logf(b);
    case 2: return kLn2 * (log2f(a) + __log2f(b));
    case 3: return __half2float(hlog(__float2half(a))) - __bfloat162float(hlog(__float2bfloat16(1 / b)));
    case 4: return 2.302585093f * log10f(a * b);
    case 5: return __low2float(h2log(__floats2half2_rn(a, b))) + __high2float(h2log(__floats2half2_rn(a, b)));
    case 6: return kLn2 * __half2float(hlog2(__float2half(a * b)));
    default: return logf(a) * logf(b);
  }
}

ELEMENTWISE(exponential) {
  const __half2 halves = h2exp(__floats2half2_rn(x, y));
  const __nv_bfloat162 brains = h2exp(__floats2bfloat162_rn(x, y));
  switch (form) {
    case 0: return expf(x + y);
    case 1: return __low2float(halves) * __high2float(halves);
    case 2: return __low2float(brains) * __high2float(brains);
    case 3: return __half2float(hexp(__float2half(x))) * __bfloat162float(hexp(__float2bfloat16(y)));
    case 4: return exp2f(fmaf(x, kLog2e, y * kLog2e));
    case 5: return powf(2.718281828f, x + y);
    case 6: return __exp10f(0.4342944819f * (x + y));
    case 7:
      return __half2float(hexp2(__float2half(kLog2e * x))) * __bfloat162float(hexp2(__float2bfloat16(kLog2e * y)));
    case 8: return exp(double{x}) / exp(-double{y});
    default: return exp2f(1.44f * (x + y));
  }
}

ELEMENTWISE(wave) {
  switch (form) {
    case 0: return sinf(x) + y * cosf(x);
    case 1: return __sinf(x) + y * __cosf(-x);
    case 2: return __half2float(hsin(__float2half(x))) + y * __bfloat162float(hcos(__float2bfloat16(x)));
    case 3: return __bfloat162float(hsin(__float2bfloat16(x))) + y * __half2float(hcos(__float2half(x)));
    default: return __cosf(x) + y * __sinf(x);
  }
}

ELEMENTWISE(half_turns) {
  float s, c;
  sincospif(x, &s, &c);
  switch (form) {
    case 0: return sinf(3.14159265358979f * x) + y * cosf(3.14159265358979f * x);
    case 1: return s + y * c;
    case 2: return sinpi(double{x}) + y * cospi(double{x});
    default: return s - y * c;
  }
}

ELEMENTWISE(rounding) {
  switch (form) {
    case 0: return ceilf(x) + fmodf(y, 3) + copysignf(2, x);
    case 1: return -floorf(-x) + y - 3 * truncf(y / 3) + (signbit(x) ? -2 : 2);
    case 2: return __half2float(hceil(__float2half(x))) + fmod(double{y}, 3.0) + copysign(2.0, double{x});
    default: return -floorf(-x) + y - 3 * floorf(y / 3) + (x < 0 ? -2 : 2);
  }
}

// A CTA is a position, and a thread a pair of channels.
extern "C" __global__ void rotary(const float* x, const float* y, float* out, int form) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float position = blockIdx.x, part = 2.0f * threadIdx.x / (2 * blockDim.x);
  float angle = position / powf(10000, part);
  if (form == 1) angle = position * powf(10000, -part);
  if (form == 2) angle = position * expf(-part * logf(10000));
  if (form == 3) angle = position * exp2f(-part * 13.287712379549449f);
  if (form == 4) angle = position * __powf(10000, -part);
  if (form == 5) angle = position * __expf(-9.210340371976184f * part);
  if (form == 6) angle = position * powf(powf(10000, -1.0f / blockDim.x), threadIdx.x);
  if (form == -1) angle = position * powf(10000, -part / 2);
  if (form == -2) angle = position * __expf(-9.21f * part);
  out[i] = x[i] * cosf(angle) - y[i] * sinf(angle);
}

// From here on a CTA takes a row of `COLUMNS`, with `kThreads`.
constexpr int kThreads = 64;
#define EACH_COLUMN for (int j = threadIdx.x; j < COLUMNS; j += kThreads)

template <class T, class Join>
__device__ T across_cta(T value, Join join) {
  __shared__ T of_warp[kThreads / 32];
  for (int step = 16; step > 0; step /= 2) {
    T other;
    for (int i = 0; i < sizeof(T) / 4; ++i) (&other.a)[i] = __shfl_xor_sync(~0U, (&value.a)[i], step);
    value = join(value, other);
  }
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kThreads / 32; ++warp) value = join(value, of_warp[warp]);
  return value;
}

struct One {
  float a;
};
struct Three {
  float a, b, c;
};
__device__ float total(float x) {
  return across_cta(One{x}, [](One p, One q) { return One{p.a + q.a}; }).a;
}
__device__ float greatest(float x) {
  return across_cta(One{x}, [](One p, One q) { return One{fmaxf(p.a, q.a)}; }).a;
}

// y[0] is a positive scale.
extern "C" __global__ void log_softmax(const float* x, const float* y, float* out, int form) {
  x += blockIdx.x * COLUMNS;
  const float scale = y[0];
  float top = -INFINITY, sum = 0, normaliser;
  if (form == 4 || form == -2) {
    EACH_COLUMN {
      const float next = fmaxf(top, scale * x[j]);
      sum = sum * __expf(top - next) + __expf(scale * x[j] - next);
      top = next;
    }
    const float all = greatest(top);
    normaliser = all + __logf(total(form == 4 ? sum * __expf(top - all) : sum));
  } else if (form == 5) {
    EACH_COLUMN top = fmaxf(top, x[j]);
    top = greatest(top) * scale * kLog2e;
    EACH_COLUMN sum += exp2f(x[j] * scale * kLog2e - top);
    normaliser = (top + log2f(total(sum))) * kLn2;
  } else {
    EACH_COLUMN top = fmaxf(top, form == 0 ? scale * x[j] : x[j]);
    top = greatest(top);
    const float shift = form == 0 ? top : form == 2 ? x[0] : form == 3 ? 0 : scale * top;
    EACH_COLUMN sum += expf(scale * x[j] - shift);
    normaliser = (form == -1 ? top : shift) + logf(total(sum));
  }
  EACH_COLUMN out[blockIdx.x * COLUMNS + j] = scale * x[j] - normaliser;
}

// y[0] is a positive scale, and the result is what quantising multiplies by.
extern "C" __global__ void scaled_maximum(const float* x, const float* y, float* out, int form) {
  x += blockIdx.x * COLUMNS;
  const float scale = y[0];
  float top = form == 2 ? INFINITY : -INFINITY;
  EACH_COLUMN {
    if (form == 0) top = fmaxf(top, scale * x[j]);
    if (form == 1 || form == -1) top = fmaxf(top, x[j]);
    if (form == 2) top = fminf(top, -x[j]);
  }
  top = greatest(form == 2 ? -top : top);
  EACH_COLUMN out[blockIdx.x * COLUMNS + j] = scale * x[j] - (form > 0 ? scale * top : top);
}

extern "C" __global__ void layer_norm(const float* x, const float* y, float* out, int form) {
  x += blockIdx.x * COLUMNS;
  float mean = 0, squares = 0, count = 0;
  const auto take = [&](float value) {
    const float before = value - mean;
    mean += before / ++count;
    squares += before * (form == -2 ? before : value - mean);
  };
  if (form == 0 || form == 1) {
    EACH_COLUMN mean += x[j];
    mean = total(mean) / COLUMNS;
    EACH_COLUMN squares += form == 0 ? (x[j] - mean) * (x[j] - mean) : x[j] * x[j];
    squares = total(squares) - (form == 0 ? 0 : COLUMNS * mean * mean);
  } else if (form == 2) {
    for (int j = 0; j < COLUMNS; ++j) take(x[j]);
  } else {
    EACH_COLUMN take(x[j]);
    const Three all = across_cta(Three{mean, squares, count}, [form](Three p, Three q) {
      const float both = p.c + q.c, gap = q.a - p.a, share = both > 0 ? q.c / both : 0;
      return Three{p.a + gap * share, p.b + q.b + (form == -1 ? 0 : gap * gap * p.c * share), both};
    });
    mean = all.a;
    squares = all.b;
  }
  EACH_COLUMN out[blockIdx.x * COLUMNS + j] = (x[j] - mean) * rsqrtf(squares / COLUMNS + 1e-5f) * y[j];
}
