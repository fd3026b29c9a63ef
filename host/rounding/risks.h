// Where the candidate's terms may go wrong on the machine for an ordinary input: a value that may be too large for its
// format, or a divisor or the argument of a root or a logarithm that may come near 0.
//
// Ranges find such places in one pass, and most kernels have none. They cannot see that x - max(x) is not positive, so
// the values in doubles at a probe then say whether that probe is worth running. Nothing here is evidence of a fault.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "eval/approximate.h"
#include "rounding/narrow.h"
#include "rounding/probes.h"
#include "term/table.h"

namespace kerneq::rounding {

class Risks {
 public:
  /// The tensors of `store` must have ordinary bounds. `turns` is for its loops: see `term::RolledCone`.
  Risks(const term::Store& store, std::span<const term::TermId> roots, std::span<const std::int64_t> turns,
        NarrowUse narrow, const Budget& budget);

  /// The symbolic tensors that the roots depend on.
  [[nodiscard]] std::span<const std::size_t> tensors() const { return tensors_; }
  /// The probes that may bring a risk about, the likeliest first. None if there is no risk.
  [[nodiscard]] std::vector<Probe> probes(std::uint64_t seed) const;

  /// Whether one of them comes true, or may, on this input.
  [[nodiscard]] bool are_met_by(const ProbeValues& input);
  /// Of that question, in units of about a thread-instruction.
  [[nodiscard]] std::uint64_t cost() const { return 2 * cone_.weight(); }

 private:
  /// What is watched at one node: that it stays below `most` in size, and its operand above `least`.
  struct Limits {
    double most = INFINITY;
    double least = 0;
    term::TermId operand;

    bool operator==(const Limits&) const = default;
  };
  /// What leads to a term at risk.
  struct Causes {
    std::vector<std::size_t> tensors;
    std::size_t inputs = 0;
    std::vector<Probe> past_maxima;
  };

  [[nodiscard]] Causes causes() const;

  const term::Store& store_;
  term::RolledCone cone_;
  NarrowUse narrow_;
  const Budget& budget_;
  bool may_cancel_ = false;
  bool may_be_large_ = false;
  bool may_vanish_ = false;
  term::Table<Limits> limits_;
  std::vector<std::size_t> tensors_;
  std::optional<eval::Approximator> values_;
};

}  // namespace kerneq::rounding
