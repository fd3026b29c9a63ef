#include "lower/fixture.h"

namespace kerneq::lower {
namespace {

// KERNEQ_TEST_WHEELS is a folder that `pip install --target` has filled with the requirements of kerneq[cuda].
TEST_F(Lower, TheWheelsCompileOrdinarySourcesWithNoHostCompiler) {
  const std::string wheels = environment("KERNEQ_TEST_WHEELS");
  if (wheels.empty()) GTEST_SKIP() << "KERNEQ_TEST_WHEELS is not set";
  create_directory_symlink(wheels, path("$(site) packages"));
  const Variable nvcc("KERNEQ_NVCC", path("$(site) packages/nvidia/cu13/bin/nvcc"));
  const Variable no_programs("PATH", path("nothing"));
  write("my kernels/k.cu", R"(#include <cooperative_groups.h>
    #include <cuda_fp16.h>
    #include <cuda_fp8.h>
    #include <algorithm>
    #include <cmath>
    #include <cstdio>
    #include <vector>
    __global__ void k(float* x, __half* y) {
      *y = __float2half(std::exp(x[0]) + tanh(x[1]) + pow(x[2], 3) + isnan(x[3]) + std::isfinite(x[4]));
    }
    int main() { std::vector<float> x(5); k<<<1, 1>>>(x.data(), nullptr); std::puts("done"); })");
  const Ptx ptx = lower();
  for (const std::string name : {"expf", "tanhf", "pow"}) EXPECT_THAT(ptx.text, HasSubstr("__nv_" + name + ","));
  EXPECT_EQ(ptx.warnings, "");
  EXPECT_THAT(ptx.inputs, testing::Each(Not(testing::StartsWith("/usr/"))));
  EXPECT_THAT([&] { (void)to_library(launch, "", options, Budget()); },
              ThrowsMessage<InputError>(HasSubstr("needs g++")));
  const Variable nowhere("TMPDIR", "/proc");
  EXPECT_EQ(lower().text, ptx.text);
}

}  // namespace
}  // namespace kerneq::lower
