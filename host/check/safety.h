// Settles the executor's obligations: finds an input that leads to a fault, or shows that none does.
#pragma once

#include <optional>

#include "check/coverage.h"
#include "decide/decide.h"
#include "reduce/pairing.h"
#include "reduce/suspects.h"

namespace kerneq {

class Safety {
 public:
  Safety(const Options& options, const Budget& budget, decide::Notes& notes)
      : options_(options), budget_(budget), notes_(notes) {}

  /// `Unsafe`, `Unknown`, or nothing if the program is safe.
  [[nodiscard]] std::optional<Verdict> of_program(const reduce::ProgramShapes& shapes, Side side);
  /// The same, for the cells of `out` tensors that a finished program leaves unwritten. `other` is the other side, if
  /// any.
  [[nodiscard]] std::optional<Verdict> of_coverage(const reduce::ProgramShapes& shapes, Side side,
                                                   const exec::Program* other);

  /// The weakest evidence on which a fault was excluded.
  [[nodiscard]] Evidence evidence() const { return evidence_; }

 private:
  class Batch;
  using Outcome = std::variant<decide::Excluded, decide::Reached, decide::Open>;

  std::optional<Verdict> of_suspects(const exec::Program& program, Side side,
                                     std::span<const reduce::Suspect> suspects);
  std::optional<Verdict> of_omissions(const exec::Program& program, Side side, std::span<const Omission> omissions,
                                      const exec::Program* other);
  Outcome reach(term::Store& store, std::span<const term::TermId> conditions);

  const Options& options_;
  const Budget& budget_;
  decide::Notes& notes_;
  Evidence evidence_ = Evidence::proof;
};

}  // namespace kerneq
