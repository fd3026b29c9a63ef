// Replaces instructions by others, or by none, and keeps every label right.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::ptx {

class Edits {
 public:
  /// Positions must increase. The kernel's last instruction must not be removed.
  void replace(std::uint32_t position, std::vector<Instruction> replacement) {
    edits_.emplace_back(position, std::move(replacement));
  }
  void remove(std::uint32_t position) { replace(position, {}); }

  void apply(std::vector<Instruction>& code) &&;

 private:
  std::vector<std::pair<std::uint32_t, std::vector<Instruction>>> edits_;
};

}  // namespace kerneq::ptx
