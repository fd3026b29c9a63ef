// The terms of one program that a mark may reach, one of each class.
#pragma once

#include <optional>
#include <vector>

#include "reduce/instantiation.h"
#include "reduce/shapes.h"

namespace kerneq::reduce {

struct CellName {
  std::size_t tensor = 0;
  std::int64_t element = 0;
};

/// An obligation, or a compared cell.
struct Suspect {
  const exec::Template* source = nullptr;
  std::optional<exec::Instance> instance;  ///< none for the CTA that was run, which is the one that its faults name
  term::TermId value;
  term::TermId counts = term::kTrue;  ///< on which inputs
  std::optional<exec::Site> use;
  std::optional<CellName> cell;

  /// A term that no mark may reach.
  [[nodiscard]] term::TermId expand(Instantiation& instantiation, term::Store& store) const;
};

/// The obligations in the order of execution, and then the cells. `fixed` is as for an `exec::Alignment`.
[[nodiscard]] std::vector<Suspect> find_suspects(const ProgramShapes& shapes, std::optional<std::size_t> fixed,
                                                 const Budget& budget);

}  // namespace kerneq::reduce
