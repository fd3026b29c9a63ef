// Launches that nothing orders, because they are in different streams, or because one is the early part of a
// programmatic dependent (dependents.h).
//
// A program runs its launches in the order in which they were asked for. If the footprints of two rivals then meet, it
// runs again: each launch reads knowing what its rivals wrote, as a CTA does with other CTAs, and so gets marks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "exec/cta/run.h"
#include "exec/grid/writes.h"

namespace kerneq::exec {

/// A launch's place among the streams.
struct Queueing {
  std::uint64_t stream = 0;
  /// For some other streams: their launches at most this far before it are not ordered before it.
  std::map<std::uint64_t, std::uint32_t> unordered;

  [[nodiscard]] bool races(const Queueing& earlier, std::uint32_t distance) const {
    const auto found = unordered.find(earlier.stream);
    return found != unordered.end() && distance <= found->second;
  }
};

/// Whether the templates, whose writes are `own`, read or clash with any of `theirs`.
[[nodiscard]] bool meet(std::span<const Template* const> templates, const WritesByTensor& own,
                        const WritesByTensor& theirs, const Budget& budget);

class Rivals {
 public:
  void add_launch(const Queueing& queueing);

  /// Makes a launch a rival of the early part of a later one. Returns false if it is one already.
  bool add_overlap(std::uint32_t earlier, std::uint32_t dependent);

  [[nodiscard]] bool overlap(std::uint32_t earlier, std::uint32_t dependent) const {
    return overlaps_.contains({earlier, dependent});
  }
  [[nodiscard]] bool is_second_run() const { return !first_.empty(); }
  [[nodiscard]] bool has_any(std::uint32_t launch) const { return has_rivals_[launch]; }

  void note_start(std::uint32_t launch, std::span<const Contents> contents);
  /// Notes what a launch did, in the run that is under way.
  void note(std::uint32_t launch, std::span<const std::unique_ptr<Template>> templates, bool has_protocol = false);
  /// In the first run.
  void note_early_part(std::uint32_t launch, std::vector<std::unique_ptr<Template>> templates);
  /// After a first run, whether a second is needed. If so, it takes the templates. Throws `Undecided` if rivals that
  /// meet might order themselves.
  [[nodiscard]] bool need_second_run(absl::FunctionRef<const Plan&(std::uint32_t)> plan_of,
                                     std::span<const Tensor> tensors, std::vector<std::unique_ptr<Template>>& templates,
                                     const Budget& budget);
  void forget_runs();

  /// What the rivals of a launch wrote in the first run. Empty during that run.
  [[nodiscard]] WritesByTensor writes_against(std::uint32_t launch, const Budget& budget) const;

  /// In the second run: if rivals of the launch were the last to write an element, what it held before them.
  [[nodiscard]] std::optional<Span> before_rivals(const Setting& setting, std::uint32_t tensor,
                                                  std::int64_t element) const;

  /// In the second run, marks the cells that a launch and an earlier rival both write, wherever their order matters.
  /// Returns false if it left some out, as it does once it has about a CTA's worth for each of `most_conflicts`.
  [[nodiscard]] bool mark_shared_cells(const Setting& setting, std::size_t most_conflicts, std::span<Contents> contents,
                                       std::vector<std::unique_ptr<Template>>& templates) const;

 private:
  using Templates = std::vector<const Template*>;

  [[nodiscard]] bool are_rivals(std::uint32_t a, std::uint32_t b) const;
  [[nodiscard]] std::vector<std::uint32_t> rivals_of(std::uint32_t launch) const;
  /// Of those launches, in one run.
  [[nodiscard]] static Templates joined(std::span<const Templates> run, std::span<const std::uint32_t> launches);
  [[nodiscard]] Templates early_part(std::uint32_t launch) const;
  /// Whether any launch with a rival meets one in another stream, be that ordered with it or not.
  [[nodiscard]] bool streams_meet(const Budget& budget) const;

  std::vector<Queueing> queueings_;  ///< by launch
  std::vector<bool> has_rivals_;
  std::map<std::uint64_t, std::vector<std::uint32_t>> without_rivals_;  ///< so far, by stream
  std::uint32_t farthest_ = 0;                                          ///< that any two rivals are apart
  std::vector<Templates> current_;                                      ///< by launch
  std::vector<Templates> first_;
  std::map<std::uint32_t, std::vector<Contents>> starts_;  ///< what each launch with rivals found, in the second run
  std::set<std::pair<std::uint32_t, std::uint32_t>> overlaps_;
  std::map<std::uint32_t, std::vector<std::unique_ptr<Template>>> early_parts_;
  std::set<std::uint32_t> with_protocols_;
  std::vector<std::unique_ptr<Template>> kept_;  ///< from the first run
};

}  // namespace kerneq::exec
