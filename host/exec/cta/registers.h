// The registers of a CTA, each an array over lanes.
//
// A lane is one thread on one path: a branch on data gives a thread a second lane until the paths meet again.
// Most registers have the same tag in every lane, and then it is kept once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/cta/value.h"

namespace kerneq::exec {

using Lane = std::uint32_t;
/// In rising order, and never empty.
using Lanes = std::span<const Lane>;

/// A register, a temporary or a constant.
struct Slot {
  std::uint32_t index = 0;
  std::uint8_t width = 0;
  bool is_constant = false;
};

/// A slot's values. Writing a lane of the slot leaves the other lanes of the view valid.
class View {
 public:
  View(const std::uint64_t* bits, Lane bits_mask, const Tag* tags, Lane tags_mask)
      : bits_(bits), tags_(tags), bits_mask_(bits_mask), tags_mask_(tags_mask) {}

  [[nodiscard]] std::uint64_t bits(Lane lane) const { return bits_[lane & bits_mask_]; }
  [[nodiscard]] Tag tag(Lane lane) const { return tags_[lane & tags_mask_]; }
  [[nodiscard]] Value operator[](Lane lane) const { return {bits(lane), tag(lane)}; }

  [[nodiscard]] bool has_one_tag() const { return tags_mask_ == 0; }
  /// The tag that all these lanes have, or null if they disagree.
  [[nodiscard]] const Tag* common_tag(Lanes lanes) const {
    const Tag* first = &tags_[lanes.front() & tags_mask_];
    for (const Lane lane : has_one_tag() ? Lanes() : lanes) {
      if (tag(lane) != *first) return nullptr;
    }
    return first;
  }
  [[nodiscard]] bool has_tag(Lanes lanes, Tag wanted) const {
    return tag(lanes.front()) == wanted && common_tag(lanes) != nullptr;
  }
  /// The bits that all these lanes hold, if they agree.
  [[nodiscard]] std::optional<std::uint64_t> common_bits(Lanes lanes) const {
    const std::uint64_t first = bits(lanes.front());
    for (const Lane lane : bits_mask_ == 0 ? Lanes() : lanes) {
      if (bits(lane) != first) return std::nullopt;
    }
    return first;
  }

 private:
  const std::uint64_t* bits_;
  const Tag* tags_;
  Lane bits_mask_;
  Lane tags_mask_;
};

class Registers {
 public:
  Registers(std::size_t slots, std::span<const Value> constants, std::size_t lanes);

  [[nodiscard]] View operator[](Slot slot) const {
    if (slot.is_constant) return {&constants_[slot.index].bits, 0, &constants_[slot.index].tag, 0};
    const Summary& summary = summaries_[slot.index];
    if (summary.mixed) return {bits(slot), ~Lane{0}, tags(slot), ~Lane{0}};
    return {bits(slot), ~Lane{0}, &summary.tag, 0};
  }

  void set(Slot slot, Lane lane, const Value& value) {
    bits(slot)[lane] = value.bits;
    Summary& summary = summaries_[slot.index];
    if (!summary.mixed && summary.tag != value.tag) spread(slot);
    if (summary.mixed) tags(slot)[lane] = value.tag;
  }

  /// Gives the lanes one tag, and returns the slot's bits for the caller to fill. The tags of earlier views go stale.
  [[nodiscard]] std::uint64_t* open(Slot slot, Lanes lanes, Tag tag) {
    Summary& summary = summaries_[slot.index];
    if (lanes.size() == live_lanes_) summary = {tag, false};
    if (summary.mixed || summary.tag != tag) retag(slot, lanes, tag);
    return bits(slot);
  }

  /// Sets each lane, in order, to `compute(lane)`.
  template <class Compute>
  void fill(Slot slot, Lanes lanes, Compute compute) {
    std::uint64_t* out = bits(slot);
    Tag* out_tags = tags(slot);
    if (!summaries_[slot.index].mixed && lanes.size() != live_lanes_) spread(slot);
    std::uint64_t in_any = 0;
    std::uint64_t in_all = ~in_any;
    for (const Lane lane : lanes) {
      const Value value = compute(lane);
      out[lane] = value.bits;
      out_tags[lane] = value.tag;
      in_any |= std::bit_cast<std::uint64_t>(value.tag);
      in_all &= std::bit_cast<std::uint64_t>(value.tag);
    }
    summaries_[slot.index] = {out_tags[lanes.front()], in_any != in_all || lanes.size() != live_lanes_};
  }

  /// Calls `work` on sets of lanes within which `a` has one tag and `b` has one tag.
  template <class Work>
  void for_each_alike(Lanes lanes, Slot a, Slot b, Work work) {
    if ((*this)[a].common_tag(lanes) && (*this)[b].common_tag(lanes)) return work(lanes);
    const std::vector<std::vector<Lane>> groups = group_by_tags(lanes, a, b);
    for (const std::vector<Lane>& alike : groups) work(Lanes(alike));
    for (const Lane& lane : groups.empty() ? lanes : Lanes()) work(Lanes(&lane, 1));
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

  /// Makes room for lanes below `lanes`. Views go stale.
  void reserve(std::size_t lanes);
  /// A write to this many lanes is a write to all of them.
  void set_live_lanes(std::size_t count) { live_lanes_ = count; }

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
  void retag(Slot slot, Lanes lanes, Tag tag);
  /// None if there are many.
  [[nodiscard]] std::vector<std::vector<Lane>> group_by_tags(Lanes lanes, Slot a, Slot b) const;

  std::span<const Value> constants_;
  std::vector<Summary> summaries_;
  std::size_t stride_ = 0;
  std::size_t live_lanes_;
  std::unique_ptr<std::uint64_t, Free> bits_;
  std::unique_ptr<Tag, Free> tags_;
};

}  // namespace kerneq::exec
