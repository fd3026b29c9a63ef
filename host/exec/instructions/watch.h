// Has ordinary instructions answer to the asynchronous ones that may still be under way. A kernel without `wgmma` or
// bulk copies gets nothing added.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

class Watch {
 public:
  explicit Watch(const ptx::Kernel& kernel);

  /// Emits what goes before the decoder's instruction, under its guard.
  void emit(Decoder& decoder) const;

 private:
  /// The numbers of the watched registers among them.
  [[nodiscard]] std::vector<std::uint32_t> watched_in(std::span<const ptx::Operand> operands) const;
  void emit_for_wgmma(Decoder& decoder) const;

  /// The registers of products, and those that `mov` links to them.
  absl::flat_hash_map<ptx::RegisterId, std::uint32_t> numbers_;
  bool has_bulk_groups_ = false;
};

}  // namespace kerneq::exec
