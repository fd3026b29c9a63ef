// The commands and the check files that the Python package takes over.
#pragma once

#include <array>
#include <string_view>

namespace kerneq::cli {

struct PythonCommand {
  const char* name;
  const char* summary;
};

inline constexpr std::array kPythonCommands{
    PythonCommand{"sweep", "Check many shapes, here or on a Slurm cluster"},
    PythonCommand{"init", "Draft a check file from the kernels of a source"},
    PythonCommand{"kernelbench", "Check a KernelBench solution against its problem"},
};

[[nodiscard]] bool runs_in_python(std::string_view command);

/// Becomes `python -m kerneq` with the same arguments, or ends with a message if that cannot be.
[[noreturn]] void hand_to_python(char** arguments);

}  // namespace kerneq::cli
