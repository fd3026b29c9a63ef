// Asks ptxas whether it accepts a kernel, and how many registers it gives it.
//
// It is shown only the entry and what that calls. The PTX that kerneq reads is not quite what nvcc would assemble (see
// maths.h and fp8.h), so where that could change the answer, the source is compiled again in the plain way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lower/lower.h"

namespace kerneq::lower {

/// PTX that starts with this line is a model of an operation, which no GPU is to run.
inline constexpr std::string_view kModelMark = "// a model made by kerneq\n";

/// An architecture, such as "sm_90a".
struct Target {
  int capability = 0;
  std::string suffix;  ///< with one, the code runs on no later architecture
};

/// The later of the PTX's `.target` and `arch`.
[[nodiscard]] Target target_of(const Ptx& ptx, std::string_view arch);

enum class Depth : std::uint8_t {
  parse,     ///< takes milliseconds, and finds what is wrong with an instruction
  assemble,  ///< also allots registers and memory
};

struct Assembly {
  std::string refusal;  ///< empty if ptxas accepts the kernel
  int registers = 0;    ///< of a thread; 0 unless it was assembled
  int local_bytes = 0;  ///< likewise
  int line = 0;         ///< that the refusal is about, in what ptxas was shown; 0 if it names none
};

/// `entry` is a symbol. None if there is no ptxas that knows the PTX's version and target. Any thread may call this.
[[nodiscard]] std::optional<Assembly> ask_ptxas(const Ptx& ptx, const std::string& entry, std::string_view arch,
                                                Depth depth, const Options& options, const Budget& budget);

/// Whether ptxas can parse the whole file. None as for `ask_ptxas`.
[[nodiscard]] std::optional<Assembly> show_ptxas(const Ptx& ptx, std::string_view arch, const Options& options,
                                                 const Budget& budget);

}  // namespace kerneq::lower
