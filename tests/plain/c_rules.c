#include <stdlib.h>

/* C's abs takes an int. */
float whole_sizes(const float* restrict x, int n) {
  float* sizes = malloc(n * sizeof *sizes);
  float sum = 0;
  for (int i = 0; i < n; ++i) sizes[i] = abs(x[i]);
  float copy[n];
  for (int i = 0; i < n; ++i) copy[i] = sizes[i];
  for (int i = 0; i < n; ++i) sum += copy[i];
  free(sizes);
  return sum;
}
