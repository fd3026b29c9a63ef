// Many ways to write y[i, j] = a * x[i, j] - max(x[i, :]), in a file that knows nothing of CUDA.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

using namespace std;

int calls = 0;
constexpr float kHalves[] = {0.5F, 0.5F};
const float kOne = sqrtf(4.0F) / 2;

namespace shapes {
template <class T>
struct Matrix {
  Matrix(T* data, int width) : data_{data}, width_(width) {}
  T& operator()(int i, int j) const { return data_[i * width_ + j]; }
  T largest(int i) const;
  void print() const { cout << *data_; }

 private:
  T* data_;
  int width_;
};

template <class T>
T Matrix<T>::largest(int i) const {
  float most = -numeric_limits<float>::infinity();
  for (int j = 0; j < width_; ++j) most = max(most, (*this)(i, j));
  return most;
}
}  // namespace shapes

static void with_a_class(float* y, const float* x, float a, int m, int n) {
  const shapes::Matrix<const float> in(x, n);
#pragma omp parallel for
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) shapes::Matrix<float>(y, n)(i, j) = kOne * a * in(i, j) - in.largest(i);
  }
}

void with_a_vector_for_each_row(float* y, const float* x, float a, int m, int n) {
  for (int i = 0; i < m; ++i) {
    vector<double> row(x + i * n, x + (i + 1) * n);
    const double most = *max_element(row.begin(), row.end());
    for (double& value : row) value = a * value - most;
    copy(row.begin(), row.end(), y + i * n);
  }
}

void with_one_buffer(float* y, const float* x, float a, int m, int n) {
  auto* row = static_cast<float*>(malloc(n * sizeof(float)));
  if (row == nullptr) {
    fprintf(stderr, "no memory\n");
    exit(1);
  }
  memset(y, 0, sizeof(float) * m * n);
  for (int i = 0; i < m; ++i) {
    memcpy(row, x + i * n, n * sizeof(float));
    const float most = accumulate(row, row + n, row[0], [](float p, float q) { return fmaxf(p, q); });
    for (int j = 0; j < n; ++j) y[i * n + j] += a * row[j] - most;
  }
  free(row);
}

void with_temporaries(float* y, const float* x, float a, int m, int n) {
  vector<float> most(m, -INFINITY);
  auto* scaled = new float[m * n];
  for (int i = 0; i < m * n; ++i) scaled[i] = a * x[i] * (kHalves[i % 2] + 0.5F);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) most.at(i) = std::max(most[i], x[i * n + j]);
  }
  for (int i = 0; i < m * n; ++i) y[i] = scaled[i] - most[i / n];
  delete[] scaled;
}

void past_the_end(float* y, const float* x, int m, int n) {
  for (int i = 0; i < m * n; ++i) y[i] = x[i + 1];  // one too far
}

void never_set(float* y, int m, int n) {
  for (int i = 0; i < m; ++i) {
    float* row = new float[n];
    for (int j = 1; j < n; ++j) row[j] = 0;
    for (int j = 0; j < n; ++j) y[i * n + j] = row[j];  // the first is unset
    delete[] row;
  }
}

void run(int which, float* y, const float* x, float a, int m, int n) {
  assert(which >= 0);
  if (which > 7) throw invalid_argument("which");
  if (which == 0) with_a_class(y, x, a, m, n);
  if (which == 1) with_a_vector_for_each_row(y, x, a, m, n);
  if (which == 2) with_one_buffer(y, x, a, m, n);
  if (which == 3) with_temporaries(y, x, a, m, n);
  if (which == 4) past_the_end(y, x, m, n);
  if (which == 5) never_set(y, m, n);
  if (which == 6) transform(x, x + m * n, y, [](float value) { return static_cast<int>(value); });
}

void counts_its_calls(float* y) { *y = ++calls; }
void has_a_state(float* y) {
  static float state;
  *y = ++state;
}
void is_precise(float* y, const float* x) { *y = static_cast<long double>(*x) * *x; }

int main() { cout << "hello" << endl; }
