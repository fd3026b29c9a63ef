// Lists the values that a word may take, each with the condition under which it does.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "term/store.h"

namespace kerneq::term {

struct Case {
  TermId condition;
  std::uint64_t value = 0;
};

/// On every input just one of the conditions holds. None if that takes more than `most` cases.
[[nodiscard]] std::optional<std::vector<Case>> cases_of(Store& store, TermId word, std::size_t most);

}  // namespace kerneq::term
