#include "decide/suspects.h"

#include <array>

#include "decide/literals/match.h"
#include "decide/tapes.h"
#include "decide/witness/screen.h"
#include "term/copy.h"

namespace kerneq::decide {
namespace {

using reduce::Family;
using term::TermId;

/// Where one instance of a family stands.
struct Placement {
  std::vector<std::int64_t> shifts;  ///< by stream
  std::vector<std::int64_t> turns;   ///< by loop

  explicit Placement(const Family& family) : shifts(family.store->stream_count()), turns(family.turns.size()) {
    move_to(family, 0);
  }

  void move_to(const Family& family, std::size_t instance) {
    const auto argument = [&](std::uint32_t number) {
      return number == eval::kAbsent ? 0 : family.instances.arguments[instance * family.instances.width + number];
    };
    for (std::size_t stream = 0; stream < shifts.size(); ++stream)
      shifts[stream] = argument(family.shifts[static_cast<std::size_t>(family.store->root(term::StreamId(stream)))]);
    std::ranges::transform(family.turns, turns.begin(), argument);
  }
};

/// Of one class at one point.
struct Sides {
  term::Sort sort = term::Sort::real;
  std::array<eval::Approximation, 2> values{{{0, INFINITY}, {0, INFINITY}}};
};

/// Evaluates instance `first` of the family at a dense point, and every `step`th after it.
void approximate(const Family& family, std::size_t first, std::size_t step, std::size_t dense, std::span<Sides> classes,
                 const Options& options, const Budget& budget) {
  Placement placement(family);
  const term::RolledCone cone(*family.store, family.cells, placement.turns);
  const auto slack = std::bind_front(literals::reach_of_readings, std::cref(*family.store));
  eval::Approximator values(cone, slack, budget, placement.shifts);
  witness::Candidates point(cone, options.seed);
  values.repeat_every(point.choose_periodic(dense));
  std::optional<std::uint32_t> present;
  for (const Family::Member& member : family.members) {
    if (member.instance % step != first) continue;
    if (std::exchange(present, member.instance) != member.instance) {
      placement.move_to(family, member.instance);
      values.run(std::ref(point));
    }
    const TermId cell = family.cells[member.cell];
    classes[member.place].values.at(member.is_candidate ? 1 : 0) = values.value(cell, std::ref(point));
    if (member.is_candidate) classes[member.place].sort = cell.sort();
  }
}

/// A copier to a store in which a variable's offset is its element, and whose loops take `turns`.
term::Copier placing(const term::Store& source, std::span<const std::int64_t> shifts,
                     std::span<const std::int64_t> source_turns, term::Store& target,
                     std::vector<std::int64_t>& turns) {
  const auto origin = [&source, &target, shifts](term::StreamId stream) {
    return target.variable(source.tensor_index(stream), shifts.empty() ? 0 : shifts[static_cast<std::size_t>(stream)]);
  };
  const auto keep = [&source, &target, &turns, source_turns](term::LoopId loop) {
    turns.push_back(source_turns[static_cast<std::size_t>(loop)]);
    return target.add_loop(source.depth(loop));
  };
  return {source, target, origin, term::Copier::Keep{keep}};
}

/// One class, of one instance, in which each loop's turns are an argument.
std::vector<Family> as_families(const term::Store& store, reduce::CellPair pair, std::span<const std::int64_t> turns) {
  std::vector<Family> families(2);
  for (const bool is_candidate : {false, true}) {
    Family& family = families[is_candidate ? 1 : 0];
    family.store = std::make_unique<term::Store>(store.tensors());
    family.shifts.resize(family.store->stream_count(), eval::kAbsent);
    family.cells = {placing(store, {}, turns, *family.store, family.instances.arguments)
                        .copy(is_candidate ? pair.candidate : pair.reference)};
    while (family.turns.size() < family.instances.arguments.size()) family.turns.push_back(family.instances.width++);
    family.members = {{.is_candidate = is_candidate}};
  }
  return families;
}

std::vector<std::size_t> differing_within(std::size_t points, const reduce::Classes& classes,
                                          std::vector<std::size_t> indices, const Options& options,
                                          const Budget& budget) {
  std::vector<std::size_t> differing;
  std::vector<Family> families;
  for (std::size_t dense = 0; !indices.empty() && dense < std::min(points, witness::dense_points(!differing.empty()));
       ++dense) {
    if (families.empty()) families = classes.families(indices, 0);
    std::vector<Sides> sides(indices.size());
    const std::size_t step = budget.threads();
    budget.parallel_for(families.size() * step, [&](std::size_t task) {
      const Family& family = families[task / step];
      if (task % step < family.instances.count) approximate(family, task % step, step, dense, sides, options, budget);
    });
    std::vector<std::size_t> left;
    for (std::size_t place = 0; place < indices.size(); ++place) {
      const auto& [sort, values] = sides[place];
      (witness::are_apart(sort, values[0], values[1]) ? differing : left).push_back(indices[place]);
    }
    if (left.size() != indices.size()) families.clear();
    indices = std::move(left);
  }
  return differing;
}

}  // namespace

std::vector<std::size_t> certainly_differing(const reduce::Classes& classes, std::vector<std::size_t> indices,
                                             const Options& options, const Budget& budget) {
  return differing_within(witness::Candidates::kDense, classes, std::move(indices), options, budget);
}

bool is_plainly_wrong(const reduce::Classes& classes, std::size_t index, const Options& options, const Budget& budget) {
  return !differing_within(2, classes, {index}, options, budget).empty();
}

std::optional<literals::Readings> readings_for(const reduce::Classes& classes, std::size_t index,
                                               const literals::Readings& readings, bool named_dots,
                                               const Options& options, const Budget& budget) {
  const std::vector<Family> families = classes.families({&index, 1}, 0);
  if (families.size() != 2) return std::nullopt;
  term::Store store(families.front().store->tensors());
  std::vector<std::int64_t> turns;
  reduce::CellPair pair;
  for (const Family& family : families) {
    const Placement placement(family);
    (family.members.front().is_candidate ? pair.candidate : pair.reference) =
        placing(*family.store, placement.shifts, placement.turns, store, turns).copy(family.cells.front());
  }
  const auto agrees = [&](reduce::CellPair read) {
    const TapeResults results = test_on_tapes(as_families(store, read, turns), {}, {1, 1, false}, options, budget);
    return results.agreements.front() == eval::Agreement::agree;
  };
  if (named_dots && agrees(literals::AsRead(store, readings, budget)(pair))) return std::nullopt;
  return literals::match_likeliest(store, pair, readings, agrees, budget);
}

}  // namespace kerneq::decide
