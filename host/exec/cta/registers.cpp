#include "exec/cta/registers.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace kerneq::exec {
namespace {

/// Zeroed pages cost nothing until they are touched, and most tags never are.
template <class T>
T* allocate_zeroed(std::size_t count) {
  void* memory = std::calloc(count + 1, sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

}  // namespace

void Registers::Free::operator()(void* memory) const { std::free(memory); }

Registers::Registers(std::size_t slots, std::span<const Value> constants, std::size_t strands)
    : constants_(constants), summaries_(slots), live_strands_(strands) {
  reserve(strands);
}

void Registers::reserve(std::size_t strands) {
  if (strands <= stride_) return;
  // The odd cache line keeps the registers of one strand out of each other's cache sets.
  constexpr std::size_t kLine = 8;
  const std::size_t stride = std::max(strands, 2 * stride_) + kLine;
  std::unique_ptr<std::uint64_t, Free> new_bits(allocate_zeroed<std::uint64_t>(stride * summaries_.size()));
  std::unique_ptr<Tag, Free> new_tags(allocate_zeroed<Tag>(stride * summaries_.size()));
  for (std::uint32_t index = 0; stride_ > 0 && index < summaries_.size(); ++index) {
    std::copy_n(bits({index}), stride_, new_bits.get() + index * stride);
    if (summaries_[index].mixed) std::copy_n(tags({index}), stride_, new_tags.get() + index * stride);
  }
  bits_ = std::move(new_bits);
  tags_ = std::move(new_tags);
  stride_ = stride;
}

void Registers::spread(Slot slot) {
  std::fill_n(tags(slot), stride_, summaries_[slot.index].tag);
  summaries_[slot.index].mixed = true;
}

void Registers::retag(Slot slot, Strands strands, Tag tag) {
  if (!summaries_[slot.index].mixed) spread(slot);
  Tag* out = tags(slot);
  for (const Strand strand : strands) out[strand] = tag;
}

std::vector<std::vector<Strand>> Registers::group_by_tags(Strands strands, Slot a, Slot b) const {
  constexpr std::size_t kMostGroups = 16;
  const View first = (*this)[a];
  const View second = (*this)[b];
  std::vector<std::vector<Strand>> groups;
  for (const Strand strand : strands) {
    const auto alike = std::ranges::find_if(groups, [&](const std::vector<Strand>& group) {
      return first.tag(group.front()) == first.tag(strand) && second.tag(group.front()) == second.tag(strand);
    });
    if (alike != groups.end()) {
      alike->push_back(strand);
    } else if (groups.size() < kMostGroups) {
      groups.push_back({strand});
    } else {
      return {};
    }
  }
  return groups;
}

}  // namespace kerneq::exec
