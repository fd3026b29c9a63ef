#include "exec/instructions/scaled.h"

#include <bit>

#include "exec/machine/memory.h"
#include "term/shallow.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

TermId has_sign_bit(Values& values, const Value& byte) {
  if (!byte.is_float() || byte.tag.kind == Kind::rounded)
    return values.truth(values.word_operation(Op::less_unsigned, {127}, byte, 8));
  const TermId real = values.store().split(values.real(byte, Type::e4m3)).finite;
  return term::is_plainly_non_negative(values.store(), real) ? term::kFalse
                                                             : values.store().make(Op::less, real, term::kZero);
}

TermId scale_of(Cta& cta, Strand strand, Value byte, Type format) {
  if (format != kUe4m3) return microscaled_value(cta.values, byte, format);
  if (const TermId is_signed = has_sign_bit(cta.values, byte); is_signed != term::kFalse) {
    byte = cta.marked(
        is_signed,
        cta.fault(FaultCategory::unmodelled, strand, AccessKind::execute,
                  "a ue4m3 scale whose top bit is set (bound its tensor: an e4m3 by min = 0, a u8 by max = 126)"),
        byte, 8);
  }
  return cta.values.real(byte, Type::e4m3);
}

Factors factors_of(Cta& cta, Strand strand, const FloatMatrix& matrix, std::size_t depth, const MatrixStamps& stamps) {
  Values& values = cta.values;
  term::Store& store = values.store();
  std::vector<TermId> scales;
  scales.reserve(matrix.scales.size());
  for (const Value& byte : matrix.scales) scales.push_back(scale_of(cta, strand, byte, matrix.scale_format));
  std::vector<TermId> terms;
  terms.reserve(matrix.elements.size());
  for (const Value& element : matrix.elements) {
    terms.push_back(is_sub_byte(matrix.format) ? microscaled_value(values, element, matrix.format)
                                               : stamps.factor(values, element, matrix.format));
  }
  // Each step is a pass of its own, so that the nodes of the last are consecutive.
  if (!scales.empty()) {
    const std::size_t block = terms.size() / scales.size();
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = store.make(Op::multiply, scales[i / block], terms[i]);
  }
  if (matrix.is_negated) {
    for (TermId& factor : terms) factor = store.make(Op::negate, factor);
  }
  return {store, std::move(terms), depth};
}

/// `doubles` gets the elements times their scales, which it holds exactly, unless the machine reads them as they are.
MachineDot::Matrix for_machine(Cta& cta, const FloatMatrix& matrix, std::vector<Value>& doubles) {
  if (matrix.scales.empty() && !is_sub_byte(matrix.format)) return {matrix.elements, matrix.format, matrix.is_negated};
  const Value one{127};
  const Type scale_format = matrix.scales.empty() ? kUe8m0 : matrix.scale_format;
  for (std::size_t i = 0; i < matrix.elements.size(); ++i) {
    const Value& element = matrix.elements[i];
    const Value& scale = matrix.scales.empty() ? one : matrix.scales[i * matrix.scales.size() / matrix.elements.size()];
    const bool is_defined =
        element.is_concrete() && scale.is_concrete() && (scale_format != kUe4m3 || scale.bits < 128);
    const auto product = static_cast<double>(decode(matrix.format, element.bits) * decode(scale_format, scale.bits));
    doubles.push_back(is_defined ? Value{std::bit_cast<std::uint64_t>(product)}
                                 : cta.memory.machine()->undefined(cta, 64));
  }
  return {doubles, Type::f64, matrix.is_negated};
}

}  // namespace

std::vector<Value> unpack_fields(Values& values, std::span<const Value> bytes, unsigned bits) {
  std::vector<Value> fields;
  fields.reserve(8 * bytes.size() / bits);
  for (std::size_t first = 0; first + bits <= 8 * bytes.size(); first += bits) {
    const unsigned low = std::min<unsigned>(bits, 8 - first % 8);
    Value field = values.extract(bytes[first / 8], 8, first % 8, low);
    if (low < bits)
      field = values.concat(values.extract(bytes[first / 8 + 1], 8, 0, bits - low), bits - low, field, low);
    fields.push_back(field);
  }
  return fields;
}

TermId microscaled_value(Values& values, const Value& bits, Type format) {
  return values.store().from_bits(values.word(bits, encoded_bits(format)), format);
}

FloatDot::FloatDot(Cta& cta, Strand strand, const FloatMatrix& a, const FloatMatrix& b, std::size_t depth, Type sum,
                   const MatrixStamps& stamps)
    : values_(cta.values), format_(sum), of_factors_(is_sub_byte(a.format) ? Type::e4m3 : a.format), stamps_(stamps) {
  if (cta.memory.machine() != nullptr) {
    std::array<std::vector<Value>, 2> doubles;
    on_machine_.emplace(cta, for_machine(cta, a, doubles[0]), for_machine(cta, b, doubles[1]), depth, sum);
    return;
  }
  factors_.reserve(2);
  for (const FloatMatrix* matrix : {&a, &b}) factors_.push_back(factors_of(cta, strand, *matrix, depth, stamps));
}

}  // namespace kerneq::exec
