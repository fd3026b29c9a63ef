#include "ptx/idioms/division.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/types.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

using Op = IntegerStep::Op;

Wide absolute(__int128_t value) { return value < 0 ? -value : value; }

}  // namespace

bool Divisions::Product::fits(unsigned bits, bool is_signed) const {
  if (!is_signed && (x.is_signed || multiplier < 0)) return false;
  const int room = static_cast<int>(shift + bits) - static_cast<int>(x.magnitude) - (is_signed && !x.is_signed ? 1 : 0);
  return room >= 128 || (room > 0 && absolute(multiplier) >> room == 0);
}

std::optional<Divisions::Product> Divisions::source(std::uint32_t position, std::size_t number) const {
  const auto origin = dataflow_.origin(dataflow_.instruction(position).operands[number], position);
  const auto found = origin ? products_.find(*origin) : products_.end();
  return found != products_.end() ? std::optional(found->second) : std::nullopt;
}

bool Divisions::is_dividend(const Dividend& x, Read read, std::uint32_t at) const {
  const auto holder = dataflow_.holder(x.read, at);
  return holder && holder == dataflow_.holder(read, at);
}

/// `x` is the number of the operand that is not the constant, here and below.
std::optional<Divisions::Product> Divisions::multiply(std::uint32_t position, const IntegerStep& step,
                                                      std::size_t x) const {
  const std::vector<Operand>& operands = dataflow_.instruction(position).operands;
  const auto constant = dataflow_.constant(operands[3 - x], position);
  if (!constant || dataflow_.bits(operands[x]) == 0) return std::nullopt;
  // The low half of a product is the same whichever way its factors are read.
  const bool is_signed = step.is_signed && step.op != Op::mul_lo;
  const unsigned magnitude = is_signed ? step.bits : magnitudes_.of(operands[x], position, step.bits);
  return Product{.x = {{operands[x].reg, position}, step.bits, is_signed, magnitude},
                 .multiplier = is_signed ? __int128_t{sign_extend(*constant, step.bits)}
                                         : __int128_t{*constant & low_mask(step.bits)},
                 .shift = step.op == Op::mul_hi ? step.bits : 0,
                 .valid_bits = step.result_bits};
}

std::optional<Divisions::Product> Divisions::shift_right(std::uint32_t position, const IntegerStep& step) const {
  std::optional<Product> product = source(position, 1);
  const auto amount = dataflow_.constant(dataflow_.instruction(position).operands[2], position);
  if (!product || !amount || *amount >= product->valid_bits || product->shift >= 128) return std::nullopt;
  const bool is_valid = product->valid_bits == step.bits;
  if (product->form == Product::Form::complement && *amount == 1 && !step.is_signed && is_valid &&
      step.bits == product->x.bits) {
    product->form = Product::Form::half_complement;
    return product;
  }
  if (product->form != Product::Form::whole) return std::nullopt;
  if (is_valid && product->x.is_signed && !step.is_signed && *amount == step.bits - 1 &&
      product->fits(step.bits, true)) {
    product->form = Product::Form::sign;
    return product;
  }
  if (!is_valid || !product->fits(step.bits, step.is_signed)) product->valid_bits -= *amount;
  product->shift += *amount;
  return product;
}

std::optional<Divisions::Product> Divisions::convert(std::uint32_t position, const IntegerStep& step) const {
  std::optional<Product> product = source(position, 1);
  if (product) product->valid_bits = std::min(product->valid_bits, step.result_bits);
  return product;
}

/// p + x and p − x stand for a multiplier that is too wide for its type, and x − p starts the unsigned way to one.
std::optional<Divisions::Product> Divisions::add_dividend(std::uint32_t position, const IntegerStep& step,
                                                          std::size_t x) const {
  const Operand& operand = dataflow_.instruction(position).operands[x];
  std::optional<Product> product = source(position, 3 - x);
  if (!product || product->form != Product::Form::whole || product->shift > 64 ||
      absolute(product->multiplier) >> 64 != 0)
    return std::nullopt;
  if (dataflow_.bits(operand) != product->x.bits || !is_dividend(product->x, {operand.reg, position}, position))
    return std::nullopt;
  const __int128_t one = __int128_t{1} << product->shift;
  if (step.op == Op::sub && x == 1) {
    // With 0 <= p <= x the difference does not wrap.
    if (product->x.is_signed || product->multiplier < 0 || product->multiplier > one) return std::nullopt;
    product->form = Product::Form::complement;
  } else {
    product->multiplier += step.op == Op::add ? one : -one;
  }
  return product;
}

/// p plus its sign, or p plus half of x − p, which is half of x + p.
std::optional<Divisions::Product> Divisions::add_correction(std::uint32_t position, const IntegerStep& step,
                                                            std::size_t correction) const {
  std::optional<Product> product = source(position, 3 - correction);
  const std::optional<Product> other = source(position, correction);
  if (step.op != Op::add || !product || !other || product->form != Product::Form::whole) return std::nullopt;
  if (product->multiplier != other->multiplier || product->x.is_signed != other->x.is_signed ||
      !is_dividend(product->x, other->x.read, position))
    return std::nullopt;
  product->valid_bits = std::min(product->valid_bits, other->valid_bits);
  if (other->form == Product::Form::sign) {
    product->form = Product::Form::truncated;
  } else if (other->form == Product::Form::half_complement && product->shift == other->shift) {
    product->multiplier += __int128_t{1} << product->shift++;
  } else {
    return std::nullopt;
  }
  return product;
}

std::optional<Divisions::Product> Divisions::describe(std::uint32_t position, const IntegerStep& step) const {
  if (step.op == Op::shr) return shift_right(position, step);
  if (step.op == Op::cvt) return convert(position, step);
  std::optional<Product> product;
  for (std::size_t operand = 1; operand <= 2 && !product; ++operand) {
    if (step.op == Op::mul_lo || step.op == Op::mul_hi || step.op == Op::mul_wide) {
      product = multiply(position, step, operand);
    } else if (step.op == Op::add || step.op == Op::sub) {
      product = add_correction(position, step, operand);
      if (!product) product = add_dividend(position, step, operand);
    }
  }
  return product;
}

std::optional<std::int64_t> Divisions::divisor_of(const Product& product) {
  if (product.form == Product::Form::whole && !product.x.is_signed && product.multiplier > 0) {
    return unsigned_divisor(product.multiplier, product.shift, low_mask(product.x.magnitude));
  }
  if (product.form != Product::Form::truncated) return std::nullopt;
  const std::uint64_t most = low_mask(product.x.bits - 1);
  if (product.multiplier > 0) return signed_divisor(product.multiplier, product.shift, most, most + 1);
  // This divides −x, whose range is the mirror image.
  const auto divisor = signed_divisor(-product.multiplier, product.shift, most + 1, most);
  return divisor ? std::optional(-static_cast<std::int64_t>(*divisor)) : std::nullopt;
}

/// Code that puts the quotient that `product` is congruent to in `result`, before the instruction at `position`.
std::vector<Instruction> Divisions::divide(const Product& product, const Operand& result, std::uint32_t position) {
  const auto divisor = divisor_of(product);
  const auto dividend = divisor ? dataflow_.holder(product.x.read, position) : std::nullopt;
  if (!dividend) return {};
  const char sign = product.x.is_signed ? 's' : 'u';
  const unsigned bits = product.x.bits;
  const unsigned result_bits = dataflow_.bits(result);
  const Operand quotient = bits == result_bits ? result : add_register(kernel_, "quotient", bits);
  std::vector code = {make_instruction(fmt::format("div.{}{}", sign, bits),
                                       {quotient, register_operand(*dividend), integer_operand(*divisor)}, 0)};
  if (bits != result_bits)
    code.push_back(make_instruction(fmt::format("cvt.{0}{1}.{0}{2}", sign, result_bits, bits), {result, quotient}, 0));
  return code;
}

/// For a remainder, compilers leave the quotient's top bits wrong where multiplying by the divisor shifts them out.
std::vector<Instruction> Divisions::rewrite_multiple(std::uint32_t position, const IntegerStep& step) {
  if (step.op != Op::mul_lo && step.op != Op::mad_lo) return {};
  const std::optional<Product> product = source(position, 1);
  if (!product || product->valid_bits == step.bits || !divisor_of(*product)) return {};
  Instruction multiple = dataflow_.instruction(position);
  const auto factor = dataflow_.constant(multiple.operands[2], position);
  if (!factor || product->valid_bits + std::countr_zero(*factor) < step.bits) return {};
  multiple.operands[1] = add_register(kernel_, "quotient", step.bits);
  std::vector<Instruction> code = divide(*product, multiple.operands[1], position);
  if (!code.empty()) code.push_back(std::move(multiple));
  return code;
}

std::vector<Instruction> Divisions::rewrite(std::uint32_t position) {
  const std::optional<IntegerStep> step = decode_integer_step(dataflow_, position);
  magnitudes_.visit(position, step);
  if (!step) return {};
  if (const std::optional<Product> product = describe(position, *step)) {
    products_.emplace(position, *product);
    if (product->valid_bits == step->result_bits && divisor_of(*product)) {
      return divide(*product, dataflow_.instruction(position).operands[0], position);
    }
  }
  return rewrite_multiple(position, *step);
}

}  // namespace kerneq::ptx
