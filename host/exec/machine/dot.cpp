#include "exec/machine/dot.h"

#include "exec/machine/memory.h"

namespace kerneq::exec {

MachineDot::MachineDot(Cta& cta, const Matrix& a, const Matrix& b, std::size_t depth, Type sum)
    : cta_(cta), depth_(depth), format_(sum), a_(lines_of(a)), b_(lines_of(b)) {}

MachineDot::Lines MachineDot::lines_of(const Matrix& matrix) const {
  constexpr std::uint64_t kBitsBelowTf32 = 0x1fff;
  const FloatFormat format(matrix.format);
  const std::uint64_t ignored = matrix.format == Type::f32 ? kBitsBelowTf32 : 0;
  const std::size_t count = matrix.elements.size() / depth_;
  Lines lines{std::vector<double>(matrix.elements.size()), std::vector<bool>(count), std::vector<double>(count)};
  for (std::size_t line = 0; line < count; ++line) {
    for (std::size_t i = line * depth_; i < (line + 1) * depth_; ++i) {
      if (!matrix.elements[i].is_concrete()) lines.is_undefined[line] = true;
      const double value = format.value(matrix.elements[i].bits & ~ignored);
      lines.values[i] = matrix.is_negated ? -value : value;
      if (std::isnan(value) || std::fabs(value) > lines.worst[line]) lines.worst[line] = std::fabs(value);
    }
  }
  return lines;
}

Value MachineDot::operator()(const Value& sum, unsigned row, unsigned column) const {
  MachineMemory& machine = *cta_.memory.machine();
  // A sum that was converted from another format has its bits beside its exact value.
  const std::optional<std::uint64_t> held = cta_.values.known_bits(sum);
  if (!held || a_.is_undefined[row] || b_.is_undefined[column])
    return machine.undefined(cta_, bit_size(format_.type()));
  const double* left = &a_.values[row * depth_];
  const double* right = &b_.values[column * depth_];
  const double start = format_.value(*held);
  double total = start;
  if (format_.type() == Type::f64) {
    for (std::size_t k = 0; k < depth_; ++k) total = std::fma(left[k], right[k], total);
  } else {
    for (std::size_t k = 0; k < depth_; ++k) total += left[k] * right[k];
  }
  const std::uint64_t bits = format_.bits(total);
  machine.note_result(cta_, format_, format_.value(bits), {start, a_.worst[row], b_.worst[column]});
  return {bits};
}

}  // namespace kerneq::exec
