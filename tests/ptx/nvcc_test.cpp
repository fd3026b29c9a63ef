// What the installed nvcc makes of data/varied.cu.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "fixture.h"

namespace kerneq::ptx {
namespace {

std::string compile(const std::string& flag) {
  const std::string output = fmt::format("{}varied{}-{}.ptx", testing::TempDir(), flag, getpid());
  const std::string command = fmt::format("'{}' -ptx -arch=sm_80 {} -o '{}' '{}/tests/ptx/data/varied.cu'",
                                          KERNEQ_TEST_NVCC, flag, output, KERNEQ_SOURCE_DIR);
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  std::string text = read_file(output);
  std::remove(output.c_str());
  return text;
}

class Nvcc : public testing::Test {
  void SetUp() override {
    if (std::string_view(KERNEQ_TEST_NVCC).ends_with("NOTFOUND")) GTEST_SKIP() << "nvcc is not installed";
  }
};

void expect_everything_links(const std::string& text) {
  EXPECT_EQ(count(link_text(text, "calls"), "vprintf"), 1);
  EXPECT_GT(count(link_text(text, "library"), "shfl"), 0);
  const Kernel tensor_cores = link_text(text, "tensor_cores");
  EXPECT_EQ(count(tensor_cores, "wmma.mma"), 1);
  for (const Location& location : tensor_cores.locations)
    EXPECT_TRUE(location.file.ends_with("varied.cu")) << location.str();
  const Kernel exponentials = link_text(text, "exponentials");
  EXPECT_GE(count(exponentials, "__nv_expf"), 4);
  EXPECT_EQ(count(exponentials, "ex2"), 0);
}

TEST_F(Nvcc, OptimisedCodeLinksWithItsIdiomsRecognised) {
  const std::string text = compile("-lineinfo");
  expect_everything_links(text);
  for (const std::string type : {"unsigned short", "int", "unsigned int", "long", "unsigned long"}) {
    const Kernel kernel = link_text(text, "quotients<" + type + ">");
    EXPECT_EQ(count(kernel, "div.") + count(kernel, "rem."), 4) << type;
  }
}

TEST_F(Nvcc, DebugCodeLinks) { expect_everything_links(compile("-G")); }

}  // namespace
}  // namespace kerneq::ptx
