// Instructions of a warp, and of a warpgroup.
#include "exec/machine/format.h"
#include "generated/random.h"
#include "hardware/forms.h"
#include "rounding/arithmetic.h"
#include "rounding/stamps.h"

namespace kerneq::testing {
namespace {

/// Registers full of random elements. There are more than `kRows`, so that none is taken for a boundary.
Domain registers_of(Type type, const std::function<Number(Random&)>& element) {
  Domain domain{std::max(32U, bit_size(type)), Column(2 * kRows)};
  Random random(bit_size(type));
  for (Bits& bits : domain.values) {
    for (unsigned first = 0; first < domain.width; first += bit_size(type))
      bits |= encode(type, element(random)) << first;
  }
  return domain;
}

Domain small_integers(Type type) {
  return registers_of(type, [](Random& random) { return random.between(-3, 4); });
}

Domain any_words() {
  return registers_of(Type::u32, [](Random& random) { return random.bits() >> 32U; });
}

/// One value that depends on them all.
Operand digest(Assembly& code, const Operands& registers, unsigned width = 32) {
  Operand sum = registers.back();
  for (const Operand& next : registers)
    sum = code.make(width, fmt::format("mad.lo.u{}", width), {sum, 0x1000192, next});
  return sum;
}

Operands fresh_registers(Assembly& code, std::size_t count, unsigned width = 32) {
  Operands registers(count);
  for (Operand& one : registers) one = code.fresh(width);
  return registers;
}

/// The instruction has a word and a predicate as its results.
void compare_pair(const std::string& opcode, const std::vector<Domain>& operands, const Operands& immediates) {
  const auto write = [&](Assembly& code, Operands in) {
    const Operand value = code.fresh(32);
    const Operand flag = code.fresh(1);
    in.insert(in.begin(), value.text + "|" + flag.text);
    in.insert(in.end(), immediates.begin(), immediates.end());
    code.add(opcode, in);
    return code.wide("mov.b64", {vector_of({value, code.word("selp.b32", {1, 0, flag})})});
  };
  expect_same_bits(run_on_both({opcode + " " + immediates[0].text, 64, write}, operands));
}

TEST_F(Hardware, WarpOperations) {
  for (const std::string& opcode : spellings("shfl.sync.{up,down,bfly,idx}.b32")) {
    for (const int range : {0, 0x1f, 0x1800, 0x181f, 0x0a0d})
      compare_pair(opcode, {any_words(), amounts()}, {range, -1});
  }
  // Some warps are of one mind.
  Domain votes{1, Column(kRows)};
  for (unsigned row = 0; row < kRows; ++row) votes.values[row] = (row % 75 == 0 ? 1 : 0) ^ (row / 512 % 2);
  for (const std::string& opcode : spellings("vote.sync.{all.pred,any.pred,uni.pred,ballot.b32}"))
    expect_same_bits(run_on_both({opcode, opcode.ends_with("pred") ? 1U : 32U, Operands{-1}}, {votes}));
  compare_pair("match.all.sync.b32", {{32, votes.values}}, {-1});
  expect_same_bits(run_on_both({"match.any.sync.b32", 32, Operands{-1}}, {small_integers(Type::i32)}));
  expect_same_bits(run_on_both({"match.any.sync.b64", 32, Operands{-1}}, {small_integers(Type::f64)}));
  for (const std::string& opcode :
       spellings("redux.sync.{add.s32,min.s32,min.u32,max.s32,max.u32,and.b32,or.b32,xor.b32}"))
    expect_same_bits(run_on_both({opcode, 32, Operands{-1}}, {integers(32)}));
}

/// Fills the shared array `tile` with the first operand's column.
void fill_tile(Assembly& code, unsigned words) {
  code.declare(fmt::format(".shared .align 1024 .b32 tile[{}]", words));
  code.loop(code.special("tid.x"), words, kCtaThreads, [&](const Operand& i) {
    code.add("st.shared.b32", {code.shared("tile", i), code.word("ld.global.b32", {code.element("in0", i, 8)})});
  });
  code.add("fence.proxy.async");
  code.add("bar.sync", {0});
}

TEST_F(Hardware, MatricesInSharedMemory) {
  for (const std::string& opcode : spellings("{ld,st}matrix.sync.aligned.m8n8.{x1,x2,x4}{,.trans}.shared.b16")) {
    const std::size_t count = opcode[opcode.find(".x") + 2] - '0';
    const auto write = [&](Assembly& code, Operands in) {
      fill_tile(code, 4 * kCtaThreads);
      const Operand thread = code.special("tid.x");
      const Operand row = code.shared("tile", code.word("shl.b32", {code.word("xor.b32", {thread, 5}), 2}));
      const Operands loaded = fresh_registers(code, opcode[0] == 'l' ? count : 4);
      in.resize(count);
      code.add(opcode, opcode[0] == 'l' ? Operands{vector_of(loaded), row} : Operands{row, vector_of(in)});
      code.add("bar.sync", {0});
      if (opcode[0] == 's') code.add("ld.shared.v4.b32", {vector_of(loaded), row});
      return digest(code, loaded);
    };
    expect_same_bits(run_on_both({opcode, 32, write}, std::vector(4, any_words())));
  }
  expect_same_bits(run_on_both({"movmatrix.sync.aligned.m8n8.trans.b16", 32}, {any_words()}));
}

/// The operands are the registers of A, of B and of C, and `counts` says how many each has.
Operands multiply(Assembly& code, const std::string& opcode, const Operands& in, std::array<int, 3> counts,
                  unsigned width) {
  Operands d = fresh_registers(code, counts[2], width);
  const auto b = in.begin() + counts[0];
  const auto c = b + counts[1];
  code.add(opcode, {vector_of(d), vector_of({in.begin(), b}), vector_of({b, c}), vector_of({c, in.end()})});
  return d;
}

void compare_products(const std::string& pattern, std::array<int, 3> counts, const Domain& factors,
                      const Domain& sums) {
  std::vector<Domain> operands(counts[0] + counts[1], factors);
  operands.insert(operands.end(), counts[2], sums);
  for (const std::string& opcode : spellings("mma.sync.aligned." + pattern)) {
    const auto write = [&](Assembly& code, const Operands& in) {
      return digest(code, multiply(code, opcode, in, counts, sums.width), sums.width);
    };
    expect_same_bits(run_on_both({opcode, sums.width, write}, operands));
  }
}

TEST_F(Hardware, FragmentsOfFloats) {
  const Domain halves = small_integers(Type::f16);
  const Domain singles = small_integers(Type::f32);
  const Domain doubles = registers_of(Type::f64, [](Random& random) { return random.between(-999, 999) / 7.0; });
  compare_products("m8n8k4.{row,col}.{row,col}.f32.f16.f16.f32", {2, 2, 8}, halves, singles);
  compare_products("m8n8k4.{row,col}.{row,col}.f16.f16.f16.f16", {2, 2, 4}, halves, halves);
  compare_products("m16n8k8.row.col.f32.f16.f16.f32", {2, 1, 4}, halves, singles);
  compare_products("m16n8k16.row.col.f32.f16.f16.f32", {4, 2, 4}, halves, singles);
  compare_products("m16n8k16.row.col.f16.f16.f16.f16", {4, 2, 2}, halves, halves);
  compare_products("m16n8k8.row.col.f32.bf16.bf16.f32", {2, 1, 4}, small_integers(Type::bf16), singles);
  compare_products("m16n8k16.row.col.f32.bf16.bf16.f32", {4, 2, 4}, small_integers(Type::bf16), singles);
  compare_products("m16n8k4.row.col.f32.tf32.tf32.f32", {2, 1, 4}, singles, singles);
  compare_products("m16n8k8.row.col.f32.tf32.tf32.f32", {4, 2, 4}, singles, singles);
  compare_products("m8n8k4.row.col.f64.f64.f64.f64", {1, 1, 2}, doubles, doubles);
  compare_products("m16n8k8.row.col.f64.f64.f64.f64", {4, 2, 4}, doubles, doubles);
  compare_products("m16n8k32.row.col.f32.e4m3.e4m3.f32", {4, 2, 4}, small_integers(Type::e4m3), singles);
  compare_products("m16n8k32.row.col.f32.e5m2.e5m2.f32", {4, 2, 4}, small_integers(Type::e5m2), singles);
}

TEST_F(Hardware, FragmentsOfIntegers) {
  compare_products("m8n8k16.row.col.s32.{s8,u8}.s8.s32", {1, 1, 2}, any_words(), integers(32));
  compare_products("m16n8k16.row.col.s32.s8.u8.s32", {2, 1, 4}, any_words(), integers(32));
  compare_products("m16n8k32.row.col{,.satfinite}.s32.s8.s8.s32", {4, 2, 4}, any_words(), integers(32));
  compare_products("m8n8k32.row.col.s32.s4.u4.s32", {1, 1, 2}, any_words(), integers(32));
  compare_products("m16n8k64.row.col.s32.u4.s4.s32", {4, 2, 4}, any_words(), integers(32));
  compare_products("m8n8k128.row.col.s32.b1.b1.s32.{and,xor}.popc", {1, 1, 2}, any_words(), integers(32));
}

/// The offsets are in bytes, and `swizzle` is the field's code.
Operand descriptor(Assembly& code, Bits start, Bits leading, Bits stride, Bits swizzle) {
  const Operand tile = code.wide("cvt.u64.u32", {code.word("bfe.u32", {code.word("mov.u32", {"tile"}), 4, 14})});
  const Bits fields = start >> 4U | leading >> 4U << 16U | stride >> 4U << 32U | swizzle << 62U;
  return code.wide("add.s64", {tile, static_cast<std::int64_t>(fields)});
}

void multiply_by_warpgroup(Assembly& code, const std::string& opcode, const Operands& operands) {
  code.add("wgmma.fence.sync.aligned");
  code.add("wgmma.mma_async.sync.aligned." + opcode, operands);
  code.add("wgmma.commit_group.sync.aligned");
  code.add("wgmma.wait_group.sync.aligned", {0});
}

TEST_F(Hardware, WarpgroupLayouts) {
  for (const Bits swizzle : {0, 1, 2, 3}) {
    for (const int transposed : {0, 1}) {
      const auto write = [&](Assembly& code, const Operands& /*in*/) {
        fill_tile(code, kRows);
        Operands sums(16);
        for (Operand& sum : sums) sum = code.word("mov.b32", {1.0F});
        const Bits group = swizzle == 0 ? 256 : 2048 >> swizzle;
        const Bits leading = swizzle == 0 ? 128 : 2 * group;
        const Bits start = swizzle == 1 && transposed == 0 ? 32 : 0;
        multiply_by_warpgroup(
            code, "m64n32k16.f32.f16.f16",
            {vector_of(sums), descriptor(code, start, leading, group, swizzle),
             descriptor(code, 8192 + start, leading, group, swizzle), 1, 1, -1, transposed, transposed});
        return digest(code, sums);
      };
      const std::string name = fmt::format("wgmma with swizzle {} and transposition {}", swizzle, transposed);
      expect_same_bits(run_on_both({name, 32, write}, {small_integers(Type::f16)}));
    }
  }
}

/// Of the first element of D in a row's thread. The columns are four registers of A, two of B and four of C; the B of a
/// warpgroup is that of its first warp.
rounding::Enclosure first_sum(const std::vector<Column>& in, unsigned row, Type type, bool of_warpgroup) {
  const auto exactly = [](Number x) {
    return rounding::Enclosure::exactly(prove::Interval::of(static_cast<double>(x)));
  };
  const auto factor = [&](Bits bits) {
    const rounding::Enclosure x = exactly(decode(type, bits & ones(bit_size(type))));
    return type == Type::f32 ? rounding::after({term::Accuracy::tf32}, x, 0) : x;
  };
  const unsigned of_a = row / 4 * 4;
  const unsigned of_b = row - row % (of_warpgroup ? kCtaThreads : 32) + row % 4 * 8;
  std::vector addends{exactly(decode(Type::f32, in[6][row]))};
  for (unsigned i = 0; i < 8; ++i) {
    for (unsigned first = 0; first < 32; first += bit_size(type))
      addends.push_back(
          product(factor(in[i / 4 * 2][of_a + i % 4] >> first), factor(in[4 + i / 4][of_b + i % 4] >> first)));
  }
  return rounding::after_sum({.accuracy = term::Accuracy::matrix, .ulps = std::uint16_t(is_fp8(type) ? 14 : 24)},
                             addends);
}

Operand first_of_warpgroup(Assembly& code, const std::string& opcode, const Operands& in, Type type) {
  code.declare(".shared .align 128 .b32 tile[256]");
  const Operand thread = code.special("tid.x");
  code.add("st.shared.b32", {code.shared("tile", thread), in[4]});
  code.add("st.shared.b32", {code.shared("tile", code.word("add.u32", {thread, 128})), in[5]});
  code.add("fence.proxy.async");
  code.add("bar.sync", {0});
  Operands operands{vector_of({in.begin() + 6, in.end()}),
                    vector_of({in.begin(), in.begin() + 4}),
                    descriptor(code, 0, 512, 128, 0),
                    1,
                    1,
                    1};
  if (bit_size(type) == 16) operands.emplace_back(0);
  multiply_by_warpgroup(code, opcode, operands);
  return in[6];
}

TEST_F(Hardware, TensorCoresAreWithinTheModel) {
  const auto spread = [](Random& random) {
    return std::ldexp(random.between(-300000, 999999) / 1e6, random.between(-5, 6));
  };
  for (const auto& [name, of_factors] : {std::pair{"f16", Type::f16},
                                         {"bf16", Type::bf16},
                                         {"tf32", Type::f32},
                                         {"e4m3", Type::e4m3},
                                         {"e5m2", Type::e5m2}}) {
    const Type type = of_factors;
    std::vector<Domain> operands(6, registers_of(type, spread));
    operands.insert(operands.end(), 4, registers_of(Type::f32, spread));
    const std::string mma =
        fmt::format("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32", 256 / bit_size(type), name);
    const std::string wgmma = fmt::format("m64n8k{0}.f32.{1}.{1}", 256 / bit_size(type), name);
    for (const bool of_warpgroup : {false, true}) {
      const auto write = [&](Assembly& code, const Operands& in) {
        return of_warpgroup ? first_of_warpgroup(code, wgmma, in, type) : multiply(code, mma, in, {4, 2, 4}, 32)[0];
      };
      const Outcome outcome = run_on_both({of_warpgroup ? "wgmma." + wgmma : mma, 32, write}, operands);
      expect_within(outcome, Type::f32, [&](unsigned row) { return first_sum(outcome.in, row, type, of_warpgroup); });
    }
  }
}

}  // namespace
}  // namespace kerneq::testing
