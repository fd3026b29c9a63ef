#include "exec/grid/guards.h"

#include <algorithm>
#include <bit>

#include "base/types.h"
#include "term/word_values.h"

namespace kerneq::exec {
namespace {

std::uint64_t wrapping(std::int64_t value) { return static_cast<std::uint64_t>(value); }

/// Computes one row for every CTA. A CTA that fails an earlier guard may get any value, but must not trap.
struct RowEvaluator {
  std::span<const Dim3> ctas;
  const std::int64_t* rows;
  const Form& form;
  std::int64_t* out;
  std::optional<Guards::Counter> counter;

  [[nodiscard]] const std::int64_t* row(Drift drift) const {
    return rows + static_cast<std::size_t>(drift) * ctas.size();
  }

  void operator()(std::monostate /*linear*/) const {
    std::fill_n(out, ctas.size(), 0);
    for (const auto& [atom, coefficient] : form) {
      const std::int64_t* in = row(atom);
      for (std::size_t i = 0; i < ctas.size(); ++i) {
        out[i] = static_cast<std::int64_t>(wrapping(out[i]) + coefficient * wrapping(in[i]));
      }
    }
  }

  void operator()(const atom::Axis& axis) const {
    for (std::size_t i = 0; i < ctas.size(); ++i) out[i] = ctas[i][axis.axis] - axis.here;
  }

  void count(std::optional<std::uint32_t> turn) const {
    const bool is_counted = counter && counter->turn == turn;
    for (std::size_t i = 0; i < ctas.size(); ++i)
      out[i] = is_counted ? counter->first + static_cast<std::int64_t>(i) : 0;
  }
  void operator()(const atom::Ticket& /*ticket*/) const { count(std::nullopt); }
  void operator()(const atom::Turn& turn) const { count(turn.number); }
  void operator()(const atom::Quotient& quotient) const {
    const std::int64_t* in = row(quotient.drift);
    const bool is_shift = std::has_single_bit(wrapping(quotient.divisor));
    const int shift = std::countr_zero(wrapping(quotient.divisor));
    for (std::size_t i = 0; i < ctas.size(); ++i) {
      const auto dividend = static_cast<std::int64_t>(wrapping(in[i]) + wrapping(quotient.remainder));
      out[i] = is_shift ? dividend >> shift : dividend / quotient.divisor - (dividend % quotient.divisor < 0 ? 1 : 0);
    }
  }

  void operator()(const atom::Operation& operation) const {
    const auto& [op, width, values, drifts] = operation;
    const std::uint64_t here = term::word_result(op, width, values[0], values[1]);
    for (std::size_t i = 0; i < ctas.size(); ++i) {
      const std::uint64_t x = (values[0] + wrapping(row(drifts[0])[i])) & low_mask(width);
      const std::uint64_t y = (values[1] + wrapping(row(drifts[1])[i])) & low_mask(width);
      out[i] = sign_extend(term::word_result(op, width, x, y) - here, width);
    }
  }

  void operator()(const atom::Lookup& lookup) const {
    const Tensor& tensor = *lookup.tensor;
    const std::uint64_t here = encode(tensor.type, tensor.values[lookup.element]);
    for (std::size_t i = 0; i < ctas.size(); ++i) {
      const std::uint64_t element = wrapping(lookup.element) + wrapping(row(lookup.drift)[i] / byte_size(tensor.type));
      const Number value = element < tensor.values.size() ? tensor.values[element] : 0;
      out[i] = sign_extend(encode(tensor.type, value) - here, bit_size(tensor.type));
    }
  }
};

/// Whether a linear row passes its guard wherever its atoms are within their spans.
bool surely_passes(const Drifts::Entry& row, std::span<const Drifts::Interval> spans) {
  constexpr __int128_t kRoom = __int128_t{1} << 100U;
  __int128_t low = 0;
  __int128_t high = 0;
  for (const auto& [atom, coefficient] : row.form) {
    const Drifts::Interval span = spans[static_cast<std::size_t>(atom)];
    const __int128_t factor = static_cast<std::int64_t>(coefficient);
    low += std::min(factor * span.low, factor * span.high);
    high += std::max(factor * span.low, factor * span.high);
    if (low < -kRoom || low > kRoom || high < -kRoom || high > kRoom) return false;
  }
  return low >= row.guard.low && high <= row.guard.high;
}

}  // namespace

Guards::Guards(const Drifts& drifts, std::span<const Drift> wanted) {
  std::vector<Drifts::Entry> entries(drifts.entries().begin(), drifts.entries().end());
  std::vector<bool> needed(entries.size());
  const auto need = [&](Drift drift) { needed[static_cast<std::size_t>(drift)] = true; };
  need(Drift::none);
  std::ranges::for_each(wanted, need);
  for (std::size_t i = entries.size(); i-- > 0;) {
    if (entries[i].guard != Drifts::Interval{}) needed[i] = true;
    if (needed[i]) for_each_input(entries[i], need);
  }

  std::vector<std::size_t> row_of(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!needed[i]) continue;
    row_of[i] = rows_.size();
    for_each_input(entries[i], [&](Drift& drift) { drift = Drift(row_of[static_cast<std::size_t>(drift)]); });
    rows_.push_back(std::move(entries[i]));
  }
  for (const Drift drift : wanted) wanted_rows_.push_back(row_of[static_cast<std::size_t>(drift)]);
  is_read_.resize(rows_.size());
  for (const std::size_t row : wanted_rows_) is_read_[row] = true;
  for (const Drifts::Entry& row : rows_)
    for_each_input(row, [&](Drift drift) { is_read_[static_cast<std::size_t>(drift)] = true; });
}

bool Guards::ignore_tickets(const Dim3& own, std::uint64_t count) const {
  constexpr unsigned kOfCta = 1;
  constexpr unsigned kOfTicket = 2;
  std::vector<unsigned> inputs;
  for (Drifts::Entry row : rows_) {
    unsigned used = std::holds_alternative<atom::Axis>(row.atom)     ? kOfCta
                    : std::holds_alternative<atom::Ticket>(row.atom) ? kOfTicket
                                                                     : 0;
    for_each_input(row, [&](Drift drift) { used |= inputs[static_cast<std::size_t>(drift)]; });
    if (used == (kOfCta | kOfTicket)) return false;
    inputs.push_back(used);
  }
  if (std::ranges::any_of(wanted_rows_, [&](std::size_t row) { return inputs[row] == kOfTicket; })) return false;
  constexpr std::uint64_t kAtOnce = 1024;
  Outcome outcome;
  for (std::uint64_t first = 0; first < count; first += kAtOnce) {
    test(std::vector(std::min(kAtOnce, count - first), own), outcome, Counter{static_cast<std::int64_t>(first)});
    if (std::ranges::count(outcome.passes_, 0) > 0) return false;
  }
  return true;
}

void Guards::test(std::span<const Dim3> ctas, Outcome& outcome, std::optional<Counter> counter) const {
  outcome.passes_.assign(ctas.size(), 1);
  if (outcome.values_.size() < rows_.size() * ctas.size()) outcome.values_.resize(rows_.size() * ctas.size());
  outcome.spans_.resize(rows_.size());
  std::uint8_t* passes = outcome.passes_.data();
  for (std::size_t number = 0; number < rows_.size() && !ctas.empty(); ++number) {
    const Drifts::Entry& row = rows_[number];
    const bool is_linear = std::holds_alternative<std::monostate>(row.atom);
    if (is_linear && !is_read_[number] && surely_passes(row, outcome.spans_)) continue;
    std::int64_t* out = outcome.values_.data() + number * ctas.size();
    std::visit(RowEvaluator{ctas, outcome.values_.data(), row.form, out, counter}, row.atom);
    if (!is_linear) {
      const auto [low, high] = std::ranges::minmax(std::span(out, ctas.size()));
      outcome.spans_[number] = {low, high};
    }
    if (const Drifts::Interval guard = row.guard; guard != Drifts::Interval{}) {
      std::uint8_t any = 0;
      for (std::size_t i = 0; i < ctas.size(); ++i) {
        passes[i] &= static_cast<std::uint8_t>(out[i] >= guard.low && out[i] <= guard.high);
        any |= passes[i];
      }
      if (any == 0) return;
    }
  }
}

}  // namespace kerneq::exec
