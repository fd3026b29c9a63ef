#include "base/words.h"

#include <gmp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace kerneq {
namespace words {
namespace {

/// The decimal digits of `value * 2^shift`.
std::string shifted(std::uint64_t value, int shift) {
  std::string digits(22 + static_cast<std::size_t>(shift) / 3, '\0');
  mpz_t number;
  mpz_init_set_ui(number, value);
  mpz_mul_2exp(number, number, shift);
  mpz_get_str(digits.data(), 10, number);
  mpz_clear(number);
  digits.resize(digits.find('\0'));
  return digits;
}

/// The bytes of the character that `text` starts with, or 0 if it is malformed or a control character.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), [](unsigned char c) { return (c & 0xc0U) == 0x80; })) return 0;
  return lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0 ? 0 : length;
}

}  // namespace

std::string exact(Number value) {
  if (std::isnan(value)) return "nan";
  const std::string sign = value < 0 ? "-" : "";
  if (std::isinf(value)) return sign + "inf";
  if (value == 0) return std::signbit(value) ? "-0" : "0";
  int exponent = 0;
  auto odd = static_cast<std::uint64_t>(std::ldexp(std::frexp(std::fabs(value), &exponent), 64));
  exponent += std::countr_zero(odd) - 64;
  odd >>= std::countr_zero(odd);
  return sign + (exponent >= 0 ? shifted(odd, exponent) : shifted(odd, 0) + "/" + shifted(1, -exponent));
}

std::string_view name_of(Side side) { return side == Side::reference ? "reference" : "candidate"; }

std::string_view name_of(Evidence evidence) { return evidence == Evidence::proof ? "proof" : "identity-test"; }

std::string_view name_of(FaultKind kind) {
  constexpr std::array kNames{"race", "out-of-bounds", "misaligned", "uninitialized", "deadlock"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Unstable::Kind kind) {
  return kind == Unstable::Kind::not_finite ? "not-finite" : "narrow-accumulator";
}

std::string_view name_of(Bounds::Outcome outcome) {
  return std::array{"bounded", "within", "exceeded", "unsafe", "unknown"}.at(static_cast<std::size_t>(outcome));
}

std::string_view name_of(Hazard::Kind kind) {
  return std::array{"overflow", "nan", "narrow-accumulator", "less-accurate"}.at(static_cast<std::size_t>(kind));
}

Number unlisted_value(const Inputs& inputs, const Tensor& tensor) {
  constexpr std::int64_t kNeverListed = -1;
  return inputs.value(tensor, tensor.values.empty() ? kNeverListed : 0);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length != 0) {
      result += text.substr(0, length);
    } else if (!text.starts_with("\r\n")) {
      result += text.front() == '\t' ? ' ' : '?';
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace words

std::string_view verdict_name(const Verdict& verdict) {
  constexpr std::array kNames{"equivalent", "safe", "inequivalent", "unstable", "unsafe", "unknown"};
  static_assert(kNames.size() == std::variant_size_v<Verdict>);
  return kNames.at(verdict.index());
}

int exit_code(const Verdict& verdict) {
  if (std::holds_alternative<Equivalent>(verdict) || std::holds_alternative<Safe>(verdict)) return 0;
  return std::holds_alternative<Unknown>(verdict) ? 3 : 1;
}

const Inputs* witness_inputs(const Verdict& verdict) {
  if (const auto* different = std::get_if<Inequivalent>(&verdict)) return &different->witness.inputs;
  if (const auto* unstable = std::get_if<Unstable>(&verdict)) return &unstable->witness.inputs;
  const auto* unsafe = std::get_if<Unsafe>(&verdict);
  return unsafe != nullptr && unsafe->inputs ? &*unsafe->inputs : nullptr;
}

int exit_code(const Bounds& bounds) { return std::array{0, 0, 1, 1, 3}.at(static_cast<std::size_t>(bounds.outcome)); }

const Inputs* witness_inputs(const Bounds& bounds) {
  if (bounds.excess) return &bounds.excess->inputs;
  if (bounds.outcome == Bounds::Outcome::unsafe) return witness_inputs(bounds.check.verdict);
  return bounds.hazards.empty() ? nullptr : &bounds.hazards.front().inputs;
}

}  // namespace kerneq
