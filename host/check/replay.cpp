#include "check/replay.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/elements.h"
#include "base/strides.h"
#include "base/words.h"
#include "check/inputs.h"
#include "exec/instructions/sensitivity.h"

namespace kerneq {
namespace {

constexpr std::string_view kPleaseReport = "; if rounding does not explain that, please report it as a bug in kerneq";

/// The input of a witness as the machine asks for it: by position, with no flags.
exec::InputValues values_of(Inputs inputs, const ReplayScene& scene) {
  restate(inputs, scene.spec);
  std::vector<Inputs::Values> tensors;
  for (const Tensor& tensor : scene.kernels.tensors) {
    const Number rest = tensor.symbolic() ? words::unlisted_value(inputs, tensor) : 0;
    Inputs::Values& own = tensors.emplace_back(Inputs::Values{rest});
    for (const auto& [flat, value] : inputs.tensors[tensor.name].elements)
      own.elements[position_of(tensor, flat)] = value;
  }
  return [tensors = std::move(tensors)](exec::Element element) {
    const Inputs::Values& own = tensors[element.tensor];
    const auto listed = own.elements.find(element.position);
    return listed != own.elements.end() ? listed->second : own.rest.value_or(0);
  };
}

std::optional<exec::Element> element_at(std::span<const Tensor> tensors, std::string_view name,
                                        std::span<const std::int64_t> index) {
  const auto tensor = std::ranges::find(tensors, name, &Tensor::name);
  if (tensor == tensors.end() || tensor->shape.size() != index.size()) return std::nullopt;
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) flat = flat * tensor->shape[axis] + index[axis];
  return exec::Element{static_cast<std::size_t>(tensor - tensors.begin()), position_of(*tensor, flat)};
}

/// The reverse of `element_name`.
std::optional<exec::Element> element_named(std::span<const Tensor> tensors, const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, absl::ByAnyChar("[, ]"), absl::SkipEmpty());
  if (parts.empty()) return std::nullopt;
  std::vector<std::int64_t> index(parts.size() - 1);
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (!absl::SimpleAtoi(parts[axis + 1], &index[axis])) return std::nullopt;
  }
  return element_at(tensors, parts.front(), index);
}

/// Of one of a witness's two exact values.
Number number_in(const std::string& text) {
  char* end = nullptr;
  const Number numerator = std::strtold(text.c_str(), &end);
  if (end == text.c_str()) return NAN;
  return *end == '/' ? numerator / std::strtold(end + 1, nullptr) : numerator;
}

/// In plain instructions. One of the tensor cores makes dozens of products for each thread.
std::uint64_t cost_of_an_instruction(const Kernels& kernels) {
  const auto multiplies = [](const exec::Linked& linked) {
    return std::ranges::any_of(linked.kernel->code, [](const ptx::Instruction& instruction) {
      return instruction.is_any({ptx::Opcode::mma, ptx::Opcode::wmma, ptx::Opcode::wgmma, ptx::Opcode::tcgen05});
    });
  };
  const bool has_tensor_cores = std::ranges::any_of(kernels.reference.kernels, multiplies) ||
                                std::ranges::any_of(kernels.candidate.kernels, multiplies);
  return has_tensor_cores ? 16 : 1;
}

class Replay {
 public:
  explicit Replay(const ReplayScene& scene)
      : scene_(scene), most_work_((kLeastWork + 2 * scene.work_done) / cost_of_an_instruction(scene.kernels)) {}

  /// Each returns why the alarm does not stand, if it does not.
  std::optional<std::string> of(Witness& witness) const {
    const auto cell = element_at(scene_.kernels.tensors, witness.tensor, witness.index);
    if (!cell) return std::nullopt;
    const Tensor& tensor = scene_.kernels.tensors[cell->tensor];
    const exec::InputValues inputs = values_of(witness.inputs, scene_);
    std::vector<Number> held;
    exec::Losses losses;
    std::array<exec::MachineRun, 2> runs;
    scene_.budget.parallel_for(runs.size(), [&](std::size_t i) {
      runs.at(i) = machine(i == 0 ? Side::reference : Side::candidate).run(inputs, std::span(&*cell, 1), most_work_);
    });
    for (const exec::MachineRun& run : runs) {
      if (!run.is_complete || !run.fault.empty()) return std::nullopt;
      if (!run.values[0] && !tensor.symbolic() && tensor.values.empty()) return std::nullopt;
      held.push_back(run.values[0]       ? *run.values[0]
                     : tensor.symbolic() ? inputs(*cell)
                                         : decode(tensor.type, exec::initial_bits(tensor, cell->position)));
      for (const exec::Breakdown& breakdown : run.losses.breakdowns) losses.add(breakdown);
      losses.coarsest_ulp = std::max(losses.coarsest_ulp, run.losses.coarsest_ulp);
    }
    witness.machine = {machine_text(held[0], tensor.type), machine_text(held[1], tensor.type)};
    const bool are_same = held[0] == held[1] || (std::isnan(held[0]) && std::isnan(held[1]));
    if (!are_same && is_noise_of_a_choice(std::fabs(held[0] - held[1]), tensor.type, losses)) {
      return fmt::format(
          "rounding can make the sides read different addresses for {}, but on the input that was found they are only "
          "{} "
          "and {}, which rounding alone explains; --reals-only compares them apart from that",
          element_name(witness.tensor, witness.index), witness.machine->reference, witness.machine->candidate);
    }
    if (!are_same || may_be_hidden(number_in(witness.reference), number_in(witness.candidate), tensor.type, losses))
      return std::nullopt;
    return fmt::format(
        "an input was found on which {} is {} in the reference and {} in the candidate, but running the PTX on it "
        "gives "
        "{} in both{}",
        element_name(witness.tensor, witness.index), witness.reference, witness.candidate, witness.machine->reference,
        kPleaseReport);
  }

  std::optional<std::string> of(Unsafe& unsafe) const {
    const exec::InputValues inputs = values_of(unsafe.inputs.value_or(Inputs{}), scene_);
    const bool is_refuted = unsafe.accesses.empty() ? of_unwritten_cell(unsafe, inputs) : of_accesses(unsafe, inputs);
    if (!is_refuted) return std::nullopt;
    return fmt::format("the {} seems to have a fault ({}: {}), but running its PTX does not reach it{}",
                       words::name_of(unsafe.program), words::name_of(unsafe.kind), unsafe.message, kPleaseReport);
  }

 private:
  static constexpr std::uint64_t kLeastWork = 1U << 24U;
  static constexpr Number kUlpsInDoubt = 16;
  static constexpr Number kSmallPart = 0x1p-4L;

  [[nodiscard]] const exec::Program& program(Side side) const {
    return side == Side::reference ? scene_.reference : scene_.candidate;
  }
  [[nodiscard]] exec::Machine machine(Side side) const { return {program(side), scene_.options, scene_.budget}; }

  /// `s * (s > 0 ? a[i] : b[i])` reads another address where rounding turns the sign of s, and does not jump there.
  [[nodiscard]] bool is_noise_of_a_choice(Number difference, Type type, const exec::Losses& losses) const {
    const auto is_steered = [&](Side side) {
      return std::ranges::any_of(program(side).templates(),
                                 [](const auto& made) { return (made->store.noted() & exec::kSteered) != 0; });
    };
    return !scene_.options.reals_only && is_float(type) &&
           difference <= std::min<Number>(kUlpsInDoubt * losses.coarsest_ulp, kSmallPart) &&
           (is_steered(Side::reference) || is_steered(Side::candidate));
  }

  /// Whether rounding, an overflow or an underflow may be why the machine shows no difference.
  [[nodiscard]] bool may_be_hidden(Number reference, Number candidate, Type type, const exec::Losses& losses) const {
    constexpr Number kSmallDifference = 0x1p-20L;
    // An infinity of a term may have the wrong sign, since terms have one zero.
    if (!std::isfinite(reference) || !std::isfinite(candidate)) return false;
    // An integer is what the machine makes it. And where roundings count on one side, the other's may do the same.
    const auto counts = [&](Side side) { return program(side).plan(0).code.arithmetic == term::Arithmetic::machine; };
    if (!scene_.options.reals_only && (!is_float(type) || counts(Side::reference) != counts(Side::candidate)))
      return false;
    // Terms that hold roundings have their overflows and poles too.
    if (!losses.breakdowns.empty()) return scene_.options.reals_only || !counts(Side::candidate);
    if (scene_.options.reals_only && losses.coarsest_ulp > 0) return true;
    const Number size = std::max(std::fabs(reference), std::fabs(candidate));
    const Number by_output = is_float(type) ? std::max(kSmallPart * size, kSmallDifference) : 0;
    return std::fabs(reference - candidate) <= std::max(by_output, kUlpsInDoubt * losses.coarsest_ulp);
  }

  /// These two return whether the fault is shown not to happen.
  bool of_unwritten_cell(Unsafe& unsafe, const exec::InputValues& inputs) const {
    const auto cell = element_named(scene_.kernels.tensors, unsafe.memory);
    if (!cell || unsafe.kind != FaultKind::uninitialized) return false;
    const exec::MachineRun run = machine(unsafe.program).run(inputs, std::span(&*cell, 1), most_work_);
    if (!run.is_complete || !run.fault.empty()) return false;
    unsafe.replay = fmt::format("no CTA writes {}", unsafe.memory);
    return run.values[0].has_value();
  }

  bool of_accesses(Unsafe& unsafe, const exec::InputValues& inputs) const {
    const bool shows_in_any_order = unsafe.kind != FaultKind::race && unsafe.kind != FaultKind::uninitialized;
    const Access& access = unsafe.accesses.front();
    const Schedule& schedule = scene_.kernels.of(unsafe.program);
    exec::Machine own = machine(unsafe.program);
    std::uint64_t work = 0;
    bool has_run = false;
    bool is_conclusive = shows_in_any_order;
    // An access names its kernel, which several launches may have.
    for (std::uint32_t launch = 0; launch < schedule.launches.size(); ++launch) {
      const Dim3& grid = schedule.launches[launch].grid;
      const Dim3& at = access.cta;
      if (schedule.kernels[launch].kernel->name != access.kernel || !std::ranges::equal(at, grid, std::ranges::less{}))
        continue;
      const exec::ClusterShape& cluster = program(unsafe.program).plan(launch).cluster();
      std::vector<std::uint64_t> ctas{cluster.unit_of(at)};
      // The input may be for another CTA of the same template. They come later, so they run only if it does not fault.
      const std::uint64_t others = shows_in_any_order && unsafe.inputs ? exec::volume(cluster.grid) : 0;
      constexpr std::uint64_t kMostCtas = 4096;
      for (std::uint64_t cta = 0; cta < std::min(others, kMostCtas); ++cta) ctas.push_back(cta);
      std::set<exec::Packing> packings = program(unsafe.program).other_packings(launch);
      packings.emplace();
      for (const exec::Packing& packing : packings) {
        own.repack(launch, packing);
        const exec::MachineRun run = own.run_ctas(inputs, launch, ctas, most_work_ - std::min(work, most_work_));
        work += run.work;
        if (unsafe.replay = sign_of_fault(unsafe.kind, run); !unsafe.replay.empty() || !run.is_complete) return false;
      }
      own.repack(launch, {});
      has_run = true;
      is_conclusive &= others <= kMostCtas && !program(unsafe.program).has_protocols(launch) &&
                       schedule.kernels[launch].queueing.unordered.empty();
    }
    if (has_run && unsafe.kind == FaultKind::race) {
      unsafe.replay = "the CTA runs to its end in one order of the threads; no single order can show a race";
    } else if (has_run && unsafe.kind == FaultKind::uninitialized) {
      unsafe.replay = "the CTA runs to its end, and the value that was never initialised does not leave it in this run";
    }
    return has_run && is_conclusive;
  }

  static std::string sign_of_fault(FaultKind kind, const exec::MachineRun& run) {
    if (!run.fault.empty()) return run.fault;
    if (run.fault_kind == FaultKind::uninitialized) return run.obstacle;
    return kind == FaultKind::uninitialized && run.stores_undefined
               ? "a value that was never initialised is stored to global memory"
               : "";
  }

  const ReplayScene& scene_;
  std::uint64_t most_work_;
};

}  // namespace

std::string machine_text(Number value, Type type) {
  if (!is_float(type) || !std::isfinite(value)) return words::exact(value);
  return type == Type::f64 ? fmt::format("{}", static_cast<double>(value))
                           : fmt::format("{}", static_cast<float>(value));
}

Verdict replayed(Verdict verdict, const ReplayScene& scene) {
  std::optional<std::string> objection;
  try {
    if (auto* different = std::get_if<Inequivalent>(&verdict)) objection = Replay(scene).of(different->witness);
    if (auto* unsafe = std::get_if<Unsafe>(&verdict)) objection = Replay(scene).of(*unsafe);
  } catch (const LimitReached&) {
    return verdict;
  }
  return objection ? Unknown{*objection} : std::move(verdict);
}

}  // namespace kerneq
