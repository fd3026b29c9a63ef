// Follows a few instructions of a kernel by value numbering: two registers with the same `Name` hold the same value.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::exec {

enum class Name : std::uint32_t {};

class Names {
 public:
  [[nodiscard]] Name of(const std::string& description);
  [[nodiscard]] Name of_constant(std::int64_t value);
  /// What a register held where the walk began.
  [[nodiscard]] Name of_start(ptx::RegisterId id);
  [[nodiscard]] std::optional<std::int64_t> constant(Name name) const;

 private:
  absl::flat_hash_map<std::string, Name> known_;
  absl::flat_hash_map<Name, std::int64_t> constants_;
};

class Walk {
 public:
  /// What it may pass, besides arithmetic and branches that it can decide. Each includes those before it.
  enum class Through : std::uint8_t { nothing_else, pauses, loads };

  Walk(const ptx::Kernel& kernel, Names& names, std::uint32_t start) : kernel_(&kernel), names_(&names), at_(start) {}

  [[nodiscard]] std::uint32_t at() const { return at_; }
  [[nodiscard]] const ptx::Instruction& instruction() const { return kernel_->code[at_]; }
  [[nodiscard]] Name operator[](ptx::RegisterId id) const;
  [[nodiscard]] Name operator[](const ptx::Operand& operand) const;

  /// Returns false, having done nothing, at an instruction that it may not pass.
  bool step(Through through);
  /// Goes on until it cannot, or until it is at `stop`.
  void run(Through through, std::optional<std::uint32_t> stop = std::nullopt);
  /// Passes an instruction, whose first operand gets this value.
  void step_with(Name result);
  void replace(Name name, Name by);

 private:
  [[nodiscard]] std::optional<Name> folded() const;
  void set_results(Name result);

  const ptx::Kernel* kernel_;
  Names* names_;
  std::uint32_t at_;
  absl::flat_hash_map<ptx::RegisterId, Name> held_;
};

}  // namespace kerneq::exec
