// Keeps the maths library as calls, where nvcc would inline polynomials and bit tricks that mean nothing over the
// reals.
//
// nvcc turns `expf`, `std::exp` and the rest into calls of `__nv_expf` and its kin, and takes from libdevice only those
// that the program does not define. So a prelude defines them, as stubs that the optimiser can neither inline nor see
// through, and the stubs are cut from the PTX afterwards. Functions that are one instruction anyway are left alone.
#pragma once

#include <string>
#include <string_view>

namespace kerneq::lower {

/// A macro that empties the prelude.
inline constexpr std::string_view kWithoutPrelude = "KERNEQ_INLINE_MATHS";

/// A header to include before the source. nvcc needs `--keep-device-functions`, or it renames the stubs.
[[nodiscard]] const std::string& maths_prelude();

/// Replaces each stub that is called by an `.extern` declaration, and drops the others.
[[nodiscard]] std::string cut_maths_stubs(std::string_view ptx);

}  // namespace kerneq::lower
