// Where the assembler may put a kernel's shared arrays.
//
// It packs them from a multiple of 1,024 bytes, each at the next multiple of its declared alignment, and the dynamic
// array last. The order of the others is its own affair: ptxas 13.0 changes it with `-g`.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace kerneq::exec {

/// Shared memory starts at a multiple of this, which is also the length of the longest swizzle.
inline constexpr unsigned kSharedPeriod = 1024;

struct PackedArray {
  std::uint64_t bytes = 0;
  unsigned alignment = 1;
  bool is_dynamic = false;
};

/// For each array, how far it starts past a multiple of its period.
using Skews = std::vector<unsigned>;

/// In the order given, with periods of `kSharedPeriod`.
[[nodiscard]] Skews pack_in_order(std::span<const PackedArray> arrays);
/// The alignment that an array has in every order.
[[nodiscard]] unsigned sure_alignment(std::span<const PackedArray> arrays, std::size_t which);
/// What the orders come to, or none if there are too many to try. A period is a power of two up to `kSharedPeriod`.
[[nodiscard]] std::optional<std::set<Skews>> pack_in_every_order(std::span<const PackedArray> arrays,
                                                                 std::span<const unsigned> periods);

}  // namespace kerneq::exec
