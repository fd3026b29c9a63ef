#include "check/stamped.h"

#include <limits>

#include "base/elements.h"
#include "rounding/blame.h"

namespace kerneq {

StampedPrograms::StampedPrograms(const Spec& spec, bool exact_reference, const Options& options, const Budget& budget,
                                 const Prepared* prepared)
    : options_(options), budget_(budget), kernels_(load_kernels(spec, options, budget, prepared)) {
  if (!spec.reference.empty()) reference_ = run(kernels_.reference, !exact_reference);
  candidate_ = run(kernels_.candidate, true);
  pairing_.emplace(*(reference_.shapes ? reference_ : candidate_).shapes, *candidate_.shapes, options.classes, budget);
}

StampedPrograms::Run StampedPrograms::run(const Schedule& schedule, bool is_stamped) const {
  auto program = std::make_unique<exec::Program>(kernels_.tensors, schedule.launches, schedule.kernels);
  if (is_stamped) program->stamp_operations();
  program->run(options_, std::numeric_limits<std::size_t>::max(), budget_);
  if (program->state() != exec::Program::State::finished || program->doubt())
    throw Undecided(program->doubt().value_or("a launch cannot be followed with its roundings kept"));
  auto shapes = std::make_unique<reduce::ProgramShapes>(*program, budget_);
  return {std::move(program), std::move(shapes)};
}

const Location& StampedPrograms::place(Side side, term::Stamp stamp) const {
  return (side == Side::reference ? reference_ : candidate_).program->location(stamp.launch, {stamp.location});
}

std::vector<Suspect> StampedPrograms::suspects(const Witness& witness) const {
  constexpr std::size_t kMostSuspects = 5;
  std::vector<Suspect> found;
  for (std::size_t i = 0; i < pairing().size(); ++i) {
    const reduce::CellClass& cells = pairing()[i];
    if (tensor(cells).name != witness.tensor || index_of(tensor(cells), cells.element()) != witness.index) continue;
    const reduce::Batch batch = pairing().load(i, i + 1);
    for (const auto& parting : rounding::blame(*batch.store, batch.pairs[0], witness.inputs, options_.seed, budget_)) {
      const Suspect suspect{place(Side::candidate, parting.stamp), parting.stamp.launch,
                            candidate_.program->plan(parting.stamp.launch).kernel->name,
                            std::string(parting.operation)};
      const auto is_same = [&](const Suspect& other) {
        return other.where == suspect.where && other.launch == suspect.launch;
      };
      if (found.size() < kMostSuspects && std::ranges::none_of(found, is_same)) found.push_back(suspect);
    }
    // The value may be right and the place wrong.
    if (const exec::Span& span = cells.candidate; found.size() < kMostSuspects && span.source != nullptr) {
      const exec::Cell& cell = span.cell(span.begin);
      const Location& where = candidate_.program->location(cell.launch, cell.site);
      if (std::ranges::find(found, where, &Suspect::where) == found.end())
        found.push_back({where, cell.launch, candidate_.program->plan(cell.launch).kernel->name, "the store"});
    }
  }
  return found;
}

}  // namespace kerneq
