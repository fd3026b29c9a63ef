#include "reduce/regions.h"

#include "exec/grid/positions.h"
#include "term/bounds.h"
#include "term/cone.h"
#include "term/ops.h"

namespace kerneq::reduce {
namespace {

using term::Op;
using term::TermId;
using Position = term::Cone::Position;

term::WordRange range_of_input(const term::Store& store, TermId input) {
  return term::range_of_word(store, input, is_signed_integer(store.tensor(input).type));
}

bool has_range(const term::Store& store, TermId word, bool is_signed, const term::WordRange& wanted) {
  const term::WordRange range = term::range_of_word(store, word, is_signed);
  return range.low == wanted.low && range.high == wanted.high;
}

/// The input that a word is, in another width that holds all its values.
std::optional<TermId> input_under(const term::Store& store, TermId word) {
  if (word.sort() != term::Sort::word) return std::nullopt;
  if (store.is_input(word)) return word;
  const Op op = store.op(word);
  const bool widens = op == Op::concat && store.word_value(store.left(word)) == 0U;
  if (!widens && op != Op::sign_extend && (op != Op::extract || store.first_bit(word) != 0)) return std::nullopt;
  const auto input = input_under(store, widens ? store.right(word) : store.left(word));
  if (!input) return std::nullopt;
  const term::WordRange range = range_of_input(store, *input);
  return has_range(store, word, true, range) || has_range(store, word, false, range) ? input : std::nullopt;
}

}  // namespace

void Regions::cut_around(__int128_t value) {
  constexpr __int128_t kBeyond = 4 * kMaxElements;
  if (value > -kBeyond && value < kBeyond)
    starts_.insert({static_cast<std::int64_t>(value), static_cast<std::int64_t>(value + 1)});
}

void Regions::add(const Batch& batch, std::span<const std::int64_t> anchors, const Budget& budget) {
  const term::Store& store = *batch.store;
  const auto is_position = [&, positions = exec::positions_in(store.tensors())](TermId term) {
    return term.is_variable() && store.tensor_index(term) == positions;
  };
  // One term is equal to itself at every position.
  std::vector<TermId> roots;
  for (const auto& [reference, candidate] : batch.pairs) {
    if (reference != candidate) roots.insert(roots.end(), {reference, candidate});
  }
  const term::Cone cone(store, roots);

  std::vector<Hull> hulls(cone.size());
  std::vector<bool> is_index(store.tensors().size());
  std::set<std::int64_t> lasts;
  for (Position at = 0; at < cone.size(); ++at) {
    budget.poll();
    const std::span<const Position> in = cone.operands(at);
    if (is_position(cone.term(at))) hulls[at].include(cone.term(at).offset());
    for (const Position& operand : in) {
      hulls[at] = {std::min(hulls[at].low, hulls[operand].low), std::max(hulls[at].high, hulls[operand].high)};
      if (!is_position(cone.term(operand))) continue;
      if (store.op(cone.term(at)) != Op::word_equal) {
        are_exact_ = false;
        continue;
      }
      const TermId index = cone.term(in[&operand == in.data() ? 1 : 0]);
      const term::WordRange range = term::range_of_word(store, index, true);
      const auto input = is_position(index) ? std::nullopt : input_under(store, index);
      are_exact_ &= input && has_range(store, index, true, range_of_input(store, *input));
      if (input) is_index[store.tensor_index(*input)] = true;
      cut_around(range.low - 1);
      cut_around(range.high + 1);
      if (range.high <= kMaxElements) lasts.insert(static_cast<std::int64_t>(range.high));
    }
  }

  const auto is_an_index = [&](TermId term) {
    const auto input = input_under(store, term);
    return input && is_index[store.tensor_index(*input)];
  };
  for (Position at = 0; at < cone.size(); ++at) {
    budget.poll();
    const TermId user = cone.term(at);
    const std::span<const Position> in = cone.operands(at).subspan(store.op(user) == Op::element ? 1 : 0);
    if (std::ranges::none_of(in, [&](Position operand) { return is_an_index(cone.term(operand)); })) continue;
    if (store.op(user) != Op::element && is_an_index(user)) continue;
    const bool compares = term::family_of(store.op(user)) == term::Family::word_comparison;
    const TermId other = cone.term(is_an_index(cone.term(in.front())) ? in.back() : in.front());
    if (const auto constant = store.word_value(other); compares && constant) {
      const unsigned width = store.width(other);
      for (const __int128_t value : {__int128_t{*constant}, __int128_t{sign_extend(*constant, width)}})
        cut_around(value);
      // Where a comparison of the other signedness wraps.
      starts_.insert({0, std::int64_t{1} << std::min(width - 1, 62U)});
    } else if (!compares || !is_position(other)) {
      are_exact_ = false;
    }
  }
  are_exact_ &= std::ranges::none_of(roots, [&](TermId root) { return is_position(root) || is_an_index(root); });
  if (!are_exact_) starts_.merge(lasts);

  for (std::size_t i = 0; i < batch.pairs.size(); ++i) {
    for (const TermId root : {batch.pairs[i].reference, batch.pairs[i].candidate}) {
      if (!cone.contains(root) || hulls[cone.position(root)].empty()) continue;
      spread_.include(hulls[cone.position(root)].low - anchors[i]);
      spread_.include(hulls[cone.position(root)].high - anchors[i]);
    }
  }
}

std::int64_t Regions::key(Hull anchors) const {
  const std::int64_t own = 2 * anchors.low + 1;
  if (are_separate_) return own;
  if (spread_.empty()) return 0;
  const auto next = starts_.upper_bound(anchors.low + spread_.low);
  if (next == starts_.end()) return std::numeric_limits<std::int64_t>::min();
  return *next <= anchors.high + spread_.high ? own : 2 * std::min(*next, 8 * kMaxElements);
}

}  // namespace kerneq::reduce
