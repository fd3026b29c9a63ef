// Keeps the conversions of cuda_fp8.h, cuda_fp6.h and cuda_fp4.h as `cvt` instructions on every architecture.
//
// Before sm_89 the header rounds with integer arithmetic on a double's bits, which means nothing over the reals. Both
// ways give the same bits, so the header is told that the instructions exist, unless `kWithoutPrelude` is defined.
#pragma once

#include <string_view>

namespace kerneq::lower {

/// Is found in place of cuda_fp8.h. What that includes comes first, so as to see the true architecture.
inline constexpr std::string_view kFp8Header = R"(#pragma GCC system_header
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 890 && !defined(KERNEQ_INLINE_MATHS)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ 890
#include_next <cuda_fp8.h>
#pragma pop_macro("__CUDA_ARCH__")
#else
#include_next <cuda_fp8.h>
#endif
)";

/// Is found in place of cuda_fp6.h and cuda_fp4.h, whose name goes in the braces. Before sm_100a they decode in a loop.
inline constexpr std::string_view kSubByteHeader = R"(#pragma GCC system_header
#include <cuda_fp8.h>
#if defined(__CUDA_ARCH__) && !defined(KERNEQ_INLINE_MATHS)
#undef __CUDA_FP8_INTERNAL_CAN_RELY_ON_PTX_FOR_SHORTTYPESCVT__
#define __CUDA_FP8_INTERNAL_CAN_RELY_ON_PTX_FOR_SHORTTYPESCVT__ 1
#endif
#include_next <{}>
)";

}  // namespace kerneq::lower
