#include "exec/grid/contents.h"

#include "base/masks.h"
#include "base/strides.h"

namespace kerneq::exec {

Band Band::of(const Span& span) {
  const auto into_piece = static_cast<std::int64_t>(span.first_cell - span.piece->first_cell);
  return {span.begin,           span.end,
          span.source,          span.piece,
          span.instance.series, span.begin - into_piece - span.instance.index * span.piece->length};
}

Contents::Cursor::Cursor(const Contents& contents, std::int64_t start)
    : next_(contents.bands_.upper_bound(start)), end_(contents.bands_.end()) {}

void Contents::overwrite(const std::vector<Band>& bands) {
  for (const Band& fresh : bands) {
    const bool is_last = bands_.empty() || bands_.rbegin()->first <= fresh.begin;
    auto next = is_last ? bands_.end() : bands_.upper_bound(fresh.begin);
    if (next != bands_.end() && next->second.begin < fresh.begin) {
      Band before = next->second;
      before.end = next->second.begin = fresh.begin;
      next = std::next(bands_.emplace_hint(next, before.end, before));
    }
    while (next != bands_.end() && next->first <= fresh.end) next = bands_.erase(next);
    if (next != bands_.end()) next->second.begin = std::max(next->second.begin, fresh.end);
    bands_.emplace_hint(next, fresh.end, fresh);
  }
}

std::uint64_t initial_bits(const Tensor& tensor, std::int64_t element) {
  return encode(tensor.type, tensor.values[tensor.values.size() == 1 ? 0 : flat_at(tensor, element)]);
}

Cell initial_cell(term::Store& store, const Tensor& tensor, std::size_t index, std::int64_t element,
                  absl::FunctionRef<term::TermId(std::size_t)> input) {
  if (tensor.symbolic()) {
    const term::TermId variable = input(index);
    if (!has_flags(tensor)) return {variable};
    const term::TermId flag = input(flags_of(store.tensors(), tensor));
    term::TermId value = variable;
    std::uint64_t code = 0;
    for (const Number special : flagged_values(tensor)) {
      const term::TermId is_flagged = store.make(term::Op::word_equal, flag, store.word(8, ++code));
      value = store.select(is_flagged, store.literal(tensor.type, static_cast<double>(special)), value);
    }
    return {value};
  }
  const bool uninitialized = tensor.values.empty();
  const term::TermId word = store.word(bit_size(tensor.type), uninitialized ? 0 : initial_bits(tensor, element));
  term::TermId value = is_float(tensor.type) ? store.from_bits(word, tensor.type) : word;
  if (value == term::kZero && store.payload(word) != 0) value = store.rounded(value, word);  // keeps the sign of -0
  return {value, term::truth(!uninitialized)};
}

void Alignment::clear() {
  key_.clear();
  for (const std::size_t tensor : anchored_) anchors_[tensor].reset();
  anchored_.clear();
  if (fixed_) anchors_[*fixed_] = 0;
}

void Alignment::add_initial(const Tensor& tensor, std::size_t index, std::int64_t element) {
  note(&tensor);
  if (tensor.symbolic()) add(index, element);
  // Flags are another tensor, which would have to move with this one.
  if (tensor.values.size() > 1 || has_flags(tensor)) note(element);
}

}  // namespace kerneq::exec
