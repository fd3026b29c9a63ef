// Copies terms from one store to another, moving each stream to a new place on the way.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <vector>

#include "term/store.h"

namespace kerneq::term {

class Copier {
 public:
  /// Gives the variable of the target that stands for offset 0 of a stream of the source, which has no steps. It may
  /// also give an `Op::element`, or a constant for a stream of one variable.
  using Origin = std::function<TermId(StreamId)>;
  /// Gives the number of turns for which a loop is to be unrolled. The source must be frozen.
  using Unroll = std::function<std::int64_t(LoopId)>;
  /// Gives the loop of the target that stands for one of the source. It is asked once about each.
  struct Keep {
    std::function<LoopId(LoopId)> loop;
    /// A loop of which only one turn is copied. `Origin` gets the streams that step with it, and its carried reals must
    /// be defined.
    std::optional<LoopId> opened;
  };

  Copier(const Store& source, Store& target, Origin origin, Unroll turns = nullptr)
      : source_(source), target_(target), origin_(std::move(origin)), turns_(std::move(turns)) {}
  Copier(const Store& source, Store& target, Origin origin, Keep keep)
      : source_(source), target_(target), origin_(std::move(origin)), keep_(std::move(keep)) {}

  /// Gives what stands in place of a variable of the target, which came from this stream of the source.
  using Move = std::function<TermId(StreamId, TermId variable)>;
  void move_variables(Move move) { move_ = std::move(move); }

  /// What references have been expanded to in one target: see references.h.
  struct Expansions;
  /// Gives `shared` its own, if that is empty, and otherwise takes those.
  void share(std::shared_ptr<Expansions>& shared);
  void keep_references() { keeps_references_ = true; }

  [[nodiscard]] TermId copy(TermId term) { return copy(term, 0); }
  void define(TermId node, TermId copy) { record(node, 0, copy); }

 private:
  /// One turn of a loop that is being unrolled. Frame 0 is outside all loops.
  using Frame = std::uint32_t;
  struct Turn {
    Frame outer = 0;
    LoopId loop{};
    std::int64_t number = 0;
    std::vector<std::optional<TermId>> copies;  ///< by place
  };

  [[nodiscard]] std::optional<TermId> recorded(TermId node, Frame frame) const;
  void record(TermId node, Frame frame, TermId copy);
  /// The outermost frame, from this one out, in which the node is the same.
  [[nodiscard]] Frame home(TermId node, Frame frame) const;
  TermId copy(TermId term, Frame frame);
  TermId copied(TermId term, Frame frame);
  TermId copy_node(TermId node, Frame frame);
  TermId copy_sum(TermId sum, Frame frame);
  TermId copy_reference(TermId node, Frame frame);
  TermId unroll(TermId loop, Frame outer);
  LoopId kept(LoopId loop);

  const Store& source_;
  Store& target_;
  Origin origin_;
  Unroll turns_;
  Keep keep_;
  bool keeps_references_ = false;
  std::shared_ptr<Expansions> owned_;
  Expansions* expansions_ = nullptr;
  Move move_;
  absl::flat_hash_map<StreamId, TermId> origins_;
  absl::flat_hash_map<std::uint32_t, TermId> copies_;  ///< of frame 0, by node
  /// By loop and node. All turns of a loop copy the same nodes, so each keeps its copies in a list.
  std::vector<absl::flat_hash_map<std::uint32_t, std::uint32_t>> places_;
  absl::flat_hash_map<LoopId, LoopId> kept_;
  std::vector<Turn> frames_;                                          ///< from frame 1 on
  absl::flat_hash_map<std::pair<Frame, LoopId>, Frame> first_turns_;  ///< by the frame around the loop
};

}  // namespace kerneq::term
