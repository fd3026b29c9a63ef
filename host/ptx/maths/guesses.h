// Guesses where a kernel calls the models' functions. A guess costs only time if it is wrong.
#pragma once

#include <vector>

#include "ptx/maths/models.h"
#include "ptx/maths/numbering.h"

namespace kerneq::ptx::maths {

struct Call {
  const Model* model = nullptr;
  Sources arguments;
  Sources scratch;  ///< as in `Model`
};

/// For the result of each call that was tried, the call.
using Calls = absl::flat_hash_map<Value, std::vector<Call>>;

/// The kernel's values are those before `end`.
[[nodiscard]] Calls guess_calls(const std::vector<Model>& models, const Numbering& numbering, Value end, Values& values,
                                const Budget& budget);

}  // namespace kerneq::ptx::maths
