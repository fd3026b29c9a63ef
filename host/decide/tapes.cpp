#include "decide/tapes.h"

#include <algorithm>

#include "decide/fingerprint/error_bound.h"
#include "decide/fingerprint/meaning.h"
#include "decide/prove/finiteness.h"
#include "decide/prove/merges.h"
#include "decide/prove/ranges.h"
#include "eval/backend.h"
#include "eval/evaluate.h"
#include "eval/primes.h"
#include "eval/work.h"
#include "term/table.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using reduce::Family;
using term::Op;
using term::TermId;

bool has_made_any(const term::Store& store, std::initializer_list<Op> ops) {
  return std::ranges::any_of(ops, [&](Op op) { return store.has_made(op); });
}

/// A literal keeps its value on the way to a jump, but that way is not followed from one turn to the next.
bool may_jump_in_a_later_turn(const term::Store& store, std::span<const TermId> cells) {
  if (store.loop_count() == 0) return false;
  term::Table<std::uint8_t> seen{0};
  bool may_jump = false;
  const auto is_done = [&](TermId node) { return may_jump || seen.contains(node); };
  for (const TermId cell : cells) {
    term::walk(store, cell, is_done, [&](TermId node) {
      seen.entry(node) = 1;
      may_jump |= literals::may_jump(store.op(node));
    });
  }
  return may_jump;
}

/// A family's cells as the ladder would read them; none for one that may be undefined.
std::vector<std::optional<TermId>> total_cells(Family& family, const literals::Readings& readings,
                                               const Budget& budget) {
  term::Store& store = *family.store;
  prove::Merges merges(store, budget);
  std::vector<TermId> merged;
  for (const TermId cell : family.cells) merged.push_back(merges.without_choices(cell));
  const bool must_keep_numbers = readings.has_numbers() && may_jump_in_a_later_turn(store, merged);
  prove::Ranges ranges(store, budget);
  prove::Finiteness finiteness(store, ranges, budget);
  literals::AsRead as_read(store, readings, budget);
  std::vector<std::optional<TermId>> cells;
  for (TermId cell : merged) {
    cell = as_read.with_masks(as_read.with_folds(finiteness.settled(cell)));
    const TermId read = as_read.with_numbers(cell);
    const bool is_taken =
        !(must_keep_numbers && read != cell) && !read.has(TermId::kNonFinite) && !ranges.doubtful(read);
    cells.push_back(is_taken ? std::optional(read) : std::nullopt);
  }
  return cells;
}

/// One family on its way to the evaluator.
struct Job {
  Compiled compiled;
  std::vector<std::optional<std::uint32_t>> outputs;  ///< by cell
  eval::Tape tape;
};

Job compiled_job(Family& family, const literals::Readings& readings, bool names_dots, const Budget& budget) {
  const std::vector<std::optional<TermId>> cells = total_cells(family, readings, budget);
  std::vector<TermId> roots;
  for (const std::optional<TermId>& cell : cells) {
    if (cell) roots.push_back(*cell);
  }
  family.store->freeze();
  Job job{compile(*family.store, roots, {family.shifts, family.turns, names_dots}, budget)};
  std::uint32_t output = 0;
  for (const std::optional<TermId>& cell : cells) job.outputs.push_back(cell ? std::optional(output++) : std::nullopt);
  return job;
}

class TapeTest {
 public:
  TapeTest(std::vector<Family> families, const TapeRequest& request, const Options& options, const Budget& budget)
      : families_(std::move(families)), jobs_(families_.size()), request_(request), options_(options), budget_(budget) {
    results_.agreements.resize(request.classes);
  }

  TapeResults run(const literals::Readings& readings) && {
    compile_all(readings);
    const LanePlan plan = planned_lanes();
    const eval::Lanes lanes = eval::draw_lanes(options_.seed, plan.lanes);
    const std::unique_ptr<eval::Evaluator> evaluator = assemble_for(lanes);
    const std::vector<eval::RowPair> rows = evaluate_all(*evaluator);

    std::vector<eval::RowPair> pairs;
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < rows.size(); ++place) {
      if (rows[place].left == eval::kAbsent || rows[place].right == eval::kAbsent) continue;
      pairs.push_back(rows[place]);
      places.push_back(place);
      results_.agreements[place] = eval::Agreement::agree;
    }
    for (const auto [pair, agreement] : evaluator->mismatches(pairs, plan.spare()))
      results_.agreements[places[pair]] = agreement;
    results_.log2_error_bound = plan.log2_error_bound;
    return std::move(results_);
  }

 private:
  void compile_all(const literals::Readings& readings) {
    // Each name is a hash, and many hashes cost a test its bound. With exponentials it has none to lose.
    const bool names_dots = request_.may_name_dots && std::ranges::any_of(families_, [](const Family& family) {
                              return has_made_any(*family.store, {Op::exp, Op::exp2, Op::tanh});
                            });
    budget_.parallel_for(jobs_.size(), [&](std::size_t i) {
      try {
        jobs_[i] = compiled_job(families_[i], readings, names_dots, budget_);
      } catch (const LimitReached&) {
        throw;
      } catch (const Undecided&) {
        jobs_[i].outputs.resize(families_[i].cells.size());
      }
      families_[i].store.reset();
    });
    results_.named_dots = std::ranges::any_of(jobs_, [](const Job& job) { return job.compiled.named_dots; });
  }

  [[nodiscard]] LanePlan planned_lanes() const {
    std::vector<Tried> programs;
    programs.reserve(jobs_.size());
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const Compiled& compiled = jobs_[i].compiled;
      programs.push_back({&compiled.program.draft(), compiled.roots, eval::greatest_arguments(families_[i].instances)});
    }
    return plan_lanes(programs, request_.total_pairs, false, budget_);
  }

  std::unique_ptr<eval::Evaluator> assemble_for(const eval::Lanes& lanes) {
    budget_.parallel_for(jobs_.size(), [&](std::size_t i) {
      eval::Program program = std::move(jobs_[i].compiled.program);
      jobs_[i].tape = std::move(program).assemble(budget_);
    });
    eval::Load load;
    eval::BufferPlan buffers;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const eval::Instances& instances = families_[i].instances;
      const eval::Work work = eval::work_of(jobs_[i].tape, instances);
      load = {load.lanes + instances.count * lanes.primes, load.effort + work.effort * lanes.primes};
      results_.tally.modular_multiplications += work.multiplications * lanes.primes;
      buffers.add(jobs_[i].tape, instances);
    }
    const Backend backend = eval::choose(load, options_, budget_);
    const std::uint64_t rows = budget_.bytes_left() / 2 / (lanes.primes * sizeof(std::uint32_t));
    return eval::open(backend, lanes, buffers.buffers(rows), options_, budget_);
  }

  /// The rows of each class.
  std::vector<eval::RowPair> evaluate_all(eval::Evaluator& evaluator) {
    std::vector<eval::RowPair> rows(request_.classes, {eval::kAbsent, eval::kAbsent});
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      budget_.progress({"evaluate", i, jobs_.size()});
      const Job& job = jobs_[i];
      const eval::Row first = evaluator.run(job.tape, families_[i].instances);
      for (const Family::Member& member : families_[i].members) {
        const std::optional<std::uint32_t>& output = job.outputs[member.cell];
        eval::RowPair& pair = rows[member.place];
        if (output)
          (member.is_candidate ? pair.right : pair.left) = first + member.instance * job.tape.outputs + *output;
      }
    }
    return rows;
  }

  std::vector<Family> families_;
  std::vector<Job> jobs_;  ///< by family
  const TapeRequest& request_;
  const Options& options_;
  const Budget& budget_;
  TapeResults results_;
};

}  // namespace

TapeResults test_on_tapes(std::vector<Family> families, const literals::Readings& readings, const TapeRequest& request,
                          const Options& options, const Budget& budget) {
  return TapeTest(std::move(families), request, options, budget).run(readings);
}

}  // namespace kerneq::decide
