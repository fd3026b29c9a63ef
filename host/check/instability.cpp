#include "check/instability.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "reduce/lighter.h"
#include "rounding/formats.h"
#include "rounding/risks.h"

namespace kerneq {
namespace {

using exec::Element;
using exec::MachineRun;
using rounding::Probe;
using rounding::ProbeValues;

/// Of each tensor of floats, the first class, one from the middle and the last, if the candidate writes them.
std::vector<std::size_t> sampled_classes(const reduce::Pairing& pairing, std::span<const Tensor> tensors) {
  std::vector<std::vector<std::size_t>> by_tensor(tensors.size());
  for (std::size_t i = 0; i < pairing.size(); ++i) {
    const reduce::CellClass& cells = pairing[i];
    if (is_float(tensors[cells.tensor].type) && cells.candidate.source != nullptr && cells.reference.source != nullptr)
      by_tensor[cells.tensor].push_back(i);
  }
  std::vector<std::size_t> sampled;
  for (const auto& classes : by_tensor) {
    if (!classes.empty()) sampled.insert(sampled.end(), {classes.back(), classes.front(), classes[classes.size() / 2]});
  }
  return sampled;
}

/// Adds up to `most` cells from `first` to `end`, unless `first` is there.
void add_cells(std::vector<Element>& cells, Element first, std::int64_t end, std::int64_t most) {
  const auto is_first = [&](Element each) { return each.tensor == first.tensor && each.position == first.position; };
  if (std::ranges::any_of(cells, is_first)) return;
  for (std::int64_t position = first.position; position < std::min(end, first.position + most); ++position)
    cells.push_back({first.tensor, position});
}

std::string what_broke(const ptx::Instruction& instruction, bool is_nan) {
  constexpr std::string_view kLibrary = "__nv_";
  const std::string name = instruction.opcode == ptx::Opcode::call
                               ? instruction.operands[1].name.substr(kLibrary.size())
                               : instruction.spelling;
  return fmt::format("{} gives {} on the machine", name, is_nan ? "NaN" : "an infinity");
}

/// The first operation of the run that overflowed a narrow format.
std::optional<rounding::NarrowUse::Accumulator> narrow_overflow(const exec::Program& program, const MachineRun& run) {
  for (const exec::Breakdown& breakdown : run.losses.breakdowns) {
    const ptx::Kernel& kernel = *program.plan(breakdown.launch).kernel;
    const ptx::Instruction& instruction = kernel.code[breakdown.instruction];
    if (const auto format = rounding::narrow_result(instruction); format && !breakdown.is_nan)
      return {{*format, kernel.locations[instruction.location]}};
  }
  return std::nullopt;
}

class InstabilitySearch {
 public:
  InstabilitySearch(const ReplayScene& scene, const reduce::Pairing& pairing)
      : scene_(scene),
        tensors_(rounding::with_ordinary_bounds(scene.kernels.tensors)),
        narrow_(rounding::narrow_use(scene.kernels.candidate.kernels)),
        store_(tensors_),
        reference_(scene.reference, scene.options, scene.budget),
        candidate_(scene.candidate, scene.options, scene.budget) {
    // The more cells there are, the longer each probe takes to judge.
    reduce::Instantiation unrolling(store_);
    reduce::Instantiation keeping(store_, turns_);
    std::uint64_t in_loops = 0;
    std::vector<bool> has_cell(tensors_.size());
    for (const std::size_t index : sampled_classes(pairing, tensors_)) {
      if (has_cell[pairing[index].tensor] && store_.weight() + in_loops > reduce::kHeavyWeight) continue;
      has_cell[pairing[index].tensor] = true;
      // A narrow format may hold the sum of a short row and not that of a long one.
      const bool needs_length = narrow_.computes_in_f16 || narrow_.accumulator;
      const reduce::CellClass* cells = &pairing[needs_length ? index : reduce::lighter_class(pairing, index)];
      const std::uint64_t weight =
          cells->candidate.source->loops.empty() ? 0 : reduce::expanded_weight(cells->candidate);
      const bool keeps_loops = weight > (scene.options.eager ? 0 : reduce::kHeavyWeight);
      in_loops += keeps_loops ? weight : 0;
      roots_.push_back(store_.exact((keeps_loops ? keeping : unrolling).cell(cells->tensor, cells->candidate).value));
      const Element first{cells->tensor, cells->element()};
      add_cells(wanted_, first, std::min(cells->reference.end, cells->candidate.end), kFewCells);
      add_cells(watched_, first, scene.candidate.contents(first.tensor).at(first.position).end, kManyCells);
    }
  }

  std::optional<Unstable> run() {
    if (wanted_.empty()) return std::nullopt;
    rounding::Risks risks(store_, roots_, turns_, narrow_, scene_.budget);
    if (const auto& own = narrow_.accumulator) {
      const auto other = rounding::narrow_use(scene_.kernels.reference.kernels).accumulator;
      if (!other || precision(own->format) < precision(other->format)) {
        if (auto found = try_accumulator(*own, risks.tensors())) return found;
      }
    }

    const std::uint64_t enough = work_ + kLeastSearchWork + scene_.work_done;
    // Sound kernels pay for the screening too, so it gets only a part of the check's own work.
    std::uint64_t screening = 0;
    for (const Probe& probe : risks.probes(scene_.options.seed)) {
      if (work_ > enough || is_too_large_ || screening > kLeastSearchWork / 2 + scene_.work_done / 8) break;
      screening += risks.cost();
      if (!risks.are_met_by(ProbeValues(tensors_, probe))) continue;
      const MachineRun own = run_side(Side::candidate, ProbeValues(tensors_, probe), watched_);
      if (auto found = non_finite_result(probe, own)) return found;
      if (auto found = hidden_overflow(probe, own)) return found;
    }
    return std::nullopt;
  }

  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  static constexpr std::int64_t kFewCells = 32;
  static constexpr std::int64_t kManyCells = 4096;
  /// In thread-instructions: for all the probes of a search, and for one run. Each grows with the check's own work.
  static constexpr std::uint64_t kLeastSearchWork = 1U << 23U;
  static constexpr std::uint64_t kLeastRunWork = 1U << 26U;

  MachineRun run_side(Side side, const exec::InputValues& inputs, std::span<const Element> cells) {
    MachineRun run =
        (side == Side::reference ? reference_ : candidate_).run(inputs, cells, kLeastRunWork + 2 * scene_.work_done);
    work_ += run.work;
    if (!run.is_complete) obstacle_ = run.obstacle;
    is_too_large_ |= !run.is_complete && run.work > kLeastRunWork;
    return run;
  }
  std::optional<Number> value(Side side, const Probe& probe, Element cell) {
    return run_side(side, ProbeValues(tensors_, probe), std::span(&cell, 1)).values[0];
  }

  /// A result near the end of the output's range may overflow in one order of additions and not in another.
  [[nodiscard]] bool is_fine(std::optional<Number> value, Element cell) const {
    return value && std::fabs(*value) <= highest(tensors_[cell.tensor].type) / 2;
  }

  /// Whether the reference is sound and not just lucky, and the candidate not just unlucky.
  bool fails_alone_on_its_like(Probe probe, Element cell) {
    using enum Probe::Style;
    constexpr int kSiblings = 12;
    const bool is_random =
        probe.style == extremes || probe.style == spikes || probe.style == level || probe.style == alike;
    const auto fails = [&](Side side) {
      std::vector<Element> cells = side == Side::reference ? wanted_ : watched_;
      std::erase_if(cells, [&](Element each) { return each.tensor != cell.tensor; });
      cells.push_back(cell);
      const MachineRun run = run_side(side, ProbeValues(tensors_, probe), cells);
      const auto is_spoilt = [](std::optional<Number> each) { return each && !std::isfinite(*each); };
      return !run.losses.breakdowns.empty() && std::ranges::any_of(run.values, is_spoilt);
    };
    // An input that ruins other cells of the reference is beyond what either side is meant for.
    if (fails(Side::reference)) return false;
    if (!is_random) {
      probe.shake = 1;
      return !fails(Side::reference);
    }
    bool fails_again = false;
    const std::uint64_t enough = work_ + 4 * (kLeastRunWork + scene_.work_done);
    for (int i = 0; i < kSiblings && work_ < enough; ++i) {
      probe.seed += 1U << 16U;
      if (fails(Side::reference)) return false;
      fails_again = fails_again || fails(Side::candidate);
    }
    return fails_again;
  }

  std::optional<Unstable> non_finite_result(const Probe& probe, const MachineRun& own) {
    std::vector<Element> spoilt;
    for (std::size_t i = 0; i < watched_.size() && std::ssize(spoilt) < kFewCells; ++i) {
      if (const auto& held = own.values[i]; held && !std::isfinite(*held)) spoilt.push_back(watched_[i]);
    }
    if (spoilt.empty()) return std::nullopt;
    const MachineRun other = run_side(Side::reference, ProbeValues(tensors_, probe), spoilt);
    std::size_t i = 0;
    while (i < spoilt.size() && !is_fine(other.values[i], spoilt[i])) ++i;
    if (i == spoilt.size() || !fails_alone_on_its_like(probe, spoilt[i])) return std::nullopt;

    auto shown = witness_of(probe, spoilt[i]);
    if (!shown || std::isfinite(shown->candidate) || !std::isfinite(shown->reference)) return std::nullopt;
    Unstable found{Unstable::Kind::not_finite, std::move(shown->witness),
                   "a value that is finite over the reals is not finite on the machine"};
    if (const auto& breakdowns = shown->losses.breakdowns; !breakdowns.empty()) {
      const ptx::Kernel& kernel = *scene_.candidate.plan(breakdowns.front().launch).kernel;
      const ptx::Instruction& instruction = kernel.code[breakdowns.front().instruction];
      found.message = what_broke(instruction, breakdowns.front().is_nan);
      found.where = kernel.locations[instruction.location];
    }
    return found;
  }

  static bool is_off(std::optional<Number> candidate, Number reference) {
    constexpr Number kTenth = 0.1L;
    return candidate && !(std::fabs(*candidate - reference) <= kTenth * std::fabs(reference));
  }

  /// Where values cancel, any rounding is a large part of the result, and the accumulator is not to blame.
  bool is_well_conditioned(Probe probe, Element cell, Number reference) {
    constexpr std::uint64_t kShakes = 3;
    constexpr Number kSteady = 0.025L;
    if (std::fabs(reference) < rounding::least_normal(Type::f16)) return false;
    for (probe.shake = 1; probe.shake <= kShakes; ++probe.shake) {
      const std::optional<Number> shaken = value(Side::reference, probe, cell);
      if (!shaken || !(std::fabs(*shaken - reference) <= kSteady * std::fabs(reference))) return false;
    }
    return true;
  }

  /// A cell in which the candidate is off by over a tenth, through no fault of the input or of the reference.
  std::optional<Witness> large_error(const Probe& probe) {
    constexpr int kMostCellsTried = 4;
    const MachineRun own = run_side(Side::candidate, ProbeValues(tensors_, probe), wanted_);
    const MachineRun other = run_side(Side::reference, ProbeValues(tensors_, probe), wanted_);
    if (narrow_overflow(scene_.reference, other)) return std::nullopt;
    int tried = 0;
    for (std::size_t i = 0; i < wanted_.size() && tried < kMostCellsTried; ++i) {
      const Number right = other.values[i].value_or(0);
      if (!is_fine(other.values[i], wanted_[i]) || !is_off(own.values[i], right)) continue;
      ++tried;
      if (!is_well_conditioned(probe, wanted_[i], right)) continue;
      if (auto shown = witness_of(probe, wanted_[i]); shown && is_off(shown->candidate, shown->reference))
        return std::move(shown->witness);
    }
    return std::nullopt;
  }

  /// A sum of squares that overflows f16 makes a norm's result 0, which is finite.
  std::optional<Unstable> hidden_overflow(const Probe& probe, const MachineRun& own) {
    const auto overflow = narrow_overflow(scene_.candidate, own);
    auto witness = overflow ? large_error(probe) : std::nullopt;
    if (!overflow || !witness) return std::nullopt;
    return Unstable{
        Unstable::Kind::narrow_accumulator, std::move(*witness),
        fmt::format("a value overflows {}, where the reference works in a wider format", type_name(overflow->format)),
        overflow->where};
  }

  /// The inputs have one sign, so that the accumulator grows until it no longer sees its addends.
  std::optional<Unstable> try_accumulator(const rounding::NarrowUse::Accumulator& accumulator,
                                          std::span<const std::size_t> read) {
    using enum Probe::Style;
    std::vector<Probe> probes{{plain}, {positive, std::nullopt, scene_.options.seed}};
    for (const Probe::Style style : {high, level}) {
      for (const std::size_t tensor : read) probes.push_back({style, tensor, scene_.options.seed});
    }
    for (const Probe& probe : probes) {
      if (is_too_large_ || work_ > kLeastRunWork + 4 * scene_.work_done) break;
      if (auto witness = large_error(probe)) {
        return Unstable{Unstable::Kind::narrow_accumulator, std::move(*witness),
                        fmt::format("it accumulates in {}, which is narrower than the reference's accumulator",
                                    type_name(accumulator.format)),
                        accumulator.where};
      }
    }
    return std::nullopt;
  }

  struct Shown {
    Witness witness;
    Number reference = 0;
    Number candidate = 0;
    exec::Losses losses;  ///< of the candidate
  };

  /// Runs both sides for the one cell, and lists the elements that they read which are not their tensor's usual value.
  std::optional<Shown> witness_of(const Probe& probe, Element cell) {
    const ProbeValues values(tensors_, probe);
    Inputs inputs;
    const exec::InputValues recording = [&](Element element) {
      Inputs::Values& listed = inputs.tensors[tensors_[element.tensor].name];
      const Number value = values(element);
      listed.rest = values.usual(element.tensor);
      if (value != listed.rest) listed.elements.emplace(element.position, value);
      return value;
    };
    const std::optional<Number> reference = run_side(Side::reference, recording, std::span(&cell, 1)).values[0];
    MachineRun own = run_side(Side::candidate, recording, std::span(&cell, 1));
    const std::optional<Number> candidate = own.values[0];
    if (!reference || !candidate) return std::nullopt;
    // The default of 0 is outside an exclusive bound.
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const Tensor& declared = scene_.kernels.tensors[i];
      if (declared.symbolic() && (declared.lower || declared.upper))
        inputs.tensors[declared.name].rest = values.usual(i);
    }
    const Tensor& tensor = tensors_[cell.tensor];
    const MachineValues held{machine_text(*reference, tensor.type), machine_text(*candidate, tensor.type)};
    return Shown{
        {tensor.name, index_of(tensor, cell.position), held.reference, held.candidate, std::move(inputs), held},
        *reference,
        *candidate,
        std::move(own.losses)};
  }

  const ReplayScene& scene_;
  std::vector<Tensor> tensors_;  ///< with ordinary bounds
  rounding::NarrowUse narrow_;
  term::Store store_;
  std::vector<term::TermId> roots_;
  std::vector<std::int64_t> turns_;  ///< of the loops that are kept
  std::vector<Element> wanted_;      ///< the sampled cells, and a few that the same CTAs write on both sides
  std::vector<Element> watched_;     ///< the same, and many that the same CTAs of the candidate write
  exec::Machine reference_;
  exec::Machine candidate_;
  std::uint64_t work_ = 0;
  std::string obstacle_;
  bool is_too_large_ = false;
};

}  // namespace

std::optional<Unstable> find_instability(const ReplayScene& scene, const reduce::Pairing& pairing,
                                         std::vector<std::string>& warnings) {
  InstabilitySearch search(scene, pairing);
  std::optional<Unstable> found = search.run();
  if (!found && !search.obstacle().empty()) {
    warnings.push_back("the candidate may overflow or lose its accumulator, and could not be run to see: " +
                       search.obstacle());
  }
  return found;
}

}  // namespace kerneq
