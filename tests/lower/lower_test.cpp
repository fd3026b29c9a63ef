#include "lower/lower.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/files.h"
#include "lower/nvcc.h"
#include "lower/process.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name), before_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }

 private:
  const char* name_;
  std::string before_;
};

class Lower : public testing::Test {
 protected:
  Lower() {
    launch.source = path("my kernels/k.cu");
    options.cache = path("cache");
  }

  [[nodiscard]] fs::path path(const std::string& name) const { return folder.path() / name; }

  void write(const std::string& name, const std::string& text) const {
    create_directories(path(name).parent_path());
    std::ofstream(path(name)) << text;
  }

  [[nodiscard]] Variable use_as_nvcc(const std::string& script) const {
    write("bin/nvcc", "#!/bin/sh\n" + script);
    permissions(path("bin/nvcc"), fs::perms::owner_all);
    return {"KERNEQ_NVCC", path("bin/nvcc")};
  }

  Ptx lower() { return to_ptx(launch, options, Budget(options)); }

  ScratchFolder folder;
  Launch launch;
  Options options;
};

class LowerWithNvcc : public Lower {
 protected:
  void SetUp() override {
    if (!find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }
};

TEST_F(Lower, PtxIsTakenAsGiven) {
  write("k.ptx", "\xEF\xBB\xBF.version 8.0\n");
  launch.source = path("k.ptx");
  EXPECT_EQ(lower().text, ".version 8.0\n");
}

TEST_F(Lower, AMissingSourceOrCompilerIsAnInputError) {
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<InputError>(HasSubstr("k.cu: No such file")));
  write("my kernels/k.cu", "");
  const Variable nvcc("KERNEQ_NVCC", path("nothing"));
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<InputError>(HasSubstr("install the CUDA Toolkit")));
}

TEST_F(Lower, ATimeoutEndsGrandchildrenAndLeavesNoFiles) {
  write("my kernels/k.cu", "");
  create_directory(path("tmp"));
  const Variable scratch("TMPDIR", path("tmp"));
  const Variable nvcc = use_as_nvcc("sleep 600 & echo $! > ../pid; wait");
  options.timeout = 1;
  EXPECT_THROW(lower(), LimitReached);
  std::string pid;
  std::ifstream(path("pid")) >> pid;
  std::uint64_t pages = 0;
  std::ifstream("/proc/" + pid + "/statm") >> pages;
  EXPECT_EQ(pages, 0);
  EXPECT_TRUE(is_empty(path("tmp")));
  EXPECT_TRUE(is_empty(path("cache")));
}

TEST_F(LowerWithNvcc, TheCompilersMemoryCounts) {
  write("my kernels/k.cu", "#include <cub/cub.cuh>\n");
  options.max_memory = Budget().peak_bytes() + (std::uint64_t{16} << 20U);
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<LimitReached>(HasSubstr("memory limit")));
}

TEST_F(LowerWithNvcc, EveryCompilerErrorReachesTheUser) {
  write("my kernels/k.cu", "__global__ void k() { first(); second(); }\n");
  EXPECT_THAT([&] { lower(); },
              ThrowsMessage<InputError>(testing::AllOf(HasSubstr("\"first\""), HasSubstr("\"second\""))));
}

TEST_F(LowerWithNvcc, TheMathsLibraryStaysAsCallsEvenWithNoCache) {
  write("my kernels/k.cu", R"(__global__ void k(float* x, double* y) {
    x[0] = std::exp(x[1]) + tanhf(x[2]); y[0] = pow(y[1], y[2]); sincos(y[3], y + 4, y + 5); })");
  options.cache = path("my kernels/k.cu/unwritable");
  const std::string precise = lower().text;
  for (const std::string name : {"expf", "tanhf", "pow", "sin", "cos"}) {
    EXPECT_THAT(precise, testing::ContainsRegex("\\.extern \\.func[^\n]* __nv_" + name + "\\("));
  }
  EXPECT_THAT(precise, Not(testing::AnyOf(HasSubstr("__nv_erf"), HasSubstr("opaque"), HasSubstr("fma."))));
  launch.flags = {"--use_fast_math"};
  EXPECT_THAT(lower().text, HasSubstr("__nv_fast_expf,"));
}

TEST_F(LowerWithNvcc, TheCacheHitsUntilSomethingThatMattersChanges) {
  const Variable nvcc =
      use_as_nvcc("printf x >> '" + path("runs").string() + "'; exec '" + find_nvcc()->string() + "' \"$@\"");
  const auto expect = [&](const std::string& value, std::size_t runs) {
    EXPECT_THAT(lower().text, HasSubstr(", " + value + ";"));
    EXPECT_EQ(read_file(path("runs"), 100).size(), runs) << value;
  };
  write("my kernels/k.cu", "#include \"sub/v.h\"\n__global__ void k(int* x) { *x = V + N; }\n");
  write("lib/sub/v.h", "#define V 1000\n");
  launch.flags = {"-I../lib"};
  launch.defines = {{"N", 1}};
  expect("1001", 1);
  write("my kernels/unrelated.txt", "");
  expect("1001", 1);
  write("lib/sub/v.h", "#define V 2000\n");
  expect("2001", 2);
  write("my kernels/sub/v.h", "#ifndef V\n#define V 3000\n#endif\n");
  expect("3001", 3);
  launch.defines = {{"N", 2}};
  expect("3002", 4);
  for (const auto& entry : fs::directory_iterator(options.cache)) resize_file(entry, entry.file_size() - 9);
  expect("3002", 5);
  const Variable flags("NVCC_APPEND_FLAGS", "-DV=4000");
  expect("4002", 6);
}

}  // namespace
}  // namespace kerneq::lower
