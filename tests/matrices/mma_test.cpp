// PTX ISA, "Matrix multiply-accumulate operation using mma instruction". Each layout is the formula of its own section.
#include <array>

#include "matrices/product.h"

namespace kerneq::testing {
namespace {

struct Thread {
  int lane;
  int group = lane >> 2;
  int in_group = lane % 4;
};
struct Position {
  int row;
  int column;
};
/// Where a thread's element i is.
using Formula = Position (*)(Thread, int);

Position sums_m8(Thread t, int i) { return {t.group, t.in_group * 2 + i}; }
Position sums_m16(Thread t, int i) { return {i < 2 ? t.group : t.group + 8, t.in_group * 2 + (i & 1)}; }

struct Section {
  Extents shape;
  Formula a;
  Formula b;
  Formula c = shape.m == 8 ? sums_m8 : sums_m16;
  Formula d = c;
  std::string orders = "row.col";
  int batch = 1;
};

/// Of m8n8k4 on f64, m8n8k16, m8n8k32 and m8n8k128, whose one register holds `count` elements.
template <int count>
const Section kM8{{8, 8, 4 * count},
                  [](Thread t, int i) {
                    return Position{t.group, t.in_group * count + i};
                  },
                  [](Thread t, int i) {
                    return Position{t.in_group * count + i, t.group};
                  }};

const Section kM16K4{{16, 8, 4},
                     [](Thread t, int i) {
                       return Position{i == 0 ? t.group : t.group + 8, t.in_group};
                     },
                     [](Thread t, int /*i*/) {
                       return Position{t.in_group, t.group};
                     }};
const Section kM16K8Half{{16, 8, 8},
                         [](Thread t, int i) {
                           return Position{i < 2 ? t.group : t.group + 8, t.in_group * 2 + (i & 1)};
                         },
                         [](Thread t, int i) {
                           return Position{t.in_group * 2 + i, t.group};
                         }};
const Section kM16K8Wide{{16, 8, 8},
                         [](Thread t, int i) {
                           return Position{i == 0 || i == 2 ? t.group : t.group + 8, t.in_group + (i < 2 ? 0 : 4)};
                         },
                         [](Thread t, int i) {
                           return Position{i == 0 ? t.in_group : t.in_group + 4, t.group};
                         }};
const Section kM16K16Half{
    {16, 8, 16},
    [](Thread t, int i) {
      return Position{i < 2 || (4 <= i && i < 6) ? t.group : t.group + 8, t.in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)};
    },
    [](Thread t, int i) {
      return Position{t.in_group * 2 + (i & 1) + (i < 2 ? 0 : 8), t.group};
    }};
const Section kM16K16Double{
    {16, 8, 16},
    [](Thread t, int i) {
      return i % 2 == 0 ? Position{t.group, i * 2 + t.in_group} : Position{t.group + 8, i * 2 - 2 + t.in_group};
    },
    [](Thread t, int i) {
      return Position{t.in_group + i * 4, t.group};
    }};
const Section kM16K16Byte{{16, 8, 16},
                          [](Thread t, int i) {
                            return Position{i < 4 ? t.group : t.group + 8, t.in_group * 4 + (i & 3)};
                          },
                          [](Thread t, int i) {
                            return Position{t.in_group * 4 + i, t.group};
                          }};
const Section kM16K32Byte{
    {16, 8, 32},
    [](Thread t, int i) {
      return Position{i < 4 || (8 <= i && i < 12) ? t.group : t.group + 8, t.in_group * 4 + (i & 3) + (i < 8 ? 0 : 16)};
    },
    [](Thread t, int i) {
      return Position{t.in_group * 4 + (i & 3) + (i < 4 ? 0 : 16), t.group};
    }};
const Section kM16K32Nibble{{16, 8, 32},
                            [](Thread t, int i) {
                              return Position{i < 8 ? t.group : t.group + 8, t.in_group * 8 + (i & 7)};
                            },
                            [](Thread t, int i) {
                              return Position{t.in_group * 8 + (i & 7), t.group};
                            }};
const Section kM16K64{{16, 8, 64},
                      [](Thread t, int i) {
                        return Position{i < 8 || (16 <= i && i < 24) ? t.group : t.group + 8,
                                        t.in_group * 8 + (i & 7) + (i < 16 ? 0 : 32)};
                      },
                      [](Thread t, int i) {
                        return Position{t.in_group * 8 + (i & 7) + (i < 8 ? 0 : 32), t.group};
                      }};
const Section kM16K128{{16, 8, 128},
                       [](Thread t, int i) {
                         return Position{i < 32 ? t.group : t.group + 8, t.in_group * 32 + (i & 31)};
                       },
                       [](Thread t, int i) {
                         return Position{t.in_group * 32 + i, t.group};
                       }};
const Section kM16K256{{16, 8, 256},
                       [](Thread t, int i) {
                         return Position{i < 32 || (64 <= i && i < 96) ? t.group : t.group + 8,
                                         t.in_group * 32 + (i & 31) + (i < 64 ? 0 : 128)};
                       },
                       [](Thread t, int i) {
                         return Position{t.in_group * 32 + (i & 31) + (i < 32 ? 0 : 128), t.group};
                       }};

int high_group(Thread t) { return t.lane < 16 ? 0 : 4; }
Position along_row(Thread t, int i) { return {t.lane % 4 + high_group(t), i}; }
Position a_by_columns(Thread t, int i) { return {i % 4 + high_group(t), t.lane % 4}; }
Position b_by_rows(Thread t, int i) { return {t.lane % 4, i + high_group(t)}; }
Position b_by_columns(Thread t, int i) { return {i, t.lane % 4 + high_group(t)}; }
Position wide_sums(Thread t, int i) {
  return {(t.lane & 1) + (i & 2) + high_group(t), (i & 4) + (t.lane & 2) + (i & 1)};
}

class Mma {
 public:
  /// The types are in the instruction's order: D, A, B, C.
  Mma(Section section, const std::array<Element, 4>& types) : section_(std::move(section)) {
    const Extents shape = section_.shape;
    product = {shape,
               {"a", types[1], true, shape.k},
               {"b", types[2], false, shape.k},
               {"c", types[3], true, shape.n},
               {"d", types[0], true, shape.n},
               section_.batch};
    product.declare(trial);
  }

  void expect(std::string_view verdict, std::string_view modifiers = "") {
    const auto [m, n, k] = section_.shape;
    const Operands sources{load(product.a, section_.a, m * k), load(product.b, section_.b, k * n),
                           load(product.c, section_.c, m * n)};
    const Operands places = indices(product.d, section_.d, m * n);
    const unsigned bits = product.d.element.bits;
    const unsigned per_register = std::max(1U, 32 / bits);
    Operands results(places.size() / per_register);
    for (Operand& result : results) result = code_.fresh(std::max(bits, 32U));
    const std::string opcode = fmt::format("mma.sync.aligned.{}.{}.{}.{}.{}.{}{}", section_.shape.name(),
                                           section_.orders, product.d.element.name, product.a.element.name,
                                           product.b.element.name, product.c.element.name, modifiers);
    code_.add(opcode, {vector_of(results), sources[0], sources[1], sources[2]});
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Operand& whole = results[i / per_register];
      code_.add(
          fmt::format("st.global.b{}", bits),
          {product.d.address(code_, places[i]), i % per_register == 0 ? whole : code_.word("shr.u32", {whole, 16})});
    }
    expect_verdict(trial, product.check_against(trial, code_), verdict, opcode);
  }

  Trial trial;
  Product product;

 private:
  /// The kernel looks them up in a table.
  Operands indices(const Matrix& matrix, Formula formula, int elements) {
    const int count = elements * section_.batch / 32;
    std::vector<int> table;
    Operands found;
    for (int i = 0; i < count; ++i) {
      for (int lane = 0; lane < 32; ++lane) {
        const auto [row, column] = formula({lane}, i);
        table.push_back((section_.batch == 1 ? 0 : lane % 16 / 4) * Matrix::kPlace + matrix.at(row, column));
      }
      const Operand entry = code_.word("add.s32", {code_.special("tid.x"), 32 * i});
      found.push_back(code_.word("ld.global.s32", {code_.element(matrix.name + "_at", entry)}));
    }
    trial.table(matrix.name + "_at", Type::i32, table);
    return found;
  }

  Operand load(const Matrix& matrix, Formula formula, int elements) {
    Operands registers;
    unsigned filled = 0;
    for (const Operand& index : indices(matrix, formula, elements)) {
      const Operand bits = matrix.load_bits(code_, index);
      if (filled % 32 == 0) {
        registers.push_back(bits);
      } else {
        registers.back() = code_.word("or.b32", {registers.back(), code_.word("shl.b32", {bits, filled % 32})});
      }
      filled += matrix.element.bits;
    }
    return vector_of(registers);
  }

  Section section_;
  Assembly code_;
};

TEST(Mma, MultipliesHalves) {
  for (const Section& section : {kM16K8Half, kM16K16Half}) {
    Mma(section, {kF16, kF16, kF16, kF16}).expect("equivalent");
    Mma(section, {kF32, kF16, kF16, kF32}).expect("equivalent");
    Mma(section, {kF32, kBf16, kBf16, kF32}).expect("equivalent");
  }
}

TEST(Mma, M8n8k4OnHalvesIsFourProducts) {
  for (const bool a_rows : {true, false}) {
    for (const bool b_rows : {true, false}) {
      for (const auto& [d, c] : {std::pair{kF16, kF16}, {kF32, kF16}, {kF32, kF32}}) {
        const Section section{{8, 8, 4},
                              a_rows ? along_row : a_by_columns,
                              b_rows ? b_by_rows : b_by_columns,
                              c.bits == 16 ? along_row : wide_sums,
                              d.bits == 16 ? along_row : wide_sums,
                              fmt::format("{}.{}", a_rows ? "row" : "col", b_rows ? "row" : "col"),
                              4};
        Mma(section, {d, kF16, kF16, c}).expect("equivalent");
      }
    }
  }
}

TEST(Mma, MultipliesTf32AndDoubles) {
  for (const Section& section : {kM16K4, kM16K8Wide}) Mma(section, {kF32, kTf32, kTf32, kF32}).expect("equivalent");
  for (const Section& section : {kM8<1>, kM16K4, kM16K8Wide, kM16K16Double})
    Mma(section, {kF64, kF64, kF64, kF64}).expect("equivalent");
  Mma(kM8<1>, {kF64, kF64, kF64, kF64}).expect("equivalent", ".rz");
}

TEST(Mma, MultipliesFp8OfEitherFormat) {
  for (const Section& section : {kM16K16Byte, kM16K32Byte}) {
    Mma(section, {kF32, kE4m3, kE4m3, kF32}).expect("equivalent");
    Mma(section, {kF32, kE5m2, kE4m3, kF32}).expect("equivalent");
    Mma(section, {kF16, kE4m3, kE5m2, kF16}).expect("equivalent");
  }
}

TEST(Mma, MultipliesIntegersOfEitherSign) {
  for (const Section& section : {kM8<4>, kM16K16Byte, kM16K32Byte}) {
    Mma(section, {kS32, kS8, kU8, kS32}).expect("equivalent");
    Mma(section, {kS32, kU8, kS8, kS32}).expect("equivalent");
  }
  for (const Section& section : {kM8<8>, kM16K32Nibble, kM16K64})
    Mma(section, {kS32, kS4, kU4, kS32}).expect("equivalent");
}

TEST(Mma, CountsSingleBits) {
  for (const auto& [section, operation] : {std::pair{kM8<32>, "xor"}, {kM16K128, "and"}, {kM16K256, "xor"}}) {
    Mma mma(section, {kS32, kB1, kB1, kS32});
    mma.product.bit_operation = operation;
    mma.expect("equivalent", fmt::format(".{}.popc", operation));
  }
}

TEST(Mma, SatfiniteSaturatesAndOtherwiseSumsWrap) {
  for (const Number start : {0x7fffffffL, -0x80000000L, 0x70000000L}) {
    for (const bool saturates : {true, false}) {
      Mma mma(kM8<4>, {kS32, kS8, kS8, kS32});
      mma.trial.spec.tensors[2].values = {start};
      mma.product.saturates = saturates;
      mma.expect(saturates || start == 0x70000000L ? "equivalent" : "inequivalent", ".satfinite");
    }
  }
}

TEST(Mma, TheLayoutOfAnotherTypeGivesAnotherProduct) {
  Mma({{16, 8, 8}, kM16K8Half.a, kM16K8Wide.b}, {kF32, kTf32, kTf32, kF32}).expect("inequivalent");
  Mma({{16, 8, 16}, kM16K16Half.a, kM16K16Byte.b}, {kS32, kS8, kS8, kS32}).expect("inequivalent");
}

}  // namespace
}  // namespace kerneq::testing
