// Turns "read a cell, compute, write it back", where nothing can come in between, into the atomic that does the same.
//
// The read gives a *guess*: marks of its own. If what is written is the guess plus, or the larger of the guess and,
// something else, the guess cancels. Any other use of it stays marked, and so gives `unknown`.
#pragma once

#include <span>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

/// Each 16 bits have their own mark, so that one half of a packed pair cannot pass for the other.
[[nodiscard]] Value make_guess(Cta& cta, Strand strand, unsigned width, const Place& place = {});

/// What becomes of one field of a word.
struct Folded {
  unsigned first_bit = 0;
  unsigned width = 0;
  std::optional<Update> update;  ///< none if the field is written back as it was
  Value operand;

  bool operator==(const Folded&) const = default;
};

[[nodiscard]] std::vector<Folded> fold(Cta& cta, const Value& guess, const Value& value, unsigned width);

/// Whether the update makes `value` of `guess`, which may be concrete. That may rest on an obligation, which it leaves.
[[nodiscard]] bool makes_update(Cta& cta, const Value& guess, const Value& value, unsigned width,
                                std::span<const Folded> update);

/// Updates the word at `skip` past the target. `how` gives the scope and the lock.
void store_folded(Cta& cta, const Targets& targets, std::int64_t skip, std::span<const Folded> update, Update how);

}  // namespace kerneq::exec
