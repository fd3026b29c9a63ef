// Each nest runs once as a plain function, and once, as it is written, in the one thread of a kernel.

#define NEST(name) __host__ __device__ void name(float* y, float* z, const float* x, const int* ids, int m, int n)
#define FOR(i, count) for (int i = 0; i < (count); ++i)

NEST(elementwise) { FOR(i, m) FOR(j, n) y[i * n + j] = 2 * x[i * n + j]; }
NEST(transposed) { FOR(i, m) FOR(j, n) y[j * m + i] = x[i * n + j]; }
NEST(backwards) {
  for (long i = m * n - 1; i >= 0; i -= 3) y[i] += x[i];
}
NEST(by_pointers) {
  for (const float* end = x + m * n; x != end;) *y++ = *x++;
}
NEST(one_pointer_through_both) { FOR(i, m) FOR(j, n)* y++ = x[j] * x[i]; }
NEST(row_sums) {
  FOR(i, m) {
    float sum = 0;
    FOR(j, n) sum += x[i * n + j];
    FOR(j, n) y[i * n + j] = x[i * n + j] - sum;
  }
}
NEST(column_sums) { FOR(i, m) FOR(j, n) y[j] += x[i * n + j]; }
NEST(total) { FOR(i, m * n)* y -= x[i]; }
NEST(triangle) {
  FOR(i, n) {
    FOR(j, i + 1) y[i * n + j] = x[i] * x[j];
    for (int j = i + 1; j < n; ++j) y[i * n + j] = 0;
  }
}
NEST(lower_triangle) { FOR(h, 2) FOR(i, n) FOR(j, i) y[(h * n + i) * n + j] = x[i + h] * x[j]; }
NEST(ragged_tiles) {
  for (int tile = 0; tile < m * n; tile += 32) {
    for (int i = tile; i < (tile + 32 < m * n ? tile + 32 : m * n); ++i) y[i] = x[i];
  }
}
NEST(five_deep) {
  FOR(a, 2)
  FOR(b, 3) FOR(c, 2) FOR(d, n) FOR(e, 2) y[(((a * 3 + b) * 2 + c) * n + d) * 2 + e] = x[a + 2 * b + 7 * c + d] * x[e];
}
NEST(permuted) { FOR(i, m * n) y[i % n * m + i / n] = x[i]; }
NEST(two_nests) {
  FOR(i, m * n) z[i] = x[i] * x[i];
  FOR(i, m * n) y[i] = z[m * n - 1 - i];
}
NEST(sum_then_scale) {
  float sum = 0;
  FOR(i, n) sum += x[i];
  FOR(i, m) y[i] = sum * x[i];
}
NEST(gathered) { FOR(i, m) FOR(j, n) y[i * n + j] = x[ids[i] * n + j]; }
NEST(scattered) { FOR(i, 3) FOR(j, n) y[ids[i] * n + j] += x[i * n + j]; }
NEST(one_of_each_row) {
  FOR(i, m) {
    FOR(j, n) y[i * n + j] = x[i * n + j];
    y[i * n + ids[i]] -= 1;
  }
}
NEST(local_array) {
  FOR(i, m) {
    float row[16];
    FOR(j, n) row[j] = x[i * n + j];
    FOR(j, n) y[i * n + j] = row[n - 1 - j];
  }
}

// In the rest, a turn depends on another.
NEST(prefix_sums) { FOR(i, m) FOR(j, n - 1) y[i * n + j + 1] += y[i * n + j]; }
NEST(shifted) { FOR(i, m * n - 1) y[i] = y[i + 1]; }
NEST(overlapping_rows) { FOR(i, m) FOR(j, n + 1) y[i * n + j] = x[i]; }
NEST(running_sum) {
  float sum = 0;
  FOR(i, m) y[i] = sum += x[i];
}
NEST(last_store_wins) { FOR(i, m * n) y[i % n] = x[i]; }
NEST(scaled_in_place) {
  float sum = 0;
  FOR(i, n) sum += y[i];
  FOR(i, n) y[i] *= sum;
}
NEST(first_is_overwritten) {
  const float first = y[0];
  FOR(i, n) y[i] = x[i];
  FOR(i, n) z[i] = first;
}
NEST(array_from_the_last_turn) {
  float row[16];
  FOR(j, n) row[j] = 0;
  FOR(i, m) FOR(j, n) y[i * n + j] = row[j] += x[i * n + j];
}
NEST(early_exit) {
  FOR(i, n) {
    if (x[i] > 0) return;
    y[i] = x[i];
  }
}
NEST(exchanged) {
  FOR(step, 3) {
    FOR(i, n) y[i] = z[i] + z[i + 1];
    float* other = y;
    y = z;
    z = other;
  }
}

// clang-format off
#define NESTS(EACH) \
  EACH(elementwise) EACH(transposed) EACH(backwards) EACH(by_pointers) EACH(one_pointer_through_both) EACH(row_sums) \
  EACH(column_sums) EACH(total) EACH(triangle) EACH(lower_triangle) EACH(ragged_tiles) EACH(five_deep) \
  EACH(permuted) EACH(two_nests) EACH(sum_then_scale) EACH(gathered) EACH(scattered) EACH(one_of_each_row) \
  EACH(local_array) EACH(prefix_sums) EACH(shifted) EACH(overlapping_rows) EACH(running_sum) EACH(last_store_wins) \
  EACH(scaled_in_place) EACH(first_is_overwritten) EACH(array_from_the_last_turn) EACH(early_exit) EACH(exchanged)
// clang-format on

__host__ __device__ void run(int which, float* y, float* z, const float* x, const int* ids, int m, int n) {
  int number = 0;
#define CALL(name) \
  if (which == number++) return name(y, z, x, ids, m, n);
  NESTS(CALL)
}

__global__ void one_thread(int which, float* y, float* z, const float* x, const int* ids, int m, int n) {
  run(which, y, z, x, ids, m, n);
}
