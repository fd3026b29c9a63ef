#include "exec/cta/run.h"

#include <fmt/core.h>

#include "exec/memory/footprint.h"

namespace kerneq::exec {
namespace {

/// The passes over one CTA share their terms, so that the second can use what the first found.
class Passes {
 public:
  Passes(const Setting& setting, const Request& request, Run& run)
      : setting_(setting),
        request_(request),
        run_(run),
        values_(run.made->store, drifts_),
        paths_(run.made->store),
        origins_(*run.made, values_, setting.tensors, setting.contents) {}

  void run() {
    Hazards hazards = foreign_hazards();
    if (pass(hazards, false)) pass(hazards, true);
    run_.fit = origins_.fit();
    run_.made->instances = Instances(run_.fit.columns());
    run_.made->store.freeze();
  }

 private:
  std::array<Value, 3> cta_id() {
    const Dim3& grid = setting_.plan.launch.grid;
    const Dim3 here = position_in(grid, request_.cta);
    std::array<Value, 3> id;
    for (unsigned axis = 0; axis < id.size(); ++axis) {
      id[axis].bits = here[axis];
      if (request_.drifts && grid[axis] > 1) id[axis].tag.drift = drifts_.make(atom::Axis{axis, here[axis]});
    }
    return id;
  }

  Hazards foreign_hazards() {
    Hazards hazards;
    for (const auto& [tensor, span] : request_.foreign) {
      const AllocationId id = Layout::of_tensor(tensor);
      const Type type = setting_.tensors[tensor].type;
      const unsigned bytes = run_.habits.uses[static_cast<std::size_t>(id)].granule_bytes;
      for (std::int64_t element = span.begin; element < span.end; ++element) {
        const Cell cell = origins_.copy(span, element, Column::fixed);
        const Value whole = values_.of_element(cell.value, held_as(span.piece->update, type));
        for (unsigned done = 0; done < byte_size(type); done += bytes) {
          const Write write{values_.extract(whole, bit_size(type), 8 * done, 8 * bytes),
                            span.piece->update,
                            paths_.where(cell.written),
                            0,
                            0,
                            cell.site,
                            {},
                            span.piece->history != History::single};
          hazards[{id, element * byte_size(type) + done}].push_back({.write = write, .cta = span.cta()});
        }
      }
    }
    return hazards;
  }

  /// Returns whether it found hazards, which it adds, so that another pass is needed.
  bool pass(Hazards& hazards, bool is_last) {
    const Plan& plan = setting_.plan;
    Context context{setting_.launch, request_.cta,    values_,
                    paths_,          setting_.faults, static_cast<Agent>(volume(plan.launch.block))};
    for (Agent thread = 0; thread < context.thread_count; ++thread) context.strands.push_back({thread});
    Cta cta(std::move(context), plan,
            {plan.layout, setting_.tensors, setting_.contents, plan.parameters, origins_, run_.habits}, cta_id());
    cta.memory.expect(hazards);
    cta.path_barriers = std::move(path_barriers_);
    cta.order_is_exact = order_is_exact_;

    Scheduler scheduler(cta, setting_.budget, setting_.max_steps);
    try {
      run_.ending = scheduler.run();
    } catch (const LimitReached&) {
      throw;
    } catch (const Undecided& reason) {
      throw Undecided(fmt::format("{}: {}", plan.kernel->locations[cta.location].str(), reason.what()));
    }
    if (const Hazards found = cta.memory.shadow().take_hazards(); !is_last && !found.empty()) {
      for (const auto& [place, writes] : found)
        hazards[place].insert(hazards[place].end(), writes.begin(), writes.end());
      path_barriers_ = std::move(cta.path_barriers);
      order_is_exact_ = cta.order_is_exact;
      return true;
    }
    record_footprint(cta, cta.memory, origins_, setting_.tensors, *run_.made);
    run_.made->obligations = std::move(cta.obligations);
    run_.thread_instructions = scheduler.thread_instructions();
    run_.underaligned.assign(cta.addressing.underaligned().begin(), cta.addressing.underaligned().end());
    return false;
  }

  const Setting& setting_;
  const Request& request_;
  Run& run_;
  Drifts drifts_;
  Values values_;
  Paths paths_;
  Origins origins_;
  std::vector<PathBarrier> path_barriers_;
  bool order_is_exact_ = true;
};

}  // namespace

Run run_cta(const Setting& setting, const Request& request, Habits habits) {
  Run run{.habits = std::move(habits)};
  while (true) {
    run.made = std::make_unique<Template>(setting.inputs);
    run.made->launch = setting.launch;
    run.made->cta = request.cta;
    try {
      Passes(setting, request, run).run();
      return run;
    } catch (const Restart&) {
      continue;
    }
  }
}

}  // namespace kerneq::exec
