// The registers of a CTA, each an array over strands.
//
// A strand is one thread on one path: a branch on data gives a thread a second strand until the paths meet again.
// Most registers have the same tag in every strand, and then it is kept once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/cta/value.h"

namespace kerneq::exec {

using Strand = std::uint32_t;
/// In rising order, and never empty.
using Strands = std::span<const Strand>;

/// A register, a temporary or a constant.
struct Slot {
  std::uint32_t index = 0;
  std::uint8_t width = 0;
  bool is_constant = false;
};

/// A slot's values. Writing a strand of the slot leaves the other strands of the view valid.
class View {
 public:
  View(const std::uint64_t* bits, Strand bits_mask, const Tag* tags, Strand tags_mask)
      : bits_(bits), tags_(tags), bits_mask_(bits_mask), tags_mask_(tags_mask) {}

  [[nodiscard]] std::uint64_t bits(Strand strand) const { return bits_[strand & bits_mask_]; }
  [[nodiscard]] Tag tag(Strand strand) const { return tags_[strand & tags_mask_]; }
  [[nodiscard]] Value operator[](Strand strand) const { return {bits(strand), tag(strand)}; }

  [[nodiscard]] bool has_one_tag() const { return tags_mask_ == 0; }
  /// The tag that all these strands have, or null if they disagree.
  [[nodiscard]] const Tag* common_tag(Strands strands) const {
    const Tag* first = &tags_[strands.front() & tags_mask_];
    for (const Strand strand : has_one_tag() ? Strands() : strands) {
      if (tag(strand) != *first) return nullptr;
    }
    return first;
  }
  [[nodiscard]] bool has_tag(Strands strands, Tag wanted) const {
    return tag(strands.front()) == wanted && common_tag(strands) != nullptr;
  }
  /// The bits that all these strands hold, if they agree.
  [[nodiscard]] std::optional<std::uint64_t> common_bits(Strands strands) const {
    const std::uint64_t first = bits(strands.front());
    for (const Strand strand : bits_mask_ == 0 ? Strands() : strands) {
      if (bits(strand) != first) return std::nullopt;
    }
    return first;
  }

 private:
  const std::uint64_t* bits_;
  const Tag* tags_;
  Strand bits_mask_;
  Strand tags_mask_;
};

class Registers {
 public:
  Registers(std::size_t slots, std::span<const Value> constants, std::size_t strands);

  [[nodiscard]] View operator[](Slot slot) const {
    if (slot.is_constant) return {&constants_[slot.index].bits, 0, &constants_[slot.index].tag, 0};
    const Summary& summary = summaries_[slot.index];
    if (summary.mixed) return {bits(slot), ~Strand{0}, tags(slot), ~Strand{0}};
    return {bits(slot), ~Strand{0}, &summary.tag, 0};
  }

  void set(Slot slot, Strand strand, const Value& value) {
    bits(slot)[strand] = value.bits;
    Summary& summary = summaries_[slot.index];
    if (!summary.mixed && summary.tag != value.tag) spread(slot);
    if (summary.mixed) tags(slot)[strand] = value.tag;
  }

  /// Gives the strands one tag, and returns the slot's bits for the caller to fill. The tags of earlier views go stale.
  [[nodiscard]] std::uint64_t* open(Slot slot, Strands strands, Tag tag) {
    Summary& summary = summaries_[slot.index];
    if (strands.size() == live_strands_) summary = {tag, false};
    if (summary.mixed || summary.tag != tag) retag(slot, strands, tag);
    return bits(slot);
  }

  /// Sets each strand, in order, to `compute(strand)`.
  template <class Compute>
  void fill(Slot slot, Strands strands, Compute compute) {
    std::uint64_t* out = bits(slot);
    Tag* out_tags = tags(slot);
    if (!summaries_[slot.index].mixed && strands.size() != live_strands_) spread(slot);
    std::uint64_t in_any = 0;
    std::uint64_t in_all = ~in_any;
    for (const Strand strand : strands) {
      const Value value = compute(strand);
      out[strand] = value.bits;
      out_tags[strand] = value.tag;
      in_any |= std::bit_cast<std::uint64_t>(value.tag);
      in_all &= std::bit_cast<std::uint64_t>(value.tag);
    }
    summaries_[slot.index] = {out_tags[strands.front()], in_any != in_all || strands.size() != live_strands_};
  }

  /// Calls `work` on sets of strands within which `a` has one tag and `b` has one tag.
  template <class Work>
  void for_each_alike(Strands strands, Slot a, Slot b, Work work) {
    if ((*this)[a].common_tag(strands) && (*this)[b].common_tag(strands)) return work(strands);
    const std::vector<std::vector<Strand>> groups = group_by_tags(strands, a, b);
    for (const std::vector<Strand>& alike : groups) work(Strands(alike));
    for (const Strand& strand : groups.empty() ? strands : Strands()) work(Strands(&strand, 1));
  }

  /// Gives each value the drift `changed(drift)` in place of its own.
  template <class Changed>
  void change_drifts(Changed changed) {
    for (std::uint32_t index = 0; index < summaries_.size(); ++index) {
      Summary& summary = summaries_[index];
      for (Tag& tag : summary.mixed ? std::span(tags({index}), stride_) : std::span(&summary.tag, 1)) {
        if (tag.drift != Drift::none) tag.drift = changed(tag.drift);
      }
    }
  }

  /// Makes room for strands below `strands`. Views go stale.
  void reserve(std::size_t strands);
  /// A write to this many strands is a write to all of them.
  void set_live_strands(std::size_t count) { live_strands_ = count; }

 private:
  struct Summary {
    Tag tag;
    bool mixed = false;
  };
  struct Free {
    void operator()(void* memory) const;
  };

  [[nodiscard]] std::uint64_t* bits(Slot slot) const { return bits_.get() + slot.index * stride_; }
  [[nodiscard]] Tag* tags(Slot slot) const { return tags_.get() + slot.index * stride_; }
  void spread(Slot slot);
  void retag(Slot slot, Strands strands, Tag tag);
  /// None if there are many.
  [[nodiscard]] std::vector<std::vector<Strand>> group_by_tags(Strands strands, Slot a, Slot b) const;

  std::span<const Value> constants_;
  std::vector<Summary> summaries_;
  std::size_t stride_ = 0;
  std::size_t live_strands_;
  std::unique_ptr<std::uint64_t, Free> bits_;
  std::unique_ptr<Tag, Free> tags_;
};

}  // namespace kerneq::exec
