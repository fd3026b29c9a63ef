// The registers that each instruction reads and writes, in flat arrays for the analyses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::ptx {

class Accesses {
 public:
  explicit Accesses(const std::vector<Instruction>& code);

  [[nodiscard]] std::span<const RegisterId> reads(std::uint32_t position) const {
    return slice(starts_[position].reads, starts_[position + 1].writes);
  }
  /// Those that it may write.
  [[nodiscard]] std::span<const RegisterId> writes(std::uint32_t position) const {
    return slice(starts_[position].writes, starts_[position].reads);
  }
  /// Those that it surely writes, so that their old values are gone.
  [[nodiscard]] std::span<const RegisterId> kills(std::uint32_t position) const {
    return starts_[position].kills ? writes(position) : std::span<const RegisterId>();
  }
  [[nodiscard]] std::span<const RegisterId> all(std::uint32_t position) const {
    return slice(starts_[position].writes, starts_[position + 1].writes);
  }

 private:
  struct Start {
    std::size_t writes = 0;
    std::size_t reads = 0;
    bool kills = false;
  };

  [[nodiscard]] std::span<const RegisterId> slice(std::size_t begin, std::size_t end) const {
    return std::span(registers_).subspan(begin, end - begin);
  }

  std::vector<Start> starts_;
  std::vector<RegisterId> registers_;
};

}  // namespace kerneq::ptx
