// Follows a few instructions of a kernel by value numbering: two registers with the same `Name` hold the same value.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::exec {

struct Name {
  enum class Kind : std::uint8_t {
    constant,  ///< `number`
    start,     ///< what register `number` held where the walk began
    read,      ///< by the attempt that is being looked at
    stale,     ///< by an earlier attempt
    // These are numbered in `Names`.
    result,
    part,  ///< of a result
    negation,
    choice,   ///< between the ways round a branch
    operand,  ///< other than a register or an integer
  };
  Kind kind = Kind::constant;
  std::int64_t number = 0;

  [[nodiscard]] static Name of(std::int64_t constant) { return {Kind::constant, constant}; }
  [[nodiscard]] static Name of(ptx::RegisterId id) { return {Kind::start, static_cast<std::int64_t>(id)}; }
  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return kind == Kind::constant ? std::optional(number) : std::nullopt;
  }
  auto operator<=>(const Name&) const = default;
};

/// The number of each name that is made of others, and of an instruction's spelling or an operand's symbol.
using Names = std::map<std::pair<std::string_view, std::vector<Name>>, std::int64_t>;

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
  /// Passes a branch, whatever its guard holds.
  void jump(bool is_taken);
  /// Takes in another walk that has come to the same place, the other way round the branch at `fork`.
  void join(const Walk& other, std::uint32_t fork);
  void assume(ptx::RegisterId id, Name name) { held_[id] = name; }
  void replace(Name name, Name by);

 private:
  [[nodiscard]] std::optional<Name> folded() const;
  [[nodiscard]] Name derived(Name::Kind kind, std::vector<Name> parts, std::string_view text = {}) const;

  const ptx::Kernel* kernel_;
  Names* names_;
  std::uint32_t at_;
  absl::flat_hash_map<ptx::RegisterId, Name> held_;
};

}  // namespace kerneq::exec
