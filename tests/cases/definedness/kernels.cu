// Operations that are defined only on some inputs. Launch one thread.
#include <math.h>

__global__ void power(const float* x, float* out) { out[0] = powf(x[0], x[1]) * x[2]; }

__global__ void power_times_one(const float* x, float* out) { out[0] = powf(x[0], x[1]) * x[2] * x[0] / x[0]; }

__global__ void root_and_guard(const float* x, float* out) {
    out[0] = sqrtf(4 * (1 / x[0] + 1 / x[1]));
    out[1] = x[0] + x[1] > 0 ? x[2] : 0;
}

__global__ void root_without_guard(const float* x, float* out) {
    out[0] = 2 * sqrtf(1 / x[0] + 1 / x[1]);
    out[1] = x[2];
}
