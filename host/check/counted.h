// What a check counts of the machine's arithmetic, beyond the reals. It starts with nothing, and only grows.
#pragma once

#include <array>

#include "kerneq/check.h"
#include "term/store.h"

namespace kerneq {

struct Counted {
  term::Sensitivities sensitivities = 0;
  std::array<bool, 2> sides{};  ///< whether each is run with its roundings kept

  [[nodiscard]] bool has(Side side) const { return sides.at(static_cast<std::size_t>(side)); }
  /// Takes in what a survey of one side found.
  void add(Side side, term::Sensitivities found);
  bool operator==(const Counted&) const = default;
};

/// The spec, with a tensor of signs for each input that may be -0, if those count.
[[nodiscard]] Spec with_signs(Spec spec, const Counted& counted);

/// Gives inputs -0 in place of the tensors of signs that the spec has.
void fold_signs(Inputs& inputs, const Spec& spec);

}  // namespace kerneq
