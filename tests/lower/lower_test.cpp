#include "lower/fixture.h"
#include "lower/slice.h"

namespace kerneq::lower {
namespace {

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
  const Variable nvcc = count_runs();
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
  for (const auto& entry : fs::directory_iterator(path("cache/kerneq-entries")))
    resize_file(entry, entry.file_size() - 1);
  expect("3002", 5);
  const Variable flags("NVCC_APPEND_FLAGS", "-DV=4000");
  expect("4002", 6);
}

TEST_F(LowerWithNvcc, TheCacheFollowsFilesOfOptionsAndHeadersThatAreAbsent) {
  const Variable nvcc = count_runs();
  const auto expect = [&](const std::string& value, std::size_t runs) {
    const Ptx ptx = lower();
    EXPECT_THAT(ptx.text, HasSubstr(", " + value + ";"));
    EXPECT_EQ(ptx.warnings, "");
    EXPECT_EQ(read_file(path("runs"), 100).size(), runs) << value;
  };
  write("my kernels/k.cu", R"(#include <../v.h>
    #if __has_include("maybe.h")
    #define N 9
    #endif
    __global__ void k(int* x) { *x = V + N; })");
  write("my kernels/outer", "-I../first/in -I../second/in -Xcompiler @inner\n");
  write("my kernels/inner", "-DN=1\n");
  write("second/v.h", "#define V 1000\n");
  create_directory(path("second/in"));
  launch.flags = {"--options-file", "outer"};
  expect("1001", 1);
  expect("1001", 1);
  const auto written = last_write_time(path("my kernels/inner"));
  write("my kernels/inner", "-DN=2\n");
  last_write_time(path("my kernels/inner"), written);
  expect("1002", 2);
  write("first/v.h", "#define V 2000\n#if __has_include(<maybe.h>)\n#undef N\n#endif\n");
  create_directory(path("first/in"));
  expect("2002", 3);
  write("second/in/maybe.h", "");
  expect("2009", 4);
}

TEST(Slice, KeepsWhatAnEntryOrAVariableReaches) {
  const std::string ptx = R"(.version 8.0
    .target sm_80, debug
    .file 1 "a{.cu"
    .extern .func called(.param .b32 a);
    .func pointed() { ret; }
    .func unused() { ret; }  // {
    .global .u64 table[1] = {pointed};
    .visible .entry other() { call unused; }
    .visible .entry kept() .pragma "nounroll"; { .loc 1 2 3, function_name $L0, inlined_at 1 4 5 { call called; } }
    .section .debug_str { $L0: .b8 0 })";
  EXPECT_THAT(entries_in(ptx), testing::ElementsAre("other", "kept"));
  std::string text = slice(ptx, "kept");
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  EXPECT_EQ(text,
            ".version8.0.targetsm_80.extern.funccalled(.param.b32a);.funcpointed(){ret;}.global.u64table[1]={pointed};"
            ".visible.entrykept().pragma\"nounroll\";{{callcalled;}}");
}

}  // namespace
}  // namespace kerneq::lower
