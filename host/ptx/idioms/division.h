// Division by a constant, which compilers turn into a multiplication and shifts.
//
// No fixed sequence is matched. Each step's result is described as floor(x·m / 2^k) for as long as that is exact, and
// is replaced by a `div` only where the condition in magic.h proves the two equal for every x that can occur.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ptx/idioms/integer_step.h"
#include "ptx/idioms/magic.h"

namespace kerneq::ptx {

class Divisions {
 public:
  Divisions(Kernel& kernel, const Dataflow& dataflow) : kernel_(kernel), dataflow_(dataflow), magnitudes_(dataflow) {}

  /// Code with a `div` in place of the instruction at `position`, or none. Must be called for each position in turn.
  [[nodiscard]] std::vector<Instruction> rewrite(std::uint32_t position);

 private:
  struct Dividend {
    Read read;
    unsigned bits = 0;
    bool is_signed = false;
    unsigned magnitude = 0;  ///< it is in [0, 2^magnitude), or in [−2^(magnitude − 1), 2^(magnitude − 1)) if signed
  };

  /// What a register holds, in terms of p = floor(x·multiplier / 2^shift).
  struct Product {
    enum class Form : std::uint8_t {
      whole,            ///< p
      sign,             ///< 1 if p < 0, and otherwise 0
      truncated,        ///< p + its sign
      complement,       ///< x − p
      half_complement,  ///< floor((x − p) / 2)
    };
    Dividend x;
    __int128_t multiplier = 0;
    unsigned shift = 0;
    unsigned valid_bits = 0;  ///< the register is that number modulo 2^valid_bits
    Form form = Form::whole;

    /// Whether p is in the range of an integer type, for every x.
    [[nodiscard]] bool fits(unsigned bits, bool is_signed) const;
  };

  [[nodiscard]] std::optional<Product> source(std::uint32_t position, std::size_t number) const;
  [[nodiscard]] bool is_dividend(const Dividend& x, Read read, std::uint32_t at) const;

  [[nodiscard]] std::optional<Product> describe(std::uint32_t position, const IntegerStep& step) const;
  [[nodiscard]] std::optional<Product> multiply(std::uint32_t position, const IntegerStep& step, std::size_t x) const;
  [[nodiscard]] std::optional<Product> shift_right(std::uint32_t position, const IntegerStep& step) const;
  [[nodiscard]] std::optional<Product> convert(std::uint32_t position, const IntegerStep& step) const;
  [[nodiscard]] std::optional<Product> add_dividend(std::uint32_t position, const IntegerStep& step,
                                                    std::size_t x) const;
  [[nodiscard]] std::optional<Product> add_correction(std::uint32_t position, const IntegerStep& step,
                                                      std::size_t correction) const;

  [[nodiscard]] static std::optional<std::int64_t> divisor_of(const Product& product);
  [[nodiscard]] std::vector<Instruction> divide(const Product& product, const Operand& result, std::uint32_t position);
  [[nodiscard]] std::vector<Instruction> rewrite_multiple(std::uint32_t position, const IntegerStep& step);

  Kernel& kernel_;
  const Dataflow& dataflow_;
  Magnitudes magnitudes_;
  absl::flat_hash_map<std::uint32_t, Product> products_;  ///< by position
};

}  // namespace kerneq::ptx
