// Proves by induction what a CTA holds after any number of turns of a loop.
//
// From the values before and after one turn comes a guess at those before turn t. Each is the same in every turn; or
// an integer that gains a constant; or a term whose variables move along their tensors; or any real, which the loop
// *carries*; or *lost*, which is a mark. One more turn is run from the guess, and must end in the guess for t + 1.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "exec/loops/snapshot.h"
#include "exec/loops/turns.h"
#include "term/loops.h"

namespace kerneq::exec {

/// What is added to one integer to give another, if that is all that they differ by.
[[nodiscard]] std::optional<std::int64_t> gain(Values& values, const Value& from, const Value& to, unsigned width);

class Induction {
 public:
  struct Rules {
    Drift turn = Drift::none;
    std::optional<term::LoopId> loop;  ///< with none, no variable moves
    bool carries = false;              ///< if not, such reals are lost
    std::uint64_t lost = 0;            ///< the cause of those marks
    std::uint32_t first_node = 0;      ///< no earlier node has a carried real or a step of this loop in it
  };

  Induction(Values& values, Origins& origins, const Rules& rules);

  /// Makes `now` the guess. `gains` are by slot. Returns whether every register is kept.
  [[nodiscard]] bool guess(const Snapshot& before, Snapshot& now, std::span<const std::int64_t> gains);

  /// If `now`, a turn after the guess, bears it out, makes `now` what so many turns leave.
  [[nodiscard]] bool conclude(Snapshot& now, const TurnCount& count);
  [[nodiscard]] bool has_carried() const { return !carried_.empty(); }
  /// Then: an `Op::loop` for each carried real that does not depend on too many others.
  [[nodiscard]] std::vector<term::TermId> loops();

 private:
  /// A real that the loop carries.
  struct Carried {
    term::TermId term;
    Value initial;
    std::optional<Value> next;
    std::optional<Value> last;  ///< after the loop, once that is known
  };
  /// The carried reals that a term has in it, in the order in which they first appear.
  using Uses = absl::InlinedVector<std::uint32_t, 4>;
  using Images = absl::flat_hash_map<term::TermId, term::TermId>;

  std::optional<Value> guess(const Value* before, const Value& now, unsigned width);
  std::optional<Value> guess_real(const Value* before, const Value& now);
  std::optional<term::TermId> stepping(term::TermId before, term::TermId now, int depth);

  [[nodiscard]] Carried* carried_in(const Value& guessed);
  bool follows(const Value& guessed, const Value& now, unsigned width);
  std::optional<Value> last(const Value& guessed, unsigned width, const TurnCount& count);
  std::optional<Value> last(Carried& carried, const TurnCount& count);
  std::optional<term::TermId> as_loop(const Carried& carried);
  std::optional<Value> as_one_run(const Carried& carried, const TurnCount& count);
  /// The term as it is `count` turns on, or with no count in the next turn.
  term::TermId advanced(term::TermId guessed, const TurnCount* count);
  [[nodiscard]] std::int64_t step_of(term::TermId term) const;
  const Uses& uses(term::TermId term);

  Values& values_;
  term::Store& store_;
  Origins& origins_;
  Drift turn_;
  std::optional<term::LoopId> loop_;
  bool carries_;
  std::uint64_t lost_;
  std::uint32_t first_node_;
  std::optional<Snapshot> guessed_;
  std::vector<std::int64_t> gains_;
  std::vector<Carried> carried_;
  absl::flat_hash_map<std::tuple<std::uint64_t, std::uint64_t, Kind>, term::TermId> reals_;  ///< by before and now
  std::array<Images, 2> images_;  ///< in the next turn, and after the last
  std::vector<std::optional<Uses>> uses_;
};

}  // namespace kerneq::exec
