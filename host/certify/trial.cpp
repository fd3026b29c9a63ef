#include "certify/trial.h"

#include <fmt/core.h>

#include "base/elements.h"
#include "base/strides.h"
#include "certify/readings.h"
#include "decide/print/print.h"

namespace kerneq::certify {
namespace {

constexpr Sides<const char*> kSideNames{"reference", "candidate"};

bool are_apart(const Value& a, const Value& b) {
  return are_apart(a.real, b.real) || (a.bits && b.bits && a.bits != b.bits);
}
bool is_infinite(const Value& value) { return value.real.is_point() && !value.real.is_finite(); }

std::string text_of(const Value& value, Type type) {
  if (value.bits) return fmt::format("{:.0f}", decode(type, *value.bits));
  if (value.real.is_nan()) return "nan";
  if (value.real.is_point()) return fmt::format("{}", value.real.low);
  return fmt::format("between {} and {}", value.real.low, value.real.high);
}

/// What a run left in a cell, in the form of `Sample::Cell::terms`.
Value as_value(std::optional<Number> left, const Tensor& tensor, exec::Element element, const Point& point) {
  if (!left && tensor.symbolic()) left = point.contents(element);
  if (!left) left = tensor.values.empty() ? 0 : decode(tensor.type, exec::initial_bits(tensor, element.position));
  if (is_float(tensor.type)) return {Interval::of(static_cast<double>(*left))};
  return {.bits = encode(tensor.type == Type::boolean ? Type::u8 : tensor.type, *left)};
}

}  // namespace

Unknown disagreement(const std::string& what) {
  return {
      fmt::format("the sides were found equal, but the certifier disagrees: {}. This is a fault of kerneq; "
                  "please report it, with the check file and its sources",
                  what)};
}

/// The first cell in which the two runs differ by more than rounding, if there is one.
struct Trial::Finding {
  Runs runs;
  const Sample::Cell* by_sign_of_zero = nullptr;
  Sides<Value> values;
};

Trial::Trial(const Setting& setting, const Sample& sample, const Point& point)
    : setting_(setting), sample_(sample), point_(point), is_plain_(is_plain_as_read()) {}

const Evaluation& Trial::exact() const {
  if (!exact_) exact_.emplace(sample_.cone(), point_);
  return *exact_;
}

/// Without `decisions`, it makes its own, which are the exact ones unless they are in doubt.
Evaluation Trial::as_read(std::span<const Value> decisions) const {
  const auto readings = fair_readings(setting_.claim.proof.readings);
  const Folds folds = fair_folds(setting_.claim.proof.readings, sample_, point_, setting_.grid);
  return {sample_.cone(), point_, Arithmetic{.readings = readings, .decisions = decisions, .folds = folds}};
}

bool Trial::differ(Sides<Value> values) const {
  if (setting_.options.where_defined && values[0].real.is_nan()) return false;
  values[0].real = widened(values[0].real, setting_.claim.proof.difference_bound.value_or(0));
  return are_apart(values[0], values[1]);
}

/// Where the proof has needed readings, the exact values will differ, and one evaluation can then do for two.
bool Trial::is_plain_as_read() const {
  if (setting_.claim.proof.readings.empty()) return false;
  const Evaluation read = as_read({});
  const auto is_decided = [](const Value& value) { return value.bits || value.real.is_point(); };
  const auto is_ordinary = [](const Value& value) {
    return !value.rests_on_zero && (value.bits || value.real.is_finite());
  };
  return std::ranges::all_of(read.decisions(), is_decided) &&
         std::ranges::all_of(sample_.cells(), [&](const Sample::Cell& cell) {
           const Sides<Value> values = cell.values(read);
           return std::ranges::all_of(values, is_ordinary) && !differ(values);
         });
}

std::optional<Verdict> Trial::compare_terms() const {
  if (is_plain_) return std::nullopt;
  std::optional<Evaluation> read;
  for (const Sample::Cell& cell : sample_.cells()) {
    const Sides<Value> values = cell.values(exact());
    if (values[0].rests_on_zero || values[1].rests_on_zero || !differ(values)) continue;
    if (!read) read.emplace(as_read(exact().decisions()));
    if (!differ(cell.values(*read))) continue;
    const Tensor& tensor = sample_.store().tensors()[cell.element.tensor];
    return disagreement(fmt::format("on one input, {} is {} in the reference and {} in the candidate",
                                    element_name(tensor, cell.element.position), text_of(values[0], tensor.type),
                                    text_of(values[1], tensor.type)));
  }
  return std::nullopt;
}

const Sample::Cell* Trial::cell_at_a_pole() const {
  if (setting_.options.reals_only || is_plain_) return nullptr;
  std::optional<Evaluation> flipped;
  for (const Sample::Cell& cell : sample_.cells()) {
    const Sides<Value> values = cell.values(exact());
    if (!values[0].rests_on_zero && !values[1].rests_on_zero) continue;
    if (!flipped) flipped.emplace(sample_.cone(), point_, Arithmetic{.zero = -0.0});
    const Sides<Value> others = cell.values(*flipped);
    if (differ(values) || differ({values[0], others[1]}) || differ({others[0], values[1]})) return &cell;
  }
  return nullptr;
}

Trial::Finding Trial::run(std::span<const Sample::Cell> cells, const Point& point,
                          std::uint64_t most_instructions) const {
  const Claim& claim = setting_.claim;
  std::vector<exec::Element> wanted;
  for (const Sample::Cell& cell : cells) wanted.push_back(cell.element);
  Finding found;
  Sides<exec::MachineRun> runs;
  for (std::size_t side = 0; side < 2; ++side) {
    runs[side] = setting_.machines[side]->run([&](exec::Element element) { return point.contents(element); }, wanted,
                                              most_instructions - std::min(most_instructions, found.runs.instructions));
    found.runs.instructions += runs[side].work;
    // Over the reals alone, an address may be other than on the machine.
    if (!runs[side].fault.empty() && !setting_.options.reals_only)
      found.runs.verdict = disagreement(
          fmt::format("on one input, a run of the {}'s PTX fails: {}", kSideNames[side], runs[side].fault));
    found.runs.is_complete = runs[side].is_complete && runs[side].fault.empty();
    if (!found.runs.is_complete) return found;
  }

  // What the machine may make of the terms, with zeros taken as +0 and as -0.
  std::array<std::optional<Evaluation>, 2> enclosures;
  const auto enclosure = [&](const Sample::Cell& cell, std::size_t side, bool is_negative) {
    std::optional<Evaluation>& all = enclosures[is_negative ? 1 : 0];
    if (!all)
      all.emplace(sample_.cone(), point, Arithmetic{setting_.grid, is_negative ? -0.0 : 0.0, claim.proof.readings});
    return cell.values(*all)[side];
  };
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Sample::Cell& cell = cells[i];
    const Tensor& tensor = sample_.store().tensors()[cell.element.tensor];
    found.values = {as_value(runs[0].values[i], tensor, cell.element, point),
                    as_value(runs[1].values[i], tensor, cell.element, point)};
    // Runs that agree bear the claim out, whatever the terms say: those lose `x - half(x)` on both sides alike.
    if (!differ(found.values)) continue;

    Sides<Value> expected;
    bool rests_on_zero = false;
    for (std::size_t side = 0; side < 2; ++side) {
      expected[side] = enclosure(cell, side, false);
      const bool is_pole = is_infinite(expected[side]) && is_infinite(found.values[side]);
      rests_on_zero |= is_pole || expected[side].rests_on_zero;
      if (are_apart(expected[side], found.values[side]))
        expected[side] = is_pole ? found.values[side] : enclosure(cell, side, true);
    }
    const auto is_stray = [&](std::size_t side) { return are_apart(expected[side], found.values[side]); };
    if (rests_on_zero) {
      if (setting_.options.reals_only || is_stray(0) || is_stray(1) || !differ(expected)) continue;
      found.by_sign_of_zero = &cell;
      return found;
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const Interval value = found.values[side].real;
      const double width = expected[side].real.is_finite() ? expected[side].real.high - expected[side].real.low : 0;
      const bool is_rounding = std::fabs(value.low - found.values[1 - side].real.low) <= 2 * width;
      // The overflow may be in what the term has lost, such as `0 * exp(x)`.
      const bool has_overflowed = !std::ranges::all_of(runs[side].losses.breakdowns, &exec::Breakdown::is_nan);
      if (!is_stray(side) || is_rounding || has_overflowed) continue;
      found.runs.verdict =
          disagreement(fmt::format("on one input, a run of the {}'s PTX leaves {} in {}, where its term is {}",
                                   kSideNames[side], text_of(found.values[side], tensor.type),
                                   element_name(tensor, cell.element.position), text_of(expected[side], tensor.type)));
      return found;
    }
  }
  return found;
}

Trial::Runs Trial::compare_at_other_zeros(std::span<const Sample::Cell> cells, std::uint64_t most_instructions) const {
  const Point other = point_.with_other_zeros();
  return Trial(setting_, sample_, other).compare_with_machine(cells, most_instructions);
}

Trial::Runs Trial::compare_with_machine(std::span<const Sample::Cell> cells, std::uint64_t most_instructions) const {
  Finding found = run(cells, point_, most_instructions);
  if (found.by_sign_of_zero != nullptr) found.runs.verdict = witness_of(found, most_instructions);
  return found.runs;
}

Verdict Trial::witness_of(const Finding& found, std::uint64_t most_instructions) const {
  const Sample::Cell& cell = *found.by_sign_of_zero;
  const Tensor& tensor = sample_.store().tensors()[cell.element.tensor];
  const std::string name = element_name(tensor, cell.element.position);
  const Sides<const exec::Program*> programs{&setting_.claim.reference, &setting_.claim.candidate};

  // A witness lists its elements, so it keeps only those of this cell, and is run again.
  Sample alone(programs, 0);
  alone.add(cell.element);
  alone.close();
  const Point listed = point_.only_at(alone.reads(point_));
  const Finding again = run({&cell, 1}, listed, most_instructions);
  const Sides<Value>& values = again.by_sign_of_zero != nullptr ? again.values : found.values;
  const MachineValues machine{text_of(values[0], tensor.type), text_of(values[1], tensor.type)};
  if (again.by_sign_of_zero == nullptr) {
    return Unknown{
        fmt::format("the sign of a zero makes {} {} in the reference and {} in the candidate, on an input "
                    "that could not be written down",
                    name, machine.reference, machine.candidate)};
  }
  const auto origin = [&](std::size_t side) {
    CellOrigin made{print::expression(sample_.store(), cell.terms[side])};
    if (const exec::Span span = programs[side]->contents(cell.element.tensor).at(cell.element.position);
        span.source != nullptr)
      made.written_at = programs[side]->location(span.cell(span.begin).launch, span.cell(span.begin).site);
    return made;
  };
  return Inequivalent{.witness = {tensor.name, index_of(tensor, cell.element.position), machine.reference,
                                  machine.candidate, listed.as_inputs(), machine},
                      .reference = origin(0),
                      .candidate = origin(1),
                      .cells = {{tensor.name, 1, static_cast<std::uint64_t>(tensor.elements()), name}},
                      .count_is_exact = false};
}

}  // namespace kerneq::certify
