// The source of the stand-in for CUDA, which is compiled when a check needs it, against that machine's toolkit.
#pragma once

#include <cstdint>
#include <string>

namespace kerneq::capture {

enum class Host : std::uint8_t {
  program,    ///< a process of its own, which calls the functions of a check file
  extension,  ///< a module in Python's process
};

[[nodiscard]] std::string stand_in_source(Host host);

}  // namespace kerneq::capture
