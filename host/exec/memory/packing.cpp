#include "exec/memory/packing.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace kerneq::exec {
namespace {

constexpr std::size_t kMostPartialPackings = std::size_t{1} << 16U;

std::uint64_t start_after(std::uint64_t end, const PackedArray& array) {
  return (end + array.alignment - 1) / array.alignment * array.alignment;
}

}  // namespace

Skews pack_in_order(std::span<const PackedArray> arrays) {
  Skews skews;
  std::uint64_t end = 0;
  for (const PackedArray& array : arrays) {
    skews.push_back(start_after(end, array) % kSharedPeriod);
    end = skews.back() + array.bytes;
  }
  return skews;
}

unsigned sure_alignment(std::span<const PackedArray> arrays, std::size_t which) {
  std::uint64_t sizes = kSharedPeriod;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (i != which && !arrays[i].is_dynamic) sizes |= arrays[i].bytes;
  }
  return std::max(arrays[which].alignment, 1U << std::countr_zero(sizes));
}

std::optional<std::set<Skews>> pack_in_every_order(std::span<const PackedArray> arrays,
                                                   std::span<const unsigned> periods) {
  const unsigned longest = std::ranges::max(periods);
  // Which arrays are placed, where they end, and their skews. Many orders come to the same.
  using Partial = std::tuple<std::vector<bool>, std::uint64_t, Skews>;
  std::set<Partial> partials{{std::vector<bool>(arrays.size()), 0, Skews(arrays.size())}};
  for (std::size_t count = 1; count <= arrays.size(); ++count) {
    std::set<Partial> longer;
    for (const Partial& partial : partials) {
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        if (std::get<0>(partial)[i] || (arrays[i].is_dynamic && count < arrays.size())) continue;
        auto [placed, end, skews] = partial;
        const std::uint64_t start = start_after(end, arrays[i]);
        placed[i] = true;
        skews[i] = start % periods[i];
        longer.emplace(std::move(placed), (start + arrays[i].bytes) % longest, std::move(skews));
      }
      if (longer.size() > kMostPartialPackings) return std::nullopt;
    }
    partials = std::move(longer);
  }
  std::set<Skews> all;
  for (const Partial& partial : partials) all.insert(std::get<Skews>(partial));
  return all;
}

}  // namespace kerneq::exec
