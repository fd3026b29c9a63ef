// The instructions that are modelled. Each family lives in one file, and an opcode that none lists is `unknown`.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

struct Family {
  /// Some opcodes, such as `add`, are in one family for floats and in another for the other types.
  enum class Types : std::uint8_t { any, floats, others };

  std::string_view title;
  std::vector<std::pair<Opcode, void (*)(Decoder&)>> decoders;
  /// The forms of these opcodes that give `unknown`, in Markdown, for docs/instructions.md.
  std::string_view left_out = {};
  Types types = Types::any;
};

[[nodiscard]] Family integer_family();
[[nodiscard]] Family bit_family();
[[nodiscard]] Family float_family();
[[nodiscard]] Family comparison_family();
[[nodiscard]] Family conversion_family();
[[nodiscard]] Family movement_family();
[[nodiscard]] Family atomic_family();
[[nodiscard]] Family control_family();
[[nodiscard]] Family synchronization_family();
[[nodiscard]] Family warp_family();
[[nodiscard]] Family tensor_core_family();
[[nodiscard]] Family warpgroup_family();
[[nodiscard]] Family asynchronous_family();
[[nodiscard]] Family specialization_family();
[[nodiscard]] Family cluster_family();
[[nodiscard]] Family tensor_memory_family();

[[nodiscard]] std::span<const Family> families();

/// Adds to the meaning of a kernel's instructions, or changes it.
struct Overlay {
  /// Emits what every thread does on its way to the instruction, whatever its guard.
  std::function<void(Decoder&)> before;
  /// Returns true if it has decoded the instruction itself, as a family would.
  std::function<bool(Decoder&)> instead;
  /// The number of the launch, if the results of float operations are to be stamped.
  std::optional<std::uint32_t> stamps;
};

/// An instruction that is not modelled becomes an action that says so, and matters only if a thread gets to it.
[[nodiscard]] Code decode_kernel(const ptx::Kernel& kernel, const Launch& launch, const Layout& layout,
                                 const Overlay& overlay = {});

}  // namespace kerneq::exec
