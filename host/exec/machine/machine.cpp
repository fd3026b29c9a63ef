// A launch's writes go to a layer of its own, over what the earlier launches left. A read that finds nothing in its
// layer first runs the earlier CTAs that may write that element, so only what is needed is ever run.
#include "exec/machine/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>

#include "base/reversed.h"
#include "exec/cta/scheduler.h"
#include "exec/grid/scatters.h"
#include "exec/grid/writes.h"
#include "exec/instructions/table.h"
#include "exec/machine/floats.h"
#include "exec/machine/memory.h"
#include "exec/protocol/convergence.h"
#include "term/marks.h"

namespace kerneq::exec {
namespace {

/// Each launch that a value passes through takes some of the stack.
constexpr unsigned kMostNestedLaunches = 512;

std::optional<FaultKind> kind_on_machine(FaultCategory category) {
  if (category == FaultCategory::race) return FaultKind::race;
  if (category == FaultCategory::out_of_bounds) return FaultKind::out_of_bounds;
  if (category == FaultCategory::misaligned) return FaultKind::misaligned;
  if (category == FaultCategory::deadlock) return FaultKind::deadlock;
  return category == FaultCategory::uninitialized ? std::optional(FaultKind::uninitialized) : std::nullopt;
}

std::string sentence_for(const Plan& plan, const Fault& fault) {
  const Site& site = fault.first.site;
  const std::string who =
      fmt::format("thread ({}) of CTA ({})",
                  fmt::join(position_in(plan.launch.block, plan.cluster().within_cta(site.thread)), ", "),
                  fmt::join(plan.cluster().cta_of(fault.first.cta, site.thread), ", "));
  // The only races that the machine sees are those on the registers and barriers of asynchronous operations.
  if (fault.category == FaultCategory::race) return fmt::format("{} meets the race", who);
  if (fault.category == FaultCategory::deadlock) return who + " waits for ever";
  if (fault.place.allocation == AllocationId{}) return who + " accesses an address that is in no allocation";
  const Allocation& home = plan.layout[fault.place.allocation];
  return fault.category == FaultCategory::misaligned
             ? fmt::format("{} accesses byte {} of {}, which is not aligned to {} bytes", who, fault.place.offset,
                           home.name, fault.place.bytes)
             : fmt::format("{} accesses {} bytes at byte {} of {}, which has {}", who, fault.place.bytes,
                           fault.place.offset, home.name, home.bytes);
}

}  // namespace

/// A CTA that has been started. Its store of terms is only for the marks of undefined values.
struct StartedCta {
  StartedCta(const Program& program, std::span<const Contents> contents, const Plan& plan,
             std::span<const Parameter> parameters, const Actor& who, MachineMemory::Device& device,
             const Budget& budget, std::uint64_t max_steps)
      : made(program.inputs()),
        origins(made, values, program.tensors(), contents),
        memory(plan.layout, device),
        cta(context(plan, who), plan, {plan.layout, program.tensors(), contents, parameters, origins, usage, &memory},
            id(plan, who)),
        scheduler(cta, budget, max_steps) {}

  [[nodiscard]] Context context(const Plan& plan, const Actor& who) {
    Context context{who.launch, who.cta, values, paths, faults, plan.cluster()};
    for (Agent thread = 0; thread < context.thread_count; ++thread) context.states.push_back({thread});
    return context;
  }
  [[nodiscard]] static std::array<Value, 3> id(const Plan& plan, const Actor& who) {
    const Dim3 here = position_in(plan.grid(), who.cta);
    return {Value{here[0]}, Value{here[1]}, Value{here[2]}};
  }

  Template made;
  Drifts drifts;
  Values values{made.store, drifts};
  Paths paths{made.store};
  Faults faults;
  Origins origins;
  MemoryUsage usage;
  MachineMemory memory;
  Cta cta;
  Scheduler scheduler;
  std::uint64_t counted = 0;  ///< of its thread-instructions
};

/// What does not depend on the input.
class Machine::Prepared {
 public:
  Prepared(const Program& program, const Options& options, const Budget& budget)
      : program(program), options(options), budget(budget), writing_launches_(program.tensors().size()) {
    for (const auto& made : program.templates()) {
      if (made->is_composite) continue;
      launches_[made->launch].templates.push_back(made.get());
      const auto note = [&](const Range& written) {
        std::vector<std::uint32_t>& launches = writing_launches_[written.tensor];
        if (launches.empty() || launches.back() != made->launch) launches.push_back(made->launch);
      };
      std::ranges::for_each(made->pieces, note);
      std::ranges::for_each(made->scatters, note);
    }
  }

  [[nodiscard]] const Plan& plan(std::uint32_t launch) {
    std::optional<Plan>& plan = launches_[launch].plan;
    if (plan) return *plan;
    Overlay overlay{.instead = decode_for_machine};
    if (options.assume_converged_warps) overlay = with_converged_warps(std::move(overlay));
    Plan own = program.plan(launch);
    own.layout.repack(launches_[launch].packing);
    own.code = decode_kernel(*own.kernel, own.launch, own.layout, overlay);
    return plan.emplace(std::move(own));
  }

  void repack(std::uint32_t launch, const Packing& packing) {
    launches_[launch].packing = packing;
    launches_[launch].plan.reset();
  }

  /// In order.
  [[nodiscard]] std::span<const std::uint32_t> writing_launches(std::size_t tensor) const {
    return writing_launches_[tensor];
  }

  /// Gives `visit` each CTA of the launch that may write the element.
  void for_each_writer(std::uint32_t launch, Element element, absl::FunctionRef<void(std::uint64_t)> visit) {
    OfLaunch& own = launches_[launch];
    if (own.writes.empty()) own.writes = WritesByTensor(own.templates, budget);
    own.writes[element.tensor].within(element.position, element.position + 1,
                                      [&](const Span& span) { visit(span.cta()); });
    for (const Template* source : own.templates) for_each_scatterer(*source, element.tensor, element.position, visit);
  }

  const Program& program;
  const Options& options;
  const Budget& budget;
  const std::vector<Contents> blank{program.tensors().size()};

 private:
  struct OfLaunch {
    std::vector<const Template*> templates;
    WritesByTensor writes;
    Packing packing;
    std::optional<Plan> plan;
  };

  std::map<std::uint32_t, OfLaunch> launches_;
  std::vector<std::vector<std::uint32_t>> writing_launches_;
};

/// One run, on one input.
class Machine::Trial final : public MachineMemory::Device {
 public:
  Trial(Prepared& prepared, const InputValues& inputs, std::uint64_t most_work)
      : prepared_(prepared), program_(prepared.program), inputs_(inputs), most_work_(most_work) {}

  template <class Work>
  MachineRun attempt(Work work) {
    try {
      work(run_);
    } catch (const LimitReached&) {
      throw;
    } catch (const Undecided& reason) {
      run_.is_complete = !run_.fault.empty();
      if (!run_.is_complete) run_.obstacle = reason.what();
    }
    run_.losses = std::move(losses);
    run_.stores_undefined = stores_undefined;
    return std::move(run_);
  }

  /// What the launches before `end` leave in an element.
  Bytes left_by(std::uint32_t end, Element element) {
    for (const std::uint32_t launch : reversed(prepared_.writing_launches(element.tensor))) {
      if (launch >= end) continue;
      const absl::flat_hash_set<std::uint64_t>& started = layers_[launch].started;
      bool is_written = false;
      std::vector<std::uint64_t> writers;
      prepared_.for_each_writer(launch, element, [&](std::uint64_t cta) {
        is_written = true;
        if (!started.contains(cta)) writers.push_back(cta);
      });
      if (!is_written) continue;
      if (++depth_ > kMostNestedLaunches) throw Undecided("a value passes through too many launches");
      std::ranges::sort(writers);
      if (!writers.empty()) run_ctas(launch, writers);
      const unsigned bytes = byte_size(program_.tensors()[element.tensor].type);
      const Bytes left = tensor(launch, element.tensor).read(element.position * bytes, bytes);
      --depth_;
      return left;
    }
    return initial(element);
  }

  void run_ctas(std::uint32_t launch, std::span<const std::uint64_t> ctas) {
    // Which CTA finishes, or what it waits for, depends on all the others.
    const bool runs_all = program_.has_protocols(launch);
    const std::uint64_t count = runs_all ? volume(program_.plan(launch).grid()) : ctas.size();
    std::list<StartedCta> waiting;
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t cta = runs_all ? i : ctas[i];
      if (!layers_[launch].started.insert(cta).second) continue;
      const std::uint64_t max_steps = std::min(prepared_.options.max_steps, most_work_);
      if (!proceed(waiting.emplace_back(program_, prepared_.blank, prepared_.plan(launch), parameters(launch),
                                        Actor{launch, cta}, *this, prepared_.budget, max_steps)))
        waiting.pop_back();
    }
    while (!waiting.empty()) {
      const std::pair before(changes, waiting.size());
      waiting.remove_if([&](StartedCta& own) { return !proceed(own); });
      if (before == std::pair(changes, waiting.size())) throw Undecided("CTAs wait for something that does not happen");
    }
  }

  ByteStore& tensor(std::uint32_t launch, std::size_t tensor) override {
    const auto earlier = [this, launch, tensor](std::int64_t element) { return left_by(launch, {tensor, element}); };
    return layers_[launch]
        .tensors.try_emplace(tensor, byte_size(program_.tensors()[tensor].type), earlier)
        .first->second;
  }

  void poll() override {
    const std::uint64_t done = running_->scheduler.thread_instructions();
    run_.work += done - std::exchange(running_->counted, done);
    if (run_.work > most_work_) throw Undecided("it would take too long");
  }

 private:
  struct Layer {
    std::map<std::size_t, ByteStore> tensors;
    absl::flat_hash_set<std::uint64_t> started;
    std::vector<Parameter> parameters;
  };

  Bytes initial(Element element) {
    const Tensor& tensor = program_.tensors()[element.tensor];
    if (!tensor.symbolic() && tensor.values.empty()) return {};
    if (tensor.symbolic() && element.tensor >= program_.inputs().size()) return {};
    if (!tensor.strides.empty() && storages_.try_emplace(element.tensor, tensor).first->second.is_gap(element.position))
      return {};
    const auto all = static_cast<std::uint8_t>(low_mask(byte_size(tensor.type)));
    const Number value = tensor.symbolic()
                             ? inputs_(element)
                             : tensor.values[tensor.values.size() == 1 ? 0 : flat_at(tensor, element.position)];
    // The general encoding is slow, and inputs are many.
    if (!is_float(tensor.type) || static_cast<double>(value) != value) return {encode(tensor.type, value), all};
    return {formats_.try_emplace(tensor.type, tensor.type).first->second.bits(static_cast<double>(value)), all};
  }

  std::span<const Parameter> parameters(std::uint32_t launch) {
    std::vector<Parameter>& bound = layers_[launch].parameters;
    if (!bound.empty()) return bound;
    bound = program_.plan(launch).parameters;
    for (Parameter& parameter : bound) {
      for (Parameter::Part& part : parameter.parts) {
        if (const auto scalar = std::exchange(part.scalar, std::nullopt)) part.value = {initial({*scalar, 0}).bits};
      }
    }
    return bound;
  }

  /// Returns whether the CTA waits for another.
  bool proceed(StartedCta& own) {
    StartedCta* const caller = std::exchange(running_, &own);
    bool waits = false;
    bool has_halted = false;
    try {
      ++own.cta.progress;
      waits = own.scheduler.proceed();
      if (!waits) has_halted = own.scheduler.run() != Ending::finished;
    } catch (const Halt&) {
      has_halted = true;
    }
    stop_at_fault(own);
    if (has_halted) throw Undecided("a CTA stopped before its end");
    poll();
    running_ = caller;
    return waits;
  }

  /// On one input every obligation is a fault that has happened.
  void stop_at_fault(const StartedCta& own) {
    for (const Obligation& obligation : own.cta.obligations) {
      for (const std::uint64_t cause : term::causes_in(own.made.store, obligation.term)) {
        const Fault& fault = own.faults[cause];
        run_.fault_kind = kind_on_machine(fault.category);
        if (!run_.fault_kind) throw Undecided(fault.detail);
        if (run_.fault_kind == FaultKind::uninitialized)
          throw Undecided("a branch or an address depends on a value that was never initialised");
        run_.fault = sentence_for(own.cta.plan, fault);
        throw Undecided(run_.fault);
      }
    }
  }

  Prepared& prepared_;
  const Program& program_;
  const InputValues& inputs_;
  std::uint64_t most_work_;
  MachineRun run_;
  std::map<std::uint32_t, Layer> layers_;
  std::map<std::size_t, Storage> storages_;
  std::map<Type, FloatFormat> formats_;
  StartedCta* running_ = nullptr;
  unsigned depth_ = 0;
};

Machine::Machine(const Program& program, const Options& options, const Budget& budget)
    : prepared_(std::make_unique<Prepared>(program, options, budget)) {}

Machine::~Machine() = default;

void Machine::repack(std::uint32_t launch, const Packing& packing) { prepared_->repack(launch, packing); }

MachineRun Machine::run(const InputValues& inputs, std::span<const Element> wanted, std::uint64_t most_work) {
  const Program& program = prepared_->program;
  Trial trial(*prepared_, inputs, most_work);
  return trial.attempt([&](MachineRun& run) {
    run.values.resize(wanted.size());
    if (program.state() != Program::State::finished) throw Undecided("the program has a fault");
    bool is_defined = true;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Type type = program.tensors()[wanted[i].tensor].type;
      const Bytes left = trial.left_by(std::numeric_limits<std::uint32_t>::max(), wanted[i]);
      if (left.written == 0) continue;
      if (left.defined == low_mask(byte_size(type))) run.values[i] = decode(type, left.bits);
      is_defined &= run.values[i].has_value();
    }
    if (!is_defined) throw Undecided("a result depends on a value that was never initialised");
  });
}

MachineRun Machine::run_ctas(const InputValues& inputs, std::uint32_t launch, std::span<const std::uint64_t> ctas,
                             std::uint64_t most_work) {
  Trial trial(*prepared_, inputs, most_work);
  return trial.attempt([&](MachineRun& /*run*/) { trial.run_ctas(launch, ctas); });
}

}  // namespace kerneq::exec
