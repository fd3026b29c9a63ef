#include "lower/zig.h"

#include <fmt/core.h>

#include "lower/aliases.h"

namespace kerneq::lower {
namespace {

/// The folders and most of the macros are those that `zig c++` gives to Clang; it would also add sanitizers and write
/// to a cache. The last three macros allow libc++, and leave out its vector types and ABI tags, which nvcc misreads.
constexpr std::string_view kZigDriver = R"(#!/bin/sh
lib={folder}/lib
exec {folder}/zig clang --driver-mode=g++ -target x86_64-linux-gnu -nostdinc -Wno-unused-command-line-argument "$@" \
  -isystem {own} -isystem $lib/libcxx/include -isystem $lib/libcxxabi/include -isystem $lib/include \
  -isystem $lib/libc/include/x86_64-linux-gnu -isystem $lib/libc/include/generic-glibc \
  -isystem $lib/libc/include/x86-linux-any -isystem $lib/libc/include/any-linux-any -isystem $lib/libunwind/include \
  -D__GLIBC_MINOR__=28 -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 -D_LIBCPP_PSTL_BACKEND_SERIAL \
  -D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS -D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS \
  -D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE \
  -D_ALLOW_UNSUPPORTED_LIBCPP -D_LIBCPP___ALGORITHM_SIMD_UTILS_H -D_LIBCPP_NO_ABI_TAG
)";

/// Is found in place of libc++'s math.h. It lets device code call overloads such as `pow(float, int)`. It also leaves
/// only templates of `isnan`, `isinf` and `isfinite`, so that CUDA's own functions of those names are not ambiguous.
constexpr std::string_view kZigMathHeader = R"(#if defined(__CUDACC__) && !defined(KERNEQ_MATH_H)
#define KERNEQ_MATH_H
#include <limits>
#include <stdlib.h>
#include <type_traits>
#pragma push_macro("_LIBCPP_HIDE_FROM_ABI")
#undef _LIBCPP_HIDE_FROM_ABI
#define _LIBCPP_HIDE_FROM_ABI __host__ __device__
#undef _LIBCPP_PREFERRED_OVERLOAD
#define isfinite __libcpp_isfinite
#include <__math/traits.h>

#include "base/files.h"
#undef isfinite
_LIBCPP_BEGIN_NAMESPACE_STD
namespace __math {
template <class T, __enable_if_t<is_arithmetic<T>::value, int> = 0>
_LIBCPP_HIDE_FROM_ABI bool isfinite(T x) { return __libcpp_isfinite(x); }
}
_LIBCPP_END_NAMESPACE_STD
#include_next <math.h>
#pragma pop_macro("_LIBCPP_HIDE_FROM_ABI")
#else
#include_next <math.h>
#endif
)";

}  // namespace

std::filesystem::path write_zig_driver(const std::filesystem::path& zig, const std::filesystem::path& scratch) {
  const std::filesystem::path own = scratch / "zig";
  std::filesystem::path driver = own / "clang++";
  write_file(own / "math.h", kZigMathHeader);
  write_file(driver,
             fmt::format(kZigDriver, fmt::arg("folder", zig.parent_path().string()), fmt::arg("own", own.string())));
  permissions(driver, std::filesystem::perms::owner_all);
  return driver;
}

}  // namespace kerneq::lower
