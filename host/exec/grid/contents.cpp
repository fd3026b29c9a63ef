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
    : rest_(std::ranges::upper_bound(contents.bands_, start, {}, &Band::end), contents.bands_.end()) {}

void Contents::overwrite(std::vector<Band> bands) {
  const auto fresh = static_cast<std::ptrdiff_t>(bands.size());
  std::ptrdiff_t next = 0;
  for (Band old : bands_) {
    while (old.begin < old.end) {
      while (next < fresh && bands[next].end <= old.begin) ++next;
      Band kept = old;
      if (next < fresh) kept.end = std::min(old.end, bands[next].begin);
      old.begin = next < fresh ? bands[next].end : old.end;
      if (kept.begin < kept.end) bands.push_back(kept);
    }
  }
  std::ranges::inplace_merge(bands, bands.begin() + fresh, {}, &Band::begin);
  bands_ = std::move(bands);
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
  std::ranges::fill(anchors_, std::nullopt);
  if (fixed_) anchors_[*fixed_] = 0;
}

void Alignment::add_initial(const Tensor& tensor, std::size_t index, std::int64_t element) {
  note(&tensor);
  if (tensor.symbolic()) add(index, element);
  // Flags are another tensor, which would have to move with this one.
  if (tensor.values.size() > 1 || has_flags(tensor)) note(element);
}

}  // namespace kerneq::exec
