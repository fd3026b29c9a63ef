#include "term/cases.h"

#include <set>

#include "term/ops.h"
#include "term/rebuild.h"

namespace kerneq::term {
namespace {

/// The condition that a word has a value, put to whatever the word was scaled and shifted from. Programs that compute
/// one address in different ways then test the same index.
TermId has_value(Store& store, TermId word, std::uint64_t value, const Premises& premises) {
  for (;;) {
    const unsigned width = store.width(word);
    value &= low_mask(width);
    const Op op = store.op(word);
    const Operands in = store.operands(word);
    if (op == Op::concat && store.word_value(in[0]) == 0U && value <= low_mask(store.width(in[1]))) {
      word = in[1];
      continue;
    }
    const bool has_constant = in.size() == 2 && store.word_value(in[1]);
    const std::uint64_t constant = has_constant ? store.payload(in[1]) : 0;
    if (op == Op::word_add && has_constant) {
      value -= constant;
    } else if (op == Op::concat && has_constant && constant == (value & low_mask(store.width(in[1])))) {
      value >>= store.width(in[1]);
    } else if (op == Op::word_multiply && has_constant) {
      const WordRange range = range_of_word(store, in[0], true, premises);
      const std::int64_t factor = sign_extend(constant, width);
      const __int128_t limit = __int128_t{1} << (width - 1);
      if (factor <= 0 || range.low * factor < -limit || range.high * factor >= limit) break;
      if (sign_extend(value, width) % factor != 0) return kFalse;
      value = static_cast<std::uint64_t>(sign_extend(value, width) / factor);
    } else if (op == Op::sign_extend && sign_extend(value, store.width(in[0])) == sign_extend(value, width)) {
      // The low bits say it all.
    } else if (op == Op::extract && store.first_bit(word) == 0) {
      const WordRange range = range_of_word(store, in[0], true, premises);
      if (range.high - range.low > low_mask(width)) break;
      value = static_cast<std::uint64_t>(range.low + ((value - range.low) & low_mask(width)));
    } else {
      break;
    }
    word = in[0];
  }
  return store.make(Op::word_equal, word, store.word(store.width(word), value));
}

/// The leaves of a tree of selects, if they are all constants.
std::optional<std::vector<Case>> leaves_of(Store& store, TermId word, std::size_t most) {
  std::vector<Case> cases;
  std::vector<std::pair<TermId, TermId>> pending{{kTrue, word}};
  while (!pending.empty()) {
    const auto [condition, term] = pending.back();
    pending.pop_back();
    if (const auto value = store.word_value(term)) {
      cases.push_back({condition, *value});
    } else if (store.op(term) == Op::select && cases.size() + pending.size() < most) {
      const Operands parts = store.operands(term);
      pending.emplace_back(store.both(condition, store.negation(parts[0])), parts[2]);
      pending.emplace_back(store.both(condition, parts[0]), parts[1]);
    } else {
      return std::nullopt;
    }
  }
  return cases;
}

/// Gives `image` each comparison of words that is near the top of a condition.
TermId with_comparisons(Store& store, TermId condition, absl::FunctionRef<TermId(TermId)> image) {
  int nodes = 32;
  return rebuilt(
      store, condition, [&](TermId node) { return node.sort() == Sort::truth && nodes-- > 0; },
      [&](TermId node) { return family_of(store.op(node)) == Family::word_comparison ? image(node) : node; });
}

}  // namespace

absl::InlinedVector<Portion, 2> portions_of(Store& store, TermId condition, const Linear& index, std::int64_t low,
                                            std::int64_t high) {
  if (condition == kTrue || index.parts.size() != 1 || index.parts[0].factor != 1) return {{low, high, condition}};
  std::set<std::int64_t> starts{low, high + 1};
  static_cast<void>(with_comparisons(store, condition, [&](TermId comparison) {
    for (const TermId side : store.operands(comparison)) {
      const std::int64_t value = sign_extend(store.word_value(side).value_or(low), store.width(side));
      if (value >= low && value <= high && store.word_value(side)) starts.insert({value, value + 1});
    }
    return comparison;
  }));

  absl::InlinedVector<Portion, 2> portions;
  for (auto start = starts.begin(); *start <= high; ++start) {
    const std::int64_t last = *std::next(start) - 1;
    const Premises within{{index.parts[0].word, index.parts[0].is_signed, *start, last}};
    const TermId here = with_comparisons(store, condition, [&](TermId comparison) {
      const Op op = store.op(comparison);
      const WordRange a = range_of_word(store, store.left(comparison), op != Op::less_unsigned, within);
      const WordRange b = range_of_word(store, store.right(comparison), op != Op::less_unsigned, within);
      if (op != Op::word_equal) return a.high < b.low ? kTrue : a.low >= b.high ? kFalse : comparison;
      return a.high < b.low || a.low > b.high ? kFalse : a.high == b.low && a.low == b.high ? kTrue : comparison;
    });
    if (!portions.empty() && portions.back().condition == here && portions.back().high + 1 == *start) {
      portions.back().high = last;
    } else if (here != kFalse) {
      portions.push_back({*start, last, here});
    }
  }
  return portions;
}

std::vector<std::uint64_t> few_values(const Store& store, TermId variable) {
  constexpr int kMostValues = 1025;
  const Tensor& tensor = store.tensor(variable);
  const WordRange range = range_of_word(store, variable, is_signed_integer(tensor.type));
  std::vector<std::uint64_t> values;
  if (!tensor.upper || range.high - range.low >= kMostValues) return values;
  for (__int128_t value = range.low; value <= range.high; ++value)
    values.push_back(static_cast<std::uint64_t>(value) & low_mask(store.width(variable)));
  return values;
}

std::optional<Cases> cases_of(Store& store, TermId word, std::uint64_t first, std::uint64_t last, std::size_t most,
                              const Premises& premises) {
  Cases cases;
  if (const auto leaves = leaves_of(store, word, most)) {
    for (const Case& leaf : *leaves) {
      if (leaf.value >= first && leaf.value <= last) {
        cases.inside.push_back(leaf);
      } else {
        cases = {std::move(cases.inside), store.either(cases.outside, leaf.condition), leaf.value};
      }
    }
    return cases;
  }

  const WordRange range = range_of_word(store, word, false, premises);
  const __int128_t step = std::max<__int128_t>(range.step, 1);
  const __int128_t start = range.low >= first ? range.low : range.low + (first - range.low + step - 1) / step * step;
  const __int128_t end = std::min<__int128_t>(range.high, last);
  if (end >= start && (end - start) / step >= most) return std::nullopt;
  TermId inside = kFalse;
  for (__int128_t value = start; value <= end; value += step) {
    const auto bits = static_cast<std::uint64_t>(value);
    cases.inside.push_back({has_value(store, word, bits, premises), bits});
    inside = store.either(inside, cases.inside.back().condition);
  }
  if (range.low < first || range.high > last) {
    cases.outside = store.negation(inside);
    cases.value_outside = static_cast<std::uint64_t>(range.low < first ? std::min(start - step, range.high)
                                                                       : start + step * cases.inside.size());
  }
  return cases;
}

}  // namespace kerneq::term
