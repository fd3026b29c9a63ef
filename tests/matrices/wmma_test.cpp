// PTX ISA, "Matrix multiply-accumulate operation using wmma instructions".
#include "matrices/product.h"

namespace kerneq::testing {
namespace {

/// A row of the ISA's table of fragments: how many registers those of A and B have.
struct Form {
  Extents shape;
  Element factor;
  std::size_t a_registers;
  std::size_t b_registers;
  Element c;
  Element d = c;
};

const char* order(const Matrix& matrix) { return matrix.by_rows ? "row" : "col"; }

/// Bit i of `by_rows` is the layout of matrix i, in the order A, B, C, D. With `padding`, the strides are given.
void expect_product(const Form& form, unsigned by_rows, int padding, const std::string& bit_operation = "") {
  const int m = form.shape.m;
  const int n = form.shape.n;
  const int k = form.shape.k;
  const auto matrix = [&](const char* name, const Element& element, int rows, int columns) {
    const bool is_by_rows = (by_rows >> (name[0] - 'a') & 1U) != 0;
    const int line = is_by_rows ? columns : rows;
    const int unit = 128 / static_cast<int>(element.bits);
    return Matrix{name, element, is_by_rows, padding == 0 ? line : (line / unit + padding) * unit};
  };
  const Product product{form.shape,
                        matrix("a", form.factor, m, k),
                        matrix("b", form.factor, k, n),
                        matrix("c", form.c, m, n),
                        matrix("d", form.d, m, n),
                        1,
                        bit_operation};
  Trial trial;
  product.declare(trial);
  Assembly code;
  const auto fragment = [&](const Matrix& of, std::size_t count) {
    Operands registers(count != 0 ? count : m * n / 32 / (of.element.bits == 16 ? 2 : 1));
    for (Operand& one : registers) one = code.fresh(std::max(of.element.bits, 32U));
    return vector_of(registers);
  };
  const auto transfer = [&](const char* operation, const Matrix& of, Operands operands) {
    if (padding != 0) operands.emplace_back(of.stride);
    code.add(fmt::format("wmma.{}.{}.sync.aligned.{}.{}.global.{}", operation, of.name, order(of), form.shape.name(),
                         of.element.name),
             operands);
  };
  const Operands held{fragment(product.d, 0), fragment(product.a, form.a_registers),
                      fragment(product.b, form.b_registers), fragment(product.c, 0)};
  transfer("load", product.a, {held[1], "[%a]"});
  transfer("load", product.b, {held[2], "[%b]"});
  transfer("load", product.c, {held[3], "[%c]"});
  const std::string opcode = fmt::format(
      "wmma.mma{}.sync.aligned.{}.{}.{}.{}{}.{}", bit_operation.empty() ? "" : "." + bit_operation + ".popc",
      order(product.a), order(product.b), form.shape.name(), form.d.name,
      form.factor.name == "f16" ? "" : fmt::format(".{0}.{0}", form.factor.name), form.c.name);
  code.add(opcode, held);
  transfer("store", product.d, {"[%d]", held[0]});
  expect_verdict(trial, product.check_against(trial, code), "equivalent", opcode);
}

/// Each pair of layouts of A and B, and each of C and D.
void expect_every_layout(const Form& form) {
  for (const unsigned by_rows : {0b0000U, 0b0101U, 0b1010U, 0b1111U}) expect_product(form, by_rows, 1);
  expect_product(form, 0b1001, 0);
}

TEST(Wmma, MultipliesHalvesIntoEitherAccumulator) {
  for (const Extents shape : {Extents{16, 16, 16}, {32, 8, 16}, {8, 32, 16}}) {
    expect_every_layout({shape, kF16, 8, 8, kF32});
    for (const auto& [c, d] : {std::pair{kF16, kF16}, {kF16, kF32}, {kF32, kF16}})
      expect_product({shape, kF16, 8, 8, c, d}, c.bits == d.bits ? 0b0110 : 0b1001, 1);
  }
}

TEST(Wmma, MultipliesBf16Tf32AndDoubles) {
  expect_every_layout({{16, 16, 16}, kBf16, 4, 4, kF32});
  expect_every_layout({{32, 8, 16}, kBf16, 8, 2, kF32});
  expect_every_layout({{8, 32, 16}, kBf16, 2, 8, kF32});
  expect_every_layout({{16, 16, 8}, kTf32, 4, 4, kF32});
  expect_every_layout({{8, 8, 4}, kF64, 1, 1, kF64});
}

TEST(Wmma, MultipliesIntegersAndCountsBits) {
  expect_every_layout({{16, 16, 16}, kS8, 2, 2, kS32});
  expect_every_layout({{32, 8, 16}, kU8, 4, 1, kS32});
  expect_every_layout({{8, 32, 16}, kS8, 1, 4, kS32});
  expect_product({{8, 8, 32}, kS4, 1, 1, kS32}, 0b1001, 0);
  expect_product({{8, 8, 32}, kU4, 1, 1, kS32}, 0b0101, 1);
  expect_product({{8, 8, 128}, kB1, 1, 1, kS32}, 0b1101, 1, "xor");
  expect_product({{8, 8, 128}, kB1, 1, 1, kS32}, 0b0001, 0, "and");
}

}  // namespace
}  // namespace kerneq::testing
