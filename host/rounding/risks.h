// Where the candidate's terms may go wrong on the machine for an ordinary input: a value that may be too large for its
// format, or a divisor or the argument of a root or a logarithm that may come near 0.
//
// Ranges find such places in one pass, and most kernels have none. They cannot see that x - max(x) is not positive, so
// the exact values at a probe then say whether that probe is worth running. Nothing here is evidence of a fault.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "rounding/machine.h"
#include "rounding/narrow.h"
#include "rounding/probes.h"

namespace kerneq::rounding {

class Risks {
 public:
  /// The tensors of `store` must have ordinary bounds.
  Risks(const term::Store& store, std::span<const term::TermId> roots, NarrowUse narrow, const Budget& budget);

  /// The symbolic tensors that the roots depend on.
  [[nodiscard]] std::span<const std::size_t> tensors() const { return tensors_; }
  /// The probes that may bring a risk about, the likeliest first. None if there is no risk.
  [[nodiscard]] std::vector<Probe> probes(std::uint64_t seed) const;

  /// Whether one of them comes true, or may, on this input.
  [[nodiscard]] bool are_met_by(const ProbeValues& input);
  /// Of that question, in units of about a thread-instruction.
  [[nodiscard]] std::uint64_t cost() const { return dag_ ? 4 * dag_->weight() : 0; }

 private:
  struct Limited {
    term::TermId term;
    double limit = 0;
  };

  [[nodiscard]] std::vector<std::size_t> tensors_at_risk() const;
  [[nodiscard]] std::vector<Probe> probes_past_maxima() const;

  const term::Store& store_;
  NarrowUse narrow_;
  bool may_cancel_ = false;
  std::vector<Limited> large_;
  std::vector<Limited> vanishing_;
  std::vector<std::size_t> tensors_;
  std::optional<Dag> dag_;  ///< of the terms at risk, if there are not too many to evaluate
  std::optional<Machine> exact_;
};

}  // namespace kerneq::rounding
