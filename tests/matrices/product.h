// D = A * B + C on symbolic matrices, with a naive reference, for a test to write the candidate of.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "generated/on_machine.h"
#include "generated/random.h"
#include "generated/trial.h"

namespace kerneq::testing {

/// A type of the matrix instructions. Those of less than a byte are packed into tensors of bytes.
struct Element {
  std::string name;
  Type tensor;
  unsigned bits;

  [[nodiscard]] bool is_integer() const { return name[0] == 's' || name[0] == 'u' || name == "b1"; }
};

inline const Element kF64{"f64", Type::f64, 64};
inline const Element kF32{"f32", Type::f32, 32};
inline const Element kTf32{"tf32", Type::f32, 32};
inline const Element kF16{"f16", Type::f16, 16};
inline const Element kBf16{"bf16", Type::bf16, 16};
inline const Element kE4m3{"e4m3", Type::e4m3, 8};
inline const Element kE5m2{"e5m2", Type::e5m2, 8};
inline const Element kS32{"s32", Type::i32, 32};
inline const Element kS8{"s8", Type::i8, 8};
inline const Element kU8{"u8", Type::u8, 8};
inline const Element kS4{"s4", Type::u8, 4};
inline const Element kU4{"u4", Type::u8, 4};
inline const Element kB1{"b1", Type::u8, 1};

struct Extents {
  int m;
  int n;
  int k;

  [[nodiscard]] std::string name() const { return fmt::format("m{}n{}k{}", m, n, k); }
};

/// One of the tensors a, b, c and d. The matrices of a batch are `kPlace` elements apart.
struct Matrix {
  static constexpr int kPlace = 8192;

  std::string name;
  Element element;
  bool by_rows = true;
  int stride = 0;

  [[nodiscard]] int at(int row, int column) const { return by_rows ? row * stride + column : column * stride + row; }
  [[nodiscard]] Operand at(Assembly& code, const Operand& batch, const Operand& row, const Operand& column) const {
    const Operand within = code.word("mad.lo.s32", {by_rows ? row : column, stride, by_rows ? column : row});
    return code.word("mad.lo.s32", {batch, kPlace, within});
  }
  [[nodiscard]] Operand address(Assembly& code, const Operand& index) const {
    return code.element(name, code.word("shr.u32", {code.word("mul.lo.u32", {index, element.bits}), 3}), 1);
  }

  /// In the low bits of a register of at least 32, with zeros above.
  [[nodiscard]] Operand load_bits(Assembly& code, const Operand& index) const {
    const unsigned bits = element.bits;
    Operand whole =
        code.make(std::max(bits, 32U), fmt::format("ld.global.u{}", std::max(bits, 8U)), {address(code, index)});
    if (bits >= 8) return whole;
    const Operand first = code.word("and.b32", {code.word("mul.lo.u32", {index, bits}), 7});
    return code.word("and.b32", {code.word("shr.u32", {whole, first}), (1U << bits) - 1});
  }

  /// As an f64, an f32 or an s32.
  [[nodiscard]] Operand load_number(Assembly& code, const Operand& index) const {
    Operand bits = load_bits(code, index);
    if (element.bits >= 32 || (element.is_integer() && element.name[0] != 's')) return bits;
    if (element.is_integer())
      return code.word("shr.s32", {code.word("shl.b32", {bits, 32 - element.bits}), 32 - element.bits});
    if (element.bits == 8)
      bits = code.word(fmt::format("cvt.rn.f16x2.{}x2", element.name), {code.make(16, "cvt.u16.u32", {bits})});
    return code.word(element.name == "bf16" ? "cvt.f32.bf16" : "cvt.f32.f16", {code.make(16, "cvt.u16.u32", {bits})});
  }
};

struct Product {
  Extents shape;
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;
  int batch = 1;
  std::string bit_operation;  ///< for b1, `and` or `xor`
  bool saturates = false;

  void declare(Trial& trial) const {
    Random random(1);
    for (const Matrix* matrix : {&a, &b, &c, &d}) {
      Tensor& tensor =
          trial.tensor(matrix->name, matrix->element.tensor, matrix == &d ? Role::out : Role::in, 4L * Matrix::kPlace);
      // The product takes only part of its tensor.
      if (matrix == &d) tensor.values = {0};
      // Sums of hundreds of symbolic bits are beyond the prover.
      if (matrix->element.bits != 1) continue;
      tensor.values.resize(tensor.elements());
      std::ranges::generate(tensor.values, [&] { return random.below(256); });
    }
  }

  /// Adds the reference, and then checks a candidate of one warp.
  [[nodiscard]] Report check_against(Trial& trial, const Assembly& candidate) const {
    Assembly code;
    const Operand which = code.special("tid.z");
    const Operand row = code.special("tid.y");
    const Operand column = code.special("tid.x");
    const Operand start = c.load_number(code, c.at(code, which, row, column));
    const unsigned width = std::max(d.element.bits, 32U);
    Operand sum = code.make(width, fmt::format("mov.b{}", width), {saturates ? Operand(0) : start});
    code.loop(0, shape.k, 1, [&](const Operand& k) {
      const Operand x = a.load_number(code, a.at(code, which, row, k));
      const Operand y = b.load_number(code, b.at(code, which, k, column));
      if (!bit_operation.empty()) return code.add("add.s32", {sum, sum, code.word(bit_operation + ".b32", {x, y})});
      code.add(d.element.is_integer() ? "mad.lo.s32" : fmt::format("fma.rn.f{}", width), {sum, x, y, sum});
    });
    if (saturates) sum = code.word("add.sat.s32", {start, sum});
    if (d.element.bits == 16) sum = code.make(16, "cvt.rn.f16.f32", {sum});
    code.add(fmt::format("st.global.b{}", d.element.bits), {d.address(code, d.at(code, which, row, column)), sum});

    const auto extent = [](int count) { return static_cast<std::uint32_t>(count); };
    trial.launch(Side::reference, code, Dim3{1, 1, 1}, Dim3{extent(shape.n), extent(shape.m), extent(batch)});
    trial.launch(Side::candidate, candidate, 1, 32);

    return check(trial.spec, trial_options());
  }
};

inline void expect_verdict(Trial& trial, const Report& report, std::string_view verdict, std::string_view name) {
  if (verdict_name(report.verdict) != verdict) ADD_FAILURE() << name << "\n" << trial.keep(report);
  if (verdict != "equivalent") return;
  // Small integers, whose sums no format rounds.
  const exec::InputValues inputs = [&](exec::Element element) {
    const Number small = (element.position * 7 + element.tensor) % 11 % 3;
    return lowest(trial.spec.tensors[element.tensor].type) < 0 ? small - 1 : small;
  };
  const std::string& out = std::ranges::find(trial.spec.tensors, Role::out, &Tensor::role)->name;
  const exec::MachineRun run = run_side(trial.spec, Side::candidate, trial_options(), inputs, out);
  EXPECT_TRUE(run.is_complete) << name << ": " << run.obstacle;
  EXPECT_TRUE(run.values == run_side(trial.spec, Side::reference, trial_options(), inputs, out).values) << name;
}

}  // namespace kerneq::testing
