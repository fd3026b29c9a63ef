// Instructions of one thread.
#include "exec/instructions/accuracy.h"
#include "exec/machine/format.h"
#include "exec/machine/functions.h"
#include "hardware/forms.h"
#include "rounding/stamps.h"

namespace kerneq::testing {
namespace {

/// The last modifier, or the one that is `back` places before it.
std::string modifier(std::string opcode, int back = 0) {
  for (; back > 0; --back) opcode.erase(opcode.rfind('.'));
  return opcode.substr(opcode.rfind('.') + 1);
}

Domain domain_for(const std::string& opcode, char letter) {
  if (letter == 'p') return predicates();
  if (letter == 'a') return amounts();
  if (letter == 'w') return integers(32);
  Domain domain = domain_of(modifier(opcode, letter == 'D' ? 1 : 0));
  if (letter == 'W') return integers(2 * domain.width);
  if (letter == 'N') std::erase(domain.values, 0);
  return domain;
}

/// `letters` has one for the result and one for each operand: T is the last type that the opcode names, D the one
/// before it, W twice as wide as T, N a T other than 0, w a word, a an amount to shift by, and p a predicate.
Outcome run_instruction(const std::string& opcode, std::string_view letters, const Operands& immediates = {}) {
  std::vector<Domain> operands;
  for (const char letter : letters.substr(1)) operands.push_back(domain_for(opcode, letter));
  return run_on_both({opcode, domain_for(opcode, letters[0]).width, immediates}, operands);
}

void compare(const std::string& pattern, std::string_view letters, const Operands& immediates = {}) {
  for (const std::string& opcode : spellings(pattern)) expect_same_bits(run_instruction(opcode, letters, immediates));
}

TEST_F(Hardware, SingleArithmetic) {
  compare("{add,sub,mul}{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", "TTT");
  compare("fma.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32", "TTTT");
  compare("mad.rn.f32", "TTTT");
  compare("div.{rn,rz,rm,rp}{,.ftz}.f32", "TTT");
  compare("{rcp,sqrt}.{rn,rz,rm,rp}{,.ftz}.f32", "TT");
}

TEST_F(Hardware, DoubleArithmetic) {
  compare("{add,sub,mul,div}.{rn,rz,rm,rp}.f64", "TTT");
  compare("fma.{rn,rz,rm,rp}.f64", "TTTT");
  compare("{rcp,sqrt}.{rn,rz,rm,rp}.f64", "TT");
}

TEST_F(Hardware, HalfArithmetic) {
  compare("{add,sub,mul}{,.ftz}{,.sat}.{f16,f16x2}", "TTT");
  compare("{add,sub,mul}.{bf16,bf16x2}", "TTT");
  compare("fma.rn{,.ftz}{,.sat,.relu}.{f16,f16x2}", "TTTT");
  compare("fma.rn{,.relu}.{bf16,bf16x2}", "TTTT");
}

TEST_F(Hardware, SignsAndExtrema) {
  compare("{neg,abs}.{f32,f64,f16,f16x2,bf16,bf16x2,ftz.f32,ftz.f16,ftz.f16x2}", "TT");
  compare("copysign.{f32,f64}", "TTT");
  compare("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.{f32,f16,f16x2}", "TTT");
  compare("{min,max}{,.NaN}{,.xorsign.abs}.{bf16,bf16x2}", "TTT");
  compare("{min,max}.f64", "TTT");
}

TEST_F(Hardware, Comparisons) {
  compare("setp.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}.{f32,ftz.f32,f64,f16,bf16}", "pTT");
  compare("setp.{eq,ne,lt,le,gt,ge}.{s16,u32,s32,s64}", "pTT");
  compare("setp.{lo,ls,hi,hs}.{u16,u64}", "pTT");
  compare("setp.lt.{and,or,xor}.{s32,f32,ftz.f16}", "pTTp");
  compare("set.{lt,neu}.{u32,s32,f32,f16,bf16}.{f32,f64}", "DTT");
  compare("set.{lt,neu}{,.ftz}.{u32.f16,u16.f16,f16.f16,u32.f16x2,f16x2.f16x2}", "DTT");
  compare("set.{lt,neu}.{u32,bf16x2}.bf16x2", "DTT");
  compare("set.ge.{u32,f32}.{s32,u64}", "DTT");
  compare("testp.{finite,infinite,number,notanumber}.{f32,f64}", "pT");
  compare("selp.{b16,f32,f64}", "TTTp");
  compare("slct.{b32,f32,f64}.{s32,f32}", "DDDT");
  compare("slct.ftz.b32.f32", "DDDT");
}

TEST_F(Hardware, ConversionsBetweenFloats) {
  compare("cvt.{rn,rz,rm,rp}{,.ftz}{,.sat}.{f32.f64,f16.f32}", "DT");
  compare("cvt.{rn,rz,rm,rp}.{f16.f64,bf16.f64,bf16.f32,ftz.bf16.f32}", "DT");
  compare("cvt{,.ftz}{,.sat}.{f32.f32,f64.f32,f32.f16}", "DT");
  compare("cvt.{f64.f16,f32.bf16,ftz.f32.bf16,f64.bf16,sat.f64.f64,sat.f16.f16,rn.f16.bf16,rn.bf16.f16}", "DT");
  compare("cvt.{rni,rzi,rmi,rpi}.{f32.f32,ftz.f32.f32,sat.f32.f32,f64.f64,f16.f16,bf16.bf16}", "DT");
  compare("cvt.{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32", "DT");
  compare("cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32", "DTT");
  compare("cvt.{rna,rna.satfinite,rn,rz,rn.relu,rz.relu}.tf32.f32", "DT");
  compare("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "DTT");
  compare("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2", "DT");
  compare("cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", "DT");
}

TEST_F(Hardware, ConversionsToIntegers) {
  compare("cvt.{rni,rzi,rmi,rpi}.{s8,u8,s16,u16,s32,u32,s64,u64}.{f16,f32,f64}", "DT");
  compare("cvt.{rni,rzi,rmi,rpi}.{s16,u16,s32,u32,s64,u64}.bf16", "DT");
  compare("cvt.{rmi,rpi}.ftz{,.sat}.{s32,u64}.f32", "DT");
}

TEST_F(Hardware, ConversionsFromIntegers) {
  compare("cvt.{rn,rz,rm,rp}.{f16,bf16,f32,f64}.{s16,u16,s32,u32,s64,u64}", "DT");
  compare("cvt.rn{,.sat}.{f16,f32}.{s8,u8}", "DT");
  compare("cvt.{s8,u8,s16,u16,s32,u32,s64,u64}.{s8,u8,s16,u16,s32,u32,s64,u64}", "DT");
  compare("cvt.sat.{s8,u8,s16,u16}.{s32,u32,s64,u64}", "DT");
  compare("cvt.sat.{s32.u32,u32.s32,s32.s64,u32.s64,s32.u64,u32.u64,s64.u64,u64.s64,u64.s8,u32.s16}", "DT");
}

TEST_F(Hardware, IntegerArithmetic) {
  compare("{add,sub,mul.lo,mul.hi,min,max}.{s16,u16,s32,u32,s64,u64}", "TTT");
  compare("{div,rem}.{s16,u16,s32,u32,s64,u64}", "TTN");
  compare("{mad.lo,mad.hi,sad}.{s16,u16,s32,u32,s64,u64}", "TTTT");
  compare("mul.wide.{s16,u16,s32,u32}", "WTT");
  compare("mad.wide.{s16,u16,s32,u32}", "WTTW");
  compare("{add.sat,sub.sat,min.relu,max.relu}.s32", "TTT");
  compare("{add,min,max}.{s16x2,u16x2}", "TTT");
  compare("{min,max}.relu.s16x2", "TTT");
  compare("{neg,abs}.{s16,s32,s64}", "TT");
  compare("mul24.{lo,hi}.{s32,u32}", "TTT");
  compare("mad24.{lo,hi}.{s32,u32}", "TTTT");
  compare("{mad,mad24}.hi.sat.s32", "TTTT");
  compare("{dp4a,dp2a.lo,dp2a.hi}.{s32,u32}.{s32,u32}", "TTTT");
  for (const std::string& name : spellings("{add,sub}.{u32,s32}")) {
    const auto chain = [&](Assembly& code, const Operands& in) {
      const std::string op = name.substr(0, 3);
      code.word(op + ".cc" + name.substr(3), {in[0], in[1]});
      const Operand middle = code.word(op + "c.cc" + name.substr(3), {in[1], in[2]});
      return code.wide("mov.b64", {vector_of({middle, code.word(op + "c" + name.substr(3), {in[2], in[0]})})});
    };
    expect_same_bits(run_on_both({"carries of " + name, 64, chain}, std::vector(3, integers(32))));
  }
}

TEST_F(Hardware, Bits) {
  compare("{and,or,xor}.{pred,b16,b32,b64}", "TTT");
  compare("{not,cnot}.{b16,b32,b64}", "TT");
  compare("{shl.b,shr.u,shr.s}{16,32,64}", "TTa");
  compare("shf.{l,r}.{clamp,wrap}.b32", "TTTa");
  compare("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "wwww");
  compare("bfe.{u32,s32,u64,s64}", "TTaa");
  compare("bfi.{b32,b64}", "TTTaa");
  compare("szext.{clamp,wrap}.{s32,u32}", "TTa");
  compare("bmsk.{clamp,wrap}.b32", "Taa");
  compare("{popc,clz}.{b32,b64}", "wT");
  compare("bfind{,.shiftamt}.{u32,s32,u64,s64}", "wT");
  compare("brev.{b32,b64}", "TT");
  for (const int table : {0x00, 0x1b, 0x6a, 0x96, 0xca, 0xe8, 0xfe}) compare("lop3.b32", "TTTT", {table});
}

/// Each thread has a cell of its own, which starts as the first operand and ends as the result.
void compare_atomics(const std::string& pattern) {
  for (const std::string& opcode : spellings(pattern)) {
    const Domain domain = domain_of(modifier(opcode));
    const auto update = [&](Assembly& code, Operands in) {
      const bool is_shared = opcode.find(".shared") != std::string::npos;
      if (is_shared) code.declare(fmt::format(".shared .align 8 .b8 own[{}]", 8 * kCtaThreads));
      const Operand cell = is_shared ? code.shared("own", code.word("shl.b32", {code.special("tid.x"), 1}))
                                     : code.element("cells", code.global_thread(), 8);
      const std::string access = fmt::format("volatile.{}.b{}", is_shared ? "shared" : "global", domain.width);
      code.add("st." + access, {cell, std::exchange(in[0], cell)});
      if (opcode.starts_with("atom")) in.insert(in.begin(), code.fresh(domain.width));
      code.add(opcode, in);
      return code.make(domain.width, "ld." + access, {cell});
    };
    const std::size_t count = modifier(opcode, 1) == "cas" ? 3 : 2;
    expect_same_bits(run_on_both({opcode, domain.width, update}, std::vector(count, domain)));
  }
}

TEST_F(Hardware, Atomics) {
  compare_atomics("{atom,red}.{global,shared}.add.{f32,f64,noftz.f16,noftz.f16x2,noftz.bf16,noftz.bf16x2}");
  compare_atomics("{atom,red}.{global,shared}.{add.u32,add.u64,inc.u32,dec.u32,and.b32,or.b64,xor.b32}");
  compare_atomics("atom.{global,shared}.{min,max}.{s32,u32,s64,u64}");
  compare_atomics("atom.{global,shared}.{exch.b32,exch.b64,cas.b16,cas.b32,cas.b64}");
  for (const std::string& opcode : spellings("red.global.{add,min,max}.noftz.v2.{f16,bf16}")) {
    const auto update = [&](Assembly& code, const Operands& in) {
      const Operand cell = code.element("cells", code.global_thread(), 8);
      code.add("st.volatile.global.v2.b16", {cell, vector_of({in[0], in[2]})});
      code.add(opcode, {cell, vector_of({in[1], in[0]})});
      return code.word("ld.volatile.global.b32", {cell});
    };
    expect_same_bits(run_on_both({opcode, 32, update}, std::vector(3, domain_of(modifier(opcode)))));
  }
}

void expect_approximations(const std::string& pattern, Type type) {
  const exec::FloatFormat format(type);
  for (const std::string& opcode : spellings(pattern)) {
    const std::string name = opcode.substr(0, opcode.find('.'));
    const bool flushes = modifier(opcode, 1) == "ftz";
    const term::Stamp stamp =
        exec::stamp_of_instruction(ptx::opcode_named(name), {type, Rounding::nearest, true, flushes});
    const exec::MachineFunction& function =
        *exec::machine_function(opcode.starts_with("div.approx") ? "fast_div" : name);
    const Outcome outcome = run_instruction(opcode, name == "div" ? "TTT" : "TT");
    expect_within(outcome, type, [&](unsigned row) {
      const auto read = [&](const Column& in) { return format.value(flushes ? format.flushed(in[row]) : in[row]); };
      const double x = read(outcome.in.front());
      const double exact = function.compute(x, read(outcome.in.back()), 0);
      if (!std::isfinite(exact)) return rounding::Enclosure::exactly({exact, exact});
      return rounding::after(stamp, rounding::Enclosure::exactly(prove::Interval::of(exact)), std::fabs(x));
    });
  }
}

TEST_F(Hardware, ApproximationsAreWithinTheModel) {
  expect_approximations("{rcp,sqrt,rsqrt,ex2,lg2,sin,cos,div}.approx{,.ftz}.f32", Type::f32);
  expect_approximations("{tanh.approx,div.full,div.full.ftz}.f32", Type::f32);
  expect_approximations("{ex2,tanh}.approx.f16", Type::f16);
  expect_approximations("{ex2.approx.ftz,tanh.approx}.bf16", Type::bf16);
}

}  // namespace
}  // namespace kerneq::testing
