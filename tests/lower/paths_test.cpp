#include <absl/strings/escaping.h>

#include "lower/fixture.h"
#include "lower/ptxas.h"

namespace kerneq::lower {
namespace {

/// Each command in a name would make the file "ran" in the folder where nvcc runs.
class OddNames : public LowerWithNvcc {
 protected:
  void TearDown() override {
    for (const auto& file : fs::recursive_directory_iterator(folder.path())) EXPECT_NE(file.path().filename(), "ran");
  }

  const std::string odd = "$(touch ran) `touch ran` \";touch ran;\" 'a,b' \\n\ntouch ran\n\xC3\xA9";
};

TEST_F(OddNames, EveryFolderMayHaveOneAndReportsHaveTheRealPath) {
  write(odd + "/k.cu", R"(#include "beside.h"
    #include <flag.h>
    #include <variable.h>
    __global__ void k(int* x) { int unused; *x = in_header(*x) + A + B + C; })");
  write(odd + "/beside.h", "#define A 1000\n");
  write(odd + "/include/flag.h", "__device__ int in_header(int x) { return x * x; }\n");
  write(odd + "/cpath/variable.h", "#define B 200\n");
  write(odd + "/first $(touch ran).h", "#define C 30\n");
  create_directory(path(odd + "/tmp"));
  create_directory_symlink(canonical(*find_nvcc()).parent_path().parent_path(), path(odd + "/cuda"));
  create_directory_symlink(path(odd), path("link"));
  create_symlink(*find_on_path("g++"), path(odd + "/g++"));
  const Variable nvcc("KERNEQ_NVCC", path(odd + "/cuda/bin/nvcc"));
  const Variable scratch("TMPDIR", path("link/tmp"));
  const Variable cpath("CPATH", path(odd + "/cpath"));
  launch.source = path("link/k.cu");
  launch.flags = {"-I" + path(odd + "/include").string(), "-include", "first $(touch ran).h", "-ccbin",
                  path(odd + "/g++")};
  options.cache = path(odd + "/cache");

  const Ptx ptx = lower();
  EXPECT_THAT(ptx.text, HasSubstr(", 1230;"));
  for (const char* file : {"/k.cu", "/include/flag.h"}) {
    EXPECT_THAT(ptx.text, HasSubstr('"' + absl::CEscape(path(odd + file).native()) + '"'));
    EXPECT_THAT(ptx.inputs, testing::Contains(path(odd + file).string()));
  }
  EXPECT_THAT(ptx.warnings, HasSubstr(path(odd + "/k.cu").string() + "(4): warning"));
  const auto assembly = ask_ptxas(ptx, "_Z1kPi", "sm_80", Depth::assemble, options, Budget(options));
  EXPECT_GT(assembly.value_or(Assembly{}).registers, 0);

  // A cached answer comes with no scratch folder, and so with no process.
  const Variable nowhere("TMPDIR", "/proc");
  EXPECT_EQ(lower().text, ptx.text);
  write(odd + "/cpath/variable.h", "#define B 400\n");
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<InputError>(HasSubstr("set TMPDIR")));
}

TEST_F(OddNames, ASourceMayBeALinkToOne) {
  write(odd + "/k.cu", "__global__ void k() { missing(); }\n");
  launch.source = path("k.cu");
  create_symlink(path(odd + "/k.cu"), launch.source);
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<InputError>(testing::AllOf(
                                    HasSubstr(launch.source.string() + "(1): error"), Not(HasSubstr("alias")))));
}

TEST_F(OddNames, MacrosKeepTheirText) {
  write("my kernels/k.cu", R"cu(
    constexpr bool same(const char* a, const char* b) { return *a == *b && (*a == 0 || same(a + 1, b + 1)); }
    static_assert(same(FLAG, "$(touch ran) \"a,b\"") && same(HOST, "`touch ran`") && same(ESCAPED, "a,b"), "");
    static_assert(same(FILED, "$HOME") && same(APPENDED, "$(touch ran)"), "");
    template <int a, int b> constexpr int sum = a + b;
    __global__ void k(int* x) { *x = SUM + A + B + N; })cu");
  write("my kernels/options", R"(-DFILED=\"$HOME\")");
  const Variable appended("NVCC_APPEND_FLAGS", R"x("-DAPPENDED=\"$(touch ran)\"")x");
  launch.defines = {{"N", 4}};
  launch.flags = {R"(-DFLAG="$(touch ran) \"a,b\"")",
                  R"(-Xcompiler="-DHOST=\"`touch ran`\"")",
                  R"(-DESCAPED=\"a\,b\")",
                  "-DSUM=sum<600,400>",
                  R"(-DA=200,B=30,UNUSED="x")",
                  "-optf=options"};
  EXPECT_THAT(lower().text, HasSubstr(", 1234;"));
}

TEST_F(OddNames, TheLastWordOnAMacroWins) {
  write("my kernels/k.cu",
        "#if defined(GONE) || !defined(KEPT) || !defined(CALLED)\n#error\n#endif\n__global__ void k() {}");
  for (const char* kept : {"-DKEPT", "-DKEPT=(1)", "-DKEPT=1,CALLED(x)=x"}) {
    launch.flags = {"-DGONE", "-DCALLED", "-UGONE,KEPT", kept};
    if (std::string_view(kept).ends_with('x')) launch.flags[1] = "-UCALLED";
    EXPECT_NO_THROW(lower()) << kept;
  }
}

TEST_F(OddNames, WhatCannotBePassedOnIsRefused) {
  write("my kernels/k.cu", "");
  write("my kernels/more.a", "");
  const auto is_refused = ThrowsMessage<InputError>(HasSubstr("to a shell"));
  for (const char* flag : {"-Xptxas=-v;touch ran", "-std=$(touch ran)", "-Xcicc=`touch ran`", "more.a"}) {
    launch.flags = {flag};
    EXPECT_THAT([&] { lower(); }, is_refused) << flag;
  }
  launch.flags.clear();
  const Variable includes("INCLUDES", "-I$(touch ran)");
  EXPECT_THAT([&] { lower(); }, is_refused);
  write("a\"b.cu", "");
  launch.source = path("a\"b.cu");
  EXPECT_THAT([&] { lower(); }, ThrowsMessage<InputError>(HasSubstr("rename it")));
}

}  // namespace
}  // namespace kerneq::lower
