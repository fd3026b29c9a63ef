// Compiles the sources of a whole program, each to an object that links no CUDA runtime.
#pragma once

#include "lower/lower.h"

namespace kerneq::lower {

/// One source of a program.
struct Unit {
  Launch way;                    ///< its `source`, `arch`, `device` and `flags`
  std::filesystem::path folder;  ///< that paths in the flags are relative to
  std::string language;          ///< "cu", "c++" or "c"
};

/// `Ptx::library` is the object. Only CUDA has PTX. Any thread may call this.
[[nodiscard]] Ptx to_object(const Unit& unit, const Options& options, const Budget& budget);

}  // namespace kerneq::lower
