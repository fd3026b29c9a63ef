// Turns a launch's source into PTX: a .cu file through nvcc and a cache, a .ptx file as it is.
//
// In what nvcc makes here, the maths library is calls to `__nv_*` functions that have no body (see maths.h).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/budget.h"
#include "kerneq/check.h"
#include "lower/nvcc.h"

namespace kerneq::lower {

struct Ptx {
  std::string text;
  std::string name;                      ///< the file name that messages give for a line of `text`
  std::string warnings;                  ///< what the compiler printed
  std::string library;                   ///< the host code, if it was asked for
  std::vector<std::string> inputs;       ///< the source and each header
  std::optional<Invocation> invocation;  ///< that made it; none for a .ptx file
};

/// `compile`, unless the cache has its result. `source` is the text of `invocation.source`.
[[nodiscard]] Compiled compile_once(const Invocation& invocation, std::string_view source, const Launch& launch,
                                    const Options& options, const Budget& budget);

/// Any thread may call this. Throws `InputError`, with all that the compiler printed, and what `Budget::poll` throws.
[[nodiscard]] Ptx to_ptx(const Launch& launch, const Options& options, const Budget& budget);

/// The same for a .cu file with `epilogue` after it, and its host code as a shared library that links no CUDA runtime.
[[nodiscard]] Ptx to_library(const Launch& launch, const std::string& epilogue, const Options& options,
                             const Budget& budget);

/// The source after preprocessing, as the host's compiler sees it, with its line markers and `#include` lines.
[[nodiscard]] std::string to_host_text(const Launch& launch, bool is_cuda, const Options& options,
                                       const Budget& budget);

/// Compiles `text` in the place of the source, with the host's arithmetic: nothing is fused, flushed or approximated.
/// A call from it to a host function is an error, where nvcc might otherwise drop the call.
[[nodiscard]] Ptx host_code_to_ptx(const Launch& launch, const std::string& text, const Options& options,
                                   const Budget& budget);

/// The PTX that the same run of nvcc makes with no prelude, as it would for a GPU.
[[nodiscard]] std::string plain_ptx(Invocation invocation, const Options& options, const Budget& budget);

/// Like `to_ptx` for source that kerneq wrote itself, but with the maths library inlined as plain nvcc would have it.
[[nodiscard]] Ptx compile_own_source(std::string_view source, std::vector<std::string> flags, const Options& options,
                                     const Budget& budget);

/// A program of plain C++ that exports its symbols, compiled against the toolkit that would compile `launch`.
[[nodiscard]] std::string to_program(std::string_view source, const Launch& launch, const Options& options,
                                     const Budget& budget);

}  // namespace kerneq::lower
