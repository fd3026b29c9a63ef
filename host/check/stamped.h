// Both programs run again, with each float operation kept apart under a stamp. They must be known to be safe.
#pragma once

#include "check/kernels.h"
#include "reduce/pairing.h"
#include "term/stamp.h"

namespace kerneq {

class StampedPrograms {
 public:
  /// With no reference, the candidate is both sides. Throws `Undecided`.
  StampedPrograms(const Spec& spec, bool exact_reference, const Options& options, const Budget& budget,
                  const Prepared* prepared = nullptr);

  [[nodiscard]] const reduce::Pairing& pairing() const { return *pairing_; }
  [[nodiscard]] const Tensor& tensor(const reduce::CellClass& cells) const { return kernels_.tensors[cells.tensor]; }
  [[nodiscard]] const Location& place(Side side, term::Stamp stamp) const;

  /// For `Inequivalent::blame`.
  [[nodiscard]] std::vector<Suspect> suspects(const Witness& witness) const;

 private:
  struct Run {
    std::unique_ptr<exec::Program> program;
    std::unique_ptr<reduce::ProgramShapes> shapes;
  };

  [[nodiscard]] Run run(const Schedule& schedule, bool is_stamped) const;

  Options options_;
  const Budget& budget_;
  Kernels kernels_;
  Run reference_;
  Run candidate_;
  std::optional<reduce::Pairing> pairing_;
};

}  // namespace kerneq
