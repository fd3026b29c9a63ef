// Runs an instruction on samples of operands, against a reference that copies the results that plain C++ gives.
// `equivalent` is then the assertion, and the interpreter of machine arithmetic must give the same bits.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "generated/assembly.h"

namespace kerneq::testing {

using Bits = std::uint64_t;
using Sample = std::array<Bits, 4>;
/// None where the PTX ISA leaves the result open.
using Result = std::optional<Bits>;
using Meaning = std::function<Result(const Sample&)>;

constexpr Bits ones(unsigned count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

/// An integer type of PTX.
struct Integer {
  unsigned width = 32;
  bool is_signed = false;

  [[nodiscard]] std::string name() const { return fmt::format("{}{}", is_signed ? 's' : 'u', width); }
  [[nodiscard]] __int128_t number(Bits bits) const {
    const __int128_t low = bits & ones(width);
    return is_signed && low >> (width - 1) != 0 ? low - (__int128_t{1} << width) : low;
  }
  [[nodiscard]] __int128_t lowest() const { return is_signed ? -(__int128_t{1} << (width - 1)) : 0; }
  [[nodiscard]] __int128_t highest() const { return lowest() + ones(width); }
};

inline constexpr std::array kIntegers{Integer{16, false}, Integer{16, true},  Integer{32, false},
                                      Integer{32, true},  Integer{64, false}, Integer{64, true}};

/// The values to try for one operand: its boundaries first, then random ones.
struct Domain {
  unsigned width = 32;
  std::vector<Bits> values;
  bool stays_concrete = false;  ///< a symbolic float is a real number, and has no machine value
};

[[nodiscard]] Domain integers(unsigned width);
/// Shift amounts and positions of bits, in range and out of it.
[[nodiscard]] Domain amounts();
[[nodiscard]] Domain predicates();

struct Snippet {
  /// One instruction, with a result and then the operands.
  Snippet(const std::string& opcode, unsigned width, const Operands& immediates = {});
  Snippet(std::string name, unsigned width, std::function<Operand(Assembly&, const Operands&)> write)
      : name(std::move(name)), width(width), write(std::move(write)) {}

  std::string name;
  unsigned width;  ///< of the result
  /// It may use the tensor `cells`, which has 64 bits for each thread.
  std::function<Operand(Assembly&, const Operands&)> write;
};

enum class Runners : std::uint8_t { both, machine };

/// Thread i has sample i, and each CTA is one warp.
void expect_results(const Snippet& snippet, const std::vector<Domain>& operands, const std::vector<Sample>& samples,
                    const std::vector<Result>& results, Runners runners = Runners::both);

/// For what only the interpreter of machine arithmetic knows to the bit.
void expect_on_machine(const Snippet& snippet, const std::vector<Domain>& operands, const Meaning& meaning);

/// On concrete operands; and, unless one stays concrete, on symbolic ones as well.
void expect_meaning(const Snippet& snippet, const std::vector<Domain>& operands, const Meaning& meaning);

}  // namespace kerneq::testing
