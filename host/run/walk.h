// Shows that each phase of a recording is safe, one at a time.
//
// A phase is first checked by itself, for *any* values in what earlier launches have written whole, and with the rest
// of what they have written uninitialised. A pass then holds for each later phase of the same outline too, which is why
// a timing loop costs one check. Anything else may be due to those values, so the phase is checked again behind 1,
// 2, 4... of the launches that it depends on, until it passes or starts from what the program really had.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "run/checker.h"

namespace kerneq::whole {

/// What a check did to one of its tensors.
struct Effect {
  bool is_changed = true;
  bool is_read = true;
  std::uint64_t prefix = 0;  ///< the bytes from the first on that it writes on every input
  std::uint64_t extent = 0;  ///< where the last that it may write ends
  std::uint64_t rows = 1;    ///< as in a `Content`
  std::uint64_t pitch = 0;
};

/// The checks that have been made, by outline. Two runs of one program can share them.
struct Memo {
  struct Entry {
    std::vector<std::string> forms;
    std::optional<std::vector<Effect>> effects;  ///< none unless it passed
  };
  std::map<std::string, std::vector<Entry>> entries;
};

class Walk {
 public:
  Walk(const Recording& recording, Checker& checker, Memo& memo);

  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] const Uploads& uploads() const { return uploads_; }
  [[nodiscard]] const History& history() const { return history_; }
  /// The first fault, at which the walk ended; or else the first phase that was left `unknown`.
  [[nodiscard]] const std::optional<Checked>& failure() const { return failure_; }
  [[nodiscard]] bool shows_fault() const {
    return failure_ && std::holds_alternative<Unsafe>(failure_->report.verdict);
  }
  /// The phases that differ from all earlier ones, and launch a kernel.
  [[nodiscard]] const std::set<std::size_t>& distinct() const { return distinct_; }
  /// Whether some launches write every cell of a buffer, or the host reads it whole.
  [[nodiscard]] bool is_result(std::size_t buffer) const { return results_.contains(buffer); }
  [[nodiscard]] bool can_be_loosened(const Slice& slice) const;
  /// Whether a pass rests on any values standing for what a launch left.
  [[nodiscard]] bool has_abstracted() const { return has_abstracted_; }

 private:
  void take(Steps steps);
  [[nodiscard]] Content& content(std::size_t buffer);
  /// The bytes from the first on that have values.
  [[nodiscard]] std::uint64_t set_bytes(std::size_t buffer, const Content& content) const;
  [[nodiscard]] std::vector<Use> uses_of(Steps steps);
  /// Returns false, and does nothing, unless the phase needs no check.
  bool take_move(Phase& phase);
  [[nodiscard]] bool launches_kernel(const Phase& phase) const;
  void settle(Phase& phase);
  /// Returns false if that slice settles nothing.
  bool settle(Phase& phase, const Slice& slice);
  /// By `slice.starts`, or none if it does not pass. `failed` then gets the check, if the slice `is_final`.
  std::optional<std::vector<Effect>> effects_of(const Slice& slice, bool is_final, std::optional<Checked>& failed);
  [[nodiscard]] bool may_store_addresses(const Phase& phase);
  /// Any values, in the cells of whichever of these has the most.
  [[nodiscard]] Content widest(std::size_t buffer, std::initializer_list<Content> contents) const;
  void apply(Phase& phase, const Slice& slice, std::span<const Effect> effects);
  void lose(const Phase& phase);
  void fail(Phase& phase, const Slice& slice, Checked failed);

  const Recording& recording_;
  Checker& checker_;
  Memo& memo_;
  Uploads uploads_;
  History history_;
  std::map<std::size_t, Content> contents_;
  std::map<std::size_t, std::uint64_t> extents_;           ///< past which nothing has written a buffer
  std::map<std::size_t, std::set<std::size_t>> pointees_;  ///< the buffers whose addresses each may hold
  std::set<std::size_t> lost_;                             ///< those that a phase with no verdict may have changed
  std::map<const ptx::Kernel*, bool> escapes_;             ///< what `lets_addresses_escape` has said
  std::set<std::string> outlines_;
  std::set<std::size_t> distinct_;
  std::set<std::size_t> results_;
  std::optional<Checked> failure_;
  bool has_abstracted_ = false;
};

}  // namespace kerneq::whole
