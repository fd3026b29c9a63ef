#include "exec/cta/run.h"

#include <fmt/core.h>

#include "exec/grid/rivals.h"
#include "exec/memory/footprint.h"
#include "exec/protocol/protocol.h"
#include "exec/rerun.h"

namespace kerneq::exec {
namespace {

/// Of one CTA. Each takes a pass.
constexpr std::size_t kMostPackings = 256;

Plan repacked(const Plan& plan, const Packing& packing) {
  Plan other = plan;
  other.layout.repack(packing);
  for (Value& constant : other.code.constants) {
    if (const AllocationId id = constant.tag.allocation; packing.contains(id))
      constant.bits += other.layout[id].base - plan.layout[id].base;
  }
  return other;
}

/// Their terms are in one store.
bool have_same_effects(const Template& a, const Template& b) {
  const auto of_range = [](const Range& x) { return std::tie(x.tensor, x.column, x.begin, x.length); };
  const auto of_piece = [&](const Piece& x) {
    return std::tuple_cat(of_range(x), std::tie(x.update, x.history, x.conditional, x.also_read, x.partial));
  };
  const auto of_cell = [](const Cell& x) { return std::tie(x.value, x.written); };
  const auto of_scatter = [&](const Scatter& x) {
    return std::tuple_cat(of_range(x), std::tie(x.update, x.index, x.stride, x.low, x.high, x.times));
  };
  return std::ranges::equal(a.reads, b.reads, {}, of_range, of_range) &&
         std::ranges::equal(a.gathers, b.gathers, {}, of_range, of_range) &&
         std::ranges::equal(a.scatters, b.scatters, {}, of_scatter, of_scatter) &&
         std::ranges::equal(a.pieces, b.pieces, {}, of_piece, of_piece) &&
         std::ranges::equal(a.cells, b.cells, {}, of_cell, of_cell);
}

/// The passes over one CTA share their terms, so that the second can use what the first found.
class Passes {
 public:
  Passes(const Setting& setting, const Request& request, CtaRun& run, LockFacts& facts)
      : setting_(setting),
        request_(request),
        run_(run),
        facts_(facts),
        values_(run.made->store, drifts_),
        paths_(run.made->store),
        origins_(*run.made, values_, setting.tensors, setting.contents) {
    if (request.by_thread) drifts_.division = Drifts::Division::by_thread;
    if (setting.loops == Setting::Loops::unrolled || run.usage.loops.must_unroll_all) return;
    summaries_.emplace(*run.made, origins_, run.usage.loops, setting.faults,
                       Summaries::Settings{setting.loops == Setting::Loops::summarised_eagerly, request.drifts,
                                           position_in(setting.plan.grid(), request.cta)});
  }

  /// Returns false if the CTA must be run again, with what its `MemoryUsage` now says.
  [[nodiscard]] bool run() {
    execute(setting_.plan, run_);
    for (const auto& [id, period] : reliance_) {
      if (setting_.plan.layout[id].space != Space::shared) run_.underaligned.push_back(id);
    }
    if (run_.ending < Ending::halted) try_other_packings();
    if (run_.ending == Ending::rerun) return false;
    if (summaries_ &&
        (summaries_->gives_up_on_losses(*run_.made) || !summaries_->split_off_stores(drifts_, run_.repeats)))
      return false;
    run_.fit = origins_.fit();
    run_.division = drifts_.division;
    check_tickets();
    run_.made->instances = Instances(run_.fit.columns());
    run_.made->finish();
    return !summaries_ || add_summaries();
  }

 private:
  [[nodiscard]] bool add_summaries() {
    for (const Summary& summary : summaries_->made()) {
      if (summary.turns.column != Column::fixed)
        run_.instructions_per_turn.emplace_back(summary.turns.column, summary.instructions_per_turn);
    }
    for (const Repeat& repeat : run_.repeats) repeat.made->instances = Instances(run_.fit.columns());
    // What follows a loop may have met one of its turns.
    const Dim3 id = position_in(setting_.plan.grid(), request_.cta);
    if (!add_turns(run_.repeats, run_.fit, request_.cta, id, std::vector<std::int64_t>(run_.fit.columns()),
                   setting_.budget)) {
      run_.usage.loops.must_unroll_stores = true;
      return false;
    }
    for (const Repeat& repeat : run_.repeats) repeat.made->instances.clear();
    return true;
  }

  void execute(const Plan& plan, CtaRun& into) {
    path_barriers_.clear();
    order_is_exact_ = true;
    Hazards hazards = foreign_hazards();
    if (pass(plan, into, hazards, false)) pass(plan, into, hazards, true);
  }

  void doubt_placement(AllocationId id, std::string_view how) {
    if (run_.placement_doubt) return;
    run_.placement_doubt = fmt::format(
        "{} {} where ptxas puts the shared array {}; declare the array with the alignment that it needs, or compute "
        "with offsets in place of addresses",
        setting_.plan.kernel->name, how, setting_.plan.layout[id].name);
  }

  /// A fault in any packing is a fault of the CTA, and it must leave the same in all of them.
  void try_other_packings() {
    const Layout& layout = setting_.plan.layout;
    const std::span arrays = layout.shared_arrays();
    // Another packing may lead the CTA to rely on more.
    for (Reliance covered; covered != reliance_;) {
      covered = reliance_;
      std::vector<unsigned> periods;
      AllocationId blamed{};
      for (const AllocationId id : arrays) {
        const unsigned period = covered.contains(id) ? covered[id] : 1;
        if (period > kSharedPeriod) doubt_placement(id, "uses high bits of an address, which depend on");
        if (period > 1) blamed = id;
        periods.push_back(std::min(period, kSharedPeriod));
      }
      if (blamed == AllocationId{}) return;
      const auto packings = pack_in_every_order(layout.packed_arrays(), periods);
      if (!packings || packings->size() > kMostPackings) return doubt_placement(blamed, "may depend on");
      for (const Skews& skews : *packings) {
        Packing packing;
        for (std::size_t i = 0; i < skews.size(); ++i) {
          if (skews[i] != layout[arrays[i]].skew % periods[i]) packing[arrays[i]] = skews[i];
        }
        if (packing.empty() || !run_.other_packings.insert(packing).second) continue;
        CtaRun other{.made = std::make_unique<Template>(setting_.inputs)};
        execute(repacked(setting_.plan, packing), other);
        if (other.ending == Ending::rerun) {
          run_.ending = Ending::rerun;
          return;
        }
        std::ranges::copy(other.made->obligations, std::back_inserter(run_.made->obligations));
        if (other.ending != run_.ending || !have_same_effects(*other.made, *run_.made))
          doubt_placement(packing.begin()->first, "depends on");
        if (other.ending == Ending::halted) return;
      }
    }
  }

  /// A CTA that is not the last to draw must do the same with every other ticket.
  void check_tickets() const {
    const auto draw = setting_.leg_plan != nullptr ? setting_.leg_plan->draw : std::nullopt;
    if (!draw || draw->finishes || run_.ending != Ending::finished) return;
    if (run_.fit.guards().ignore_tickets(position_in(setting_.plan.grid(), request_.cta), draw->count - 1)) return;
    throw Undecided(
        fmt::format("{}: the result of an atomic depends on the order of the CTAs, and is used for more than telling "
                    "the last from the others",
                    setting_.plan.kernel->locations[run_.journal->waits.back().site.location].str()));
  }

  /// The writes of other CTAs are those of the round of the last leg.
  static Hazards for_leg(Hazards hazards, const Layout& layout, bool is_first, bool is_last) {
    for (auto& [place, writes] : hazards) {
      if (!is_last) std::erase_if(writes, [](const Hazard& hazard) { return hazard.epoch == 0; });
    }
    absl::erase_if(hazards, [&](const auto& entry) {
      return entry.second.empty() || (!is_first && layout[entry.first.first].space != Space::global);
    });
    return hazards;
  }

  std::array<Value, 3> cta_id() {
    const Dim3& grid = setting_.plan.grid();
    const Dim3 here = position_in(grid, request_.cta);
    std::array<Value, 3> id;
    for (unsigned axis = 0; axis < id.size(); ++axis) {
      id[axis].bits = here[axis];
      if (request_.drifts && grid[axis] > 1) id[axis].tag.drift = drifts_.make(atom::Axis{axis, here[axis]});
    }
    // The last batch may be short.
    if (const ClusterShape& cluster = setting_.plan.cluster(); cluster.batch > 1) {
      const std::int64_t whole = cluster.clusters[cluster.batch_axis] / cluster.batch;
      const std::int64_t at = here[cluster.batch_axis];
      drifts_.confine(id[cluster.batch_axis].tag.drift, at < whole ? -at : 0, at < whole ? whole - 1 - at : 0);
    }
    return id;
  }

  /// A rival that was asked for earlier has already been run, so its write looks like no change. In truth the reader
  /// may find what the element held without it.
  bool hides_older_value(std::uint32_t tensor, std::int64_t element, const Cell& written) {
    if (setting_.rivals == nullptr) return false;
    const std::optional<Span> older = setting_.rivals->before_rivals(setting_, tensor, element);
    if (!older) return false;
    const Cell cell = origins_.cell(tensor, *older, element, Column::fixed);
    return cell.written != term::kTrue || cell.value != written.value;
  }

  Hazards foreign_hazards() {
    Hazards hazards;
    for (const auto& [tensor, span] : request_.foreign) {
      const AllocationId id = Layout::of_tensor(tensor);
      const Type type = setting_.tensors[tensor].type;
      const unsigned bytes = run_.usage.use(id, setting_.tensors).granule_bytes;
      for (std::int64_t element = span.begin; element < span.end; ++element) {
        const Cell cell = origins_.copy(span, element, Column::fixed);
        const bool differs = span.source->launch < setting_.launch && hides_older_value(tensor, element, cell);
        const Value whole = values_.of_element(cell.value, held_as(span.piece->update, type));
        for (unsigned done = 0; done < byte_size(type); done += bytes) {
          const Write write{values_.extract(whole, bit_size(type), 8 * done, 8 * bytes),
                            span.piece->update,
                            paths_.where(cell.written),
                            0,
                            0,
                            cell.site,
                            {},
                            differs || span.piece->history != History::single};
          hazards[{id, element * byte_size(type) + done}].push_back(
              {.write = write, .cta = span.cta(), .launch = span.source->launch});
        }
      }
    }
    return hazards;
  }

  /// Returns whether it found hazards, which it adds, so that another pass is needed.
  bool pass(const Plan& plan, CtaRun& into, Hazards& hazards, bool is_last) {
    Context context{setting_.launch, request_.cta, values_, paths_, setting_.faults, plan.cluster()};
    for (Agent thread = 0; thread < context.thread_count; ++thread) context.states.push_back({thread});
    Cta cta(std::move(context), plan,
            {plan.layout, setting_.tensors, setting_.contents, plan.parameters, origins_, run_.usage, nullptr,
             setting_.few_places},
            cta_id());
    std::optional<Protocol> protocol;
    if (setting_.leg_plan != nullptr) {
      into.journal = std::make_shared<Journal>();
      protocol.emplace(cta, origins_, setting_.tensors, *setting_.leg_plan, *into.journal, facts_,
                       [&](bool is_last_leg) { cta.memory.expect(for_leg(hazards, plan.layout, false, is_last_leg)); });
    }
    cta.memory.expect(for_leg(hazards, plan.layout, true, !protocol || protocol->signals.is_last_leg()));
    cta.path_barriers = std::move(path_barriers_);
    cta.order_is_exact = order_is_exact_;

    if (summaries_) summaries_->start_pass(cta);
    Scheduler scheduler(cta, setting_.budget, setting_.max_steps, summaries_ ? &*summaries_ : nullptr);
    try {
      into.ending = scheduler.run();
    } catch (const Parked&) {
      into.ending = Ending::finished;
    } catch (const LimitReached&) {
      throw;
    } catch (const Undecided& reason) {
      cta.must_rerun = cta.must_rerun || (summaries_ && summaries_->give_up());
      if (!cta.must_rerun)
        throw Undecided(fmt::format("{}: {}", plan.kernel->locations[cta.location].str(), reason.what()));
    }
    if (summaries_ && !cta.must_rerun) summaries_->finish_pass();
    if (cta.must_rerun) {
      into.ending = Ending::rerun;
      return false;
    }
    if (const Hazards found = cta.memory.shadow().take_hazards(); !is_last && !found.empty()) {
      for (const auto& [place, writes] : found)
        hazards[place].insert(hazards[place].end(), writes.begin(), writes.end());
      path_barriers_ = std::move(cta.path_barriers);
      order_is_exact_ = cta.order_is_exact;
      return true;
    }
    if (protocol) into.journal->order_is_exact = cta.order_is_exact && cta.path_barriers.empty();
    record_footprint(cta, cta.memory, origins_, setting_.tensors, *into.made);
    into.made->obligations = std::move(cta.obligations);
    cta.memory.record_indexed(*into.made);
    if (cta.must_rerun) into.ending = Ending::rerun;
    into.thread_instructions = scheduler.work().instructions;
    into.summarised_instructions = scheduler.work().summarised;
    for (const auto& [id, period] : cta.addressing.reliance()) reliance_[id] = std::max(reliance_[id], period);
    return false;
  }

  const Setting& setting_;
  const Request& request_;
  CtaRun& run_;
  LockFacts& facts_;
  Drifts drifts_;
  Values values_;
  Paths paths_;
  Origins origins_;
  std::optional<Summaries> summaries_;
  std::vector<PathBarrier> path_barriers_;
  bool order_is_exact_ = true;
  Reliance reliance_;
};

}  // namespace

CtaRun run_cta(const Setting& setting, const Request& request, MemoryUsage usage) {
  LockFacts facts;
  return rerun_until_done([&]() -> std::optional<CtaRun> {
    CtaRun run{.made = std::make_unique<Template>(setting.inputs, setting.plan.code.arithmetic),
               .usage = std::move(usage)};
    run.made->launch = setting.launch;
    run.made->cta = request.cta;
    if (Passes(setting, request, run, facts).run()) return run;
    usage = std::move(run.usage);
    return std::nullopt;
  });
}

}  // namespace kerneq::exec
