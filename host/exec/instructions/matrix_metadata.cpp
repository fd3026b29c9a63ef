#include "exec/instructions/matrix_metadata.h"

#include <array>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// Of a whole row. Half as many are stored.
unsigned elements_in_chunk(unsigned element_bits) { return element_bits == 32 ? 2 : element_bits == 4 ? 8 : 4; }

std::uint64_t scale_selector(Cta& cta, const Warp& warp, Slot slot) {
  const std::uint64_t first = cta.number_in(warp.strands[0], slot, "the selector of a scale");
  for (const Strand strand : warp.strands) {
    if (cta.number_in(strand, slot, "the selector of a scale") != first)
      cta.give_up(strand, "a selector of scales that differs within a warp");
  }
  return first;
}

}  // namespace

std::optional<Sparsity> Sparsity::take(Decoder& d, std::size_t position, OperandType type, unsigned depth) {
  const auto variant = d.take_any({Modifier::sp, Modifier::sp_ordered});
  if (!variant) return std::nullopt;
  // A lane has eight nibbles, and a quad two rows.
  const unsigned lanes = depth / elements_in_chunk(type.width) / 4;
  const bool has_shape = type.width >= 16 ? lanes == 1 || lanes == 2 : lanes == 2 || lanes == 4;
  if (!has_shape || type.width < 4 || type.width > 32) throw NotModelled{};
  if (d.immediate(position + 1) >= 4 / lanes)
    throw NotModelled{"a sparsity selector that is out of range for its shape"};
  Sparsity sparsity;
  sparsity.metadata_ = d.source(position, kWord);
  sparsity.first_lane_ = static_cast<unsigned>(d.immediate(position + 1)) * lanes;
  sparsity.element_bits_ = type.width;
  sparsity.is_ordered_ = variant == Modifier::sp_ordered || (type.is_float() && type.width <= 8);
  return sparsity;
}

Value Sparsity::nibble(Cta& cta, std::span<const Strand> lanes, unsigned row, unsigned chunk) const {
  // With wide elements a lane has four chunks of each of its quad's rows, and otherwise eight of one.
  const auto [lane, place] = element_bits_ >= 16 ? std::pair(chunk / 4, row / 8 * 4 + chunk % 4)
                                                 : std::pair(chunk / 8 * 2 + row / 8, chunk % 8);
  return cta.values.extract(cta.registers[metadata_][lanes[row % 8 * 4 + first_lane_ + lane]], 32, 4 * place, 4);
}

term::TermId Sparsity::is_invalid(Values& values, const Value& nibble) const {
  const auto holds = [&](Op op, const Value& x, const Value& y, unsigned width) {
    return values.truth(values.word_operation(op, x, y, width));
  };
  term::Store& store = values.store();
  if (element_bits_ == 32) {
    const term::TermId is_first = holds(Op::word_equal, nibble, {0b0100}, 4);
    return store.negation(store.either(is_first, holds(Op::word_equal, nibble, {0b1110}, 4)));
  }
  const Value first = values.extract(nibble, 4, 0, 2);
  const Value second = values.extract(nibble, 4, 2, 2);
  return is_ordered_ ? store.negation(holds(Op::less_unsigned, first, second, 2))
                     : holds(Op::word_equal, first, second, 2);
}

std::vector<Value> Sparsity::partners(Cta& cta, std::span<const Strand> lanes, unsigned row, std::span<Value> stored,
                                      unsigned stored_width, std::span<const Value> b, unsigned b_width) const {
  Values& values = cta.values;
  const unsigned in_chunk = elements_in_chunk(element_bits_);
  const std::size_t lines = b.size() / (2 * stored.size());
  std::vector<Value> picked(b.size() / 2);
  for (unsigned i = 0; i < stored.size(); ++i) {
    const unsigned chunk = 2 * i / in_chunk;
    const Value indices = nibble(cta, lanes, row, chunk);
    if (const term::TermId invalid = is_invalid(values, indices); invalid != term::kFalse) {
      stored[i] = cta.marked(invalid,
                             cta.fault(FaultCategory::unmodelled, lanes[row % 8 * 4 + first_lane_], AccessKind::execute,
                                       "sparsity metadata that PTX leaves undefined"),
                             stored[i], stored_width);
    }
    const unsigned first_bit = 4 * i / in_chunk % 2 * 2;
    const term::TermId is_odd = values.truth(values.extract(indices, 4, first_bit, 1));
    const term::TermId is_high = values.truth(values.extract(indices, 4, first_bit + 1, 1));
    for (std::size_t line = 0; line < lines; ++line) {
      const auto at = [&](unsigned place) {
        return b[2 * line * stored.size() + std::size_t{chunk} * in_chunk + place * in_chunk / 4 +
                 (in_chunk == 8 ? i % 2 : 0)];
      };
      const Value low = values.select(is_odd, at(1), at(0), b_width);
      picked[line * stored.size() + i] =
          values.select(is_high, values.select(is_odd, at(3), at(2), b_width), low, b_width);
    }
  }
  return picked;
}

BlockScales::BlockScales(Decoder& d, std::size_t position, bool of_a, unsigned per_line, Type format)
    : bytes(d.source(position, kWord)),
      first_byte(d.source(d.elements(position + 1, 2)[0], bit_type(16))),
      thread(d.source(d.elements(position + 1, 2)[1], bit_type(16))),
      of_a(of_a),
      per_line(per_line),
      format(format) {}

std::vector<Value> BlockScales::gather(Cta& cta, const Warp& warp) const {
  // A quad has two rows of A, each in a lane of its own, and one column of B.
  const unsigned in_quad = of_a ? 2 : 1;
  const std::uint64_t first = scale_selector(cta, warp, first_byte);
  const std::uint64_t first_lane = scale_selector(cta, warp, thread) * in_quad;
  if (first % per_line != 0 || first >= 4 || first_lane >= 4)
    cta.give_up(warp.strands[0], "a selector of scales that PTX leaves undefined");
  std::vector<Value> scales;
  for (unsigned line = 0; line < 8 * in_quad; ++line) {
    const Value word = cta.registers[bytes][warp.strands[line % 8 * 4 + line / 8 + first_lane]];
    for (unsigned i = 0; i < per_line; ++i) scales.push_back(cta.values.extract(word, 32, 8 * (first + i), 8));
  }
  return scales;
}

}  // namespace kerneq::exec
