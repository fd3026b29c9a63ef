#include "reduce/families.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "kerneq/tape.h"
#include "reduce/pairing.h"
#include "term/copy.h"
#include "term/loops.h"

namespace kerneq::reduce {
namespace {

using term::TermId;

/// A family with its cone and its tape, for each node of its store.
constexpr std::uint64_t kBytesPerNode = 1024;

/// What is wanted of one instance.
struct Wanted {
  const exec::Template* source = nullptr;
  exec::Instance instance;
  bool is_candidate = false;
  std::vector<std::pair<std::size_t, std::uint32_t>> cells_and_places;
};

bool is_plain(const exec::Span& span) {
  if (span.source == nullptr) return false;
  const exec::Cell& cell = span.cell(span.begin);
  return cell.written == term::kTrue && !cell.value.has(TermId::kMarked | TermId::kNonFinite);
}

/// In the order of their first classes.
std::vector<Wanted> by_instance(std::span<const CellClass* const> classes) {
  std::vector<Wanted> all;
  absl::flat_hash_map<std::tuple<const exec::Template*, std::uint32_t, std::uint32_t, bool>, std::size_t> known;
  for (std::uint32_t place = 0; place < classes.size(); ++place) {
    // A position is no input, and a tape would give it any value.
    if (!classes[place]->positions.empty()) continue;
    if (!is_plain(classes[place]->reference) || !is_plain(classes[place]->candidate)) continue;
    for (const bool is_candidate : {false, true}) {
      const exec::Span& span = is_candidate ? classes[place]->candidate : classes[place]->reference;
      const auto [found, is_new] =
          known.try_emplace({span.source, span.instance.series, span.instance.index, is_candidate}, all.size());
      if (is_new) all.push_back({span.source, span.instance, is_candidate});
      all[found->second].cells_and_places.emplace_back(span.first_cell, place);
    }
  }
  for (Wanted& wanted : all) std::ranges::sort(wanted.cells_and_places);
  return all;
}

/// The instances of one template of which the same cells are wanted.
std::vector<std::vector<const Wanted*>> by_cells(std::span<const Wanted> all) {
  std::vector<std::vector<const Wanted*>> groups;
  absl::flat_hash_map<std::tuple<const exec::Template*, bool, std::vector<std::size_t>>, std::size_t> known;
  for (const Wanted& wanted : all) {
    std::vector<std::size_t> cells;
    for (const auto& [cell, place] : wanted.cells_and_places) cells.push_back(cell);
    const auto [found, is_new] =
        known.try_emplace({wanted.source, wanted.is_candidate, std::move(cells)}, groups.size());
    if (is_new) groups.emplace_back();
    groups[found->second].push_back(&wanted);
  }
  return groups;
}

/// By depth, how often a body runs for each of its own turns if the loops around it are the longest.
using Repeats = std::array<double, term::kDeepestLoop + 2>;

Repeats repeats_of(const Wanted& wanted) {
  Repeats repeats{};
  repeats.fill(1);
  for (std::uint32_t i = 0; i < wanted.source->loops.size(); ++i) {
    double& longest = repeats.at(wanted.source->store.depth(term::LoopId{i}) + 1);
    longest = std::max(longest, static_cast<double>(wanted.source->turns(term::LoopId{i}, wanted.instance)));
  }
  std::partial_sum(repeats.begin(), repeats.end(), repeats.begin(), std::multiplies{});
  return repeats;
}

/// Whether they would weigh so much if all of each template were wanted, and lay in its longest loops.
bool may_weigh(std::span<const Wanted> all, double least) {
  for (std::size_t i = 0; i < all.size() && least > 0; ++i)
    least -= static_cast<double>(all[i].source->store.weight()) * repeats_of(all[i]).back();
  return least <= 0;
}

/// The weight of the nodes that vary in each loop and in none inside it, and last of all the others.
std::vector<double> weights_by_loop(const term::Store& store) {
  const auto outside = static_cast<std::uint32_t>(store.loop_count());
  if (outside == 0) return {static_cast<double>(store.weight())};
  std::vector<double> weights(outside + 1);
  std::vector<std::uint32_t> homes(store.size(), outside);
  for (std::uint32_t i = 0; i < store.size(); ++i) {
    const TermId node = TermId::node(term::Sort::real, i);
    std::uint32_t& home = homes[i];
    const auto enter = [&](term::LoopId loop) {
      const auto index = static_cast<std::uint32_t>(loop);
      if (index != outside && (home == outside || store.depth(loop) > store.depth(term::LoopId{home}))) home = index;
    };
    const auto use = [&](TermId operand) {
      if (!operand.is_variable()) return enter(term::LoopId{homes[operand.index()]});
      for (const term::Step& step : store.steps(operand.stream())) enter(step.loop);
    };
    double weight = 1;
    if (store.op(node) == term::Op::carried) enter(term::loop_of(store, node));
    if (store.op(node) != term::Op::loop) std::ranges::for_each(store.operands(node), use);
    for (const term::Run& run : store.op(node) == term::Op::sum ? store.runs(node) : std::span<const term::Run>()) {
      use(run.left);
      use(run.right);
      weight += run.count;
    }
    weights[home] += weight;
  }
  return weights;
}

class FamilyMaker {
 public:
  FamilyMaker(std::span<const Wanted* const> group, const Budget& budget) : source_(*group.front()->source) {
    family_.store = std::make_unique<term::Store>(source_.store.tensors());
    family_.shifts.resize(family_.store->stream_count(), eval::kAbsent);
    term::Copier copier(source_.store, *family_.store, std::bind_front(&FamilyMaker::origin, this),
                        term::Copier::Keep{std::bind_front(&FamilyMaker::keep, this)});
    for (const auto& [cell, place] : group.front()->cells_and_places) {
      budget.poll();
      family_.cells.push_back(family_.store->exact(copier.copy(source_.cells[cell].value)));
    }
    weights_ = weights_by_loop(*family_.store);
    family_.instances = {0, static_cast<std::uint32_t>(parameters_.size())};
    for (const Wanted* wanted : group) add_instance(*wanted);
  }

  Family take() && { return std::move(family_); }

 private:
  /// An argument: a constant plus the shift in a column.
  using Parameter = std::pair<std::int64_t, exec::Column>;

  std::uint32_t argument(Parameter parameter) {
    const auto [known, is_new] = arguments_.try_emplace(parameter, parameters_.size());
    if (is_new) parameters_.push_back(parameter);
    return known->second;
  }

  TermId origin(term::StreamId stream) {
    term::Store& store = *family_.store;
    const std::size_t tensor = source_.store.tensor_index(stream);
    const exec::Column column = source_.column(stream);
    if (column == exec::Column::fixed) return store.variable(tensor, 0);
    const auto [known, is_new] = streams_.try_emplace({tensor, column});
    if (is_new) {
      known->second = store.add_stream(tensor);
      family_.shifts.resize(store.stream_count(), eval::kAbsent);
      family_.shifts.back() = argument({0, column});
    }
    return store.variable(known->second, 0);
  }

  term::LoopId keep(term::LoopId loop) {
    const exec::Template::Turns& turns = source_.loops[static_cast<std::size_t>(loop)];
    family_.turns.push_back(argument({turns.count, turns.column}));
    loops_.push_back(loop);
    return family_.store->add_loop(source_.store.depth(loop));
  }

  void add_instance(const Wanted& wanted) {
    for (const auto& [constant, column] : parameters_)
      family_.instances.arguments.push_back(constant + source_.instances.shift(wanted.instance, column));
    const auto instance = static_cast<std::uint32_t>(family_.instances.count++);
    const Repeats repeats = repeats_of(wanted);
    double weight = weights_.back();
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      weight += weights_[i] * repeats.at(source_.store.depth(loops_[i])) *
                static_cast<double>(source_.turns(loops_[i], wanted.instance));
    }
    weight /= static_cast<double>(family_.cells.size());
    for (std::uint32_t cell = 0; cell < family_.cells.size(); ++cell)
      family_.members.push_back({wanted.cells_and_places[cell].second, wanted.is_candidate, instance, cell, weight});
  }

  const exec::Template& source_;
  Family family_;
  std::vector<term::LoopId> loops_;  ///< of the source
  std::vector<double> weights_;
  std::vector<Parameter> parameters_;
  absl::flat_hash_map<Parameter, std::uint32_t> arguments_;
  absl::flat_hash_map<std::pair<std::size_t, exec::Column>, term::StreamId> streams_;
};

}  // namespace

std::vector<Family> families_of(std::span<const CellClass* const> classes, double least, const Budget& budget) {
  std::vector<Wanted> all = by_instance(classes);
  // Each family would expand the same history again, which a batch of classes shares.
  std::erase_if(all, [](const Wanted& wanted) { return wanted.source->has_references; });
  if (!may_weigh(all, least)) return {};
  std::vector<Family> families;
  const std::uint64_t most_nodes = budget.bytes_left() / kBytesPerNode;
  std::uint64_t nodes = 0;
  double weight = 0;
  const std::vector<std::vector<const Wanted*>> groups = by_cells(all);
  // In waves of a fixed size, so that which are left out does not depend on the threads.
  constexpr std::size_t kWave = 16;
  for (std::size_t done = 0; done < groups.size() && nodes < most_nodes;) {
    families.resize(std::min(done + kWave, groups.size()));
    budget.parallel_for(families.size() - done,
                        [&](std::size_t i) { families[done + i] = FamilyMaker(groups[done + i], budget).take(); });
    for (; done < families.size() && (nodes += families[done].store->size()) < most_nodes; ++done) {
      for (const Family::Member& member : families[done].members) weight += member.weight;
    }
    families.resize(done);
  }
  if (weight < least) families.clear();
  return families;
}

}  // namespace kerneq::reduce
