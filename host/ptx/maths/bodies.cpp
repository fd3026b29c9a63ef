#include "ptx/maths/bodies.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

namespace kerneq::ptx::maths {
namespace {

/// The parameters are %a, %b, %c and %d, and the result is %r. The code may also use the predicate %p, the
/// 32-bit registers %i and %j, and %x, %y and %z, which are as wide as %a.
struct Body {
  /// The width of the result, and then of each parameter: h for 16 bits, w for 32 and l for 64. v is no result.
  std::string widths;
  std::string code;
};

using Bodies = std::map<std::string, Body, std::less<>>;

struct Row {
  std::string_view name;
  std::string_view widths;
  std::string_view code;
};

constexpr Row kPlainRows[] = {
    {"abs", "ww", "abs.s32 %r, %a;"},
    {"llabs", "ll", "abs.s64 %r, %a;"},
    {"brev", "ww", "brev.b32 %r, %a;"},
    {"brevll", "ll", "brev.b64 %r, %a;"},
    {"clz", "ww", "clz.b32 %r, %a;"},
    {"clzll", "wl", "clz.b64 %r, %a;"},
    {"popc", "ww", "popc.b32 %r, %a;"},
    {"popcll", "wl", "popc.b64 %r, %a;"},
    {"ffs", "ww", "brev.b32 %x, %a; bfind.shiftamt.u32 %i, %x; add.s32 %r, %i, 1;"},
    {"ffsll", "wl", "brev.b64 %x, %a; bfind.shiftamt.u64 %i, %x; add.s32 %r, %i, 1;"},
    {"byte_perm", "wwww", "and.b32 %i, %c, 0x7777; prmt.b32 %r, %a, %b, %i;"},
    {"llmax", "lll", "max.s64 %r, %a, %b;"},
    {"llmin", "lll", "min.s64 %r, %a, %b;"},
    {"ullmax", "lll", "max.u64 %r, %a, %b;"},
    {"ullmin", "lll", "min.u64 %r, %a, %b;"},
    {"float_as_int", "ww", "mov.b32 %r, %a;"},
    {"float_as_uint", "ww", "mov.b32 %r, %a;"},
    {"int_as_float", "ww", "mov.b32 %r, %a;"},
    {"uint_as_float", "ww", "mov.b32 %r, %a;"},
    {"double_as_longlong", "ll", "mov.b64 %r, %a;"},
    {"longlong_as_double", "ll", "mov.b64 %r, %a;"},
    {"double2hiint", "wl", "mov.b64 {%i, %r}, %a;"},
    {"double2loint", "wl", "mov.b64 {%r, %i}, %a;"},
    {"hiloint2double", "lww", "mov.b64 %r, {%b, %a};"},
    {"float2half_rn", "hw", "cvt.rn.ftz.f16.f32 %r, %a;"},
    {"half2float", "wh", "cvt.f32.f16 %r, %a;"},
    {"saturatef", "ww", "cvt.ftz.sat.f32.f32 %r, %a;"},
    {"rcp64h", "ll", "rcp.approx.ftz.f64 %r, %a;"},
    {"fast_sincosf", "vwll",
     "call (%x), __nv_fast_sinf, (%a); st.f32 [%b], %x; call (%x), __nv_fast_cosf, (%a); st.f32 [%c], %x;"},
};

/// For signed integers, and with a "u" before the name for unsigned ones. $S is s or u.
constexpr Row kIntegerRows[] = {
    {"max", "www", "max.$S32 %r, %a, %b;"},
    {"min", "www", "min.$S32 %r, %a, %b;"},
    {"mulhi", "www", "mul.hi.$S32 %r, %a, %b;"},
    {"mul64hi", "lll", "mul.hi.$S64 %r, %a, %b;"},
    {"mul24", "www", "mul24.lo.$S32 %r, %a, %b;"},
    {"sad", "wwww", "sad.$S32 %r, %a, %b, %c;"},
    {"hadd", "www", "and.b32 %x, %a, %b; xor.b32 %y, %a, %b; shr.$S32 %y, %y, 1; add.s32 %r, %x, %y;"},
    {"rhadd", "www", "or.b32 %x, %a, %b; xor.b32 %y, %a, %b; shr.$S32 %y, %y, 1; sub.s32 %r, %x, %y;"},
};

/// For floats and for doubles, with the words of `float_words`.
constexpr Row kFloatRows[] = {
    {"fma$f", "$w$w$w$w", "fma.rn$ftz.f$N %r, %a, %b, %c;"},
    {"fdim$f", "$w$w$w", "sub.rn$ftz.f$N %x, %a, %b; setp.le.f$N %p, %a, %b; selp.f$N %r, 0.0, %x, %p;"},
    {"llrint$f", "l$w", "cvt.rni.s64.f$N %r, %a;"},
    {"llround$f", "l$w", "call (%x), __nv_round$f, (%a); cvt.rzi.s64.f$N %r, %x;"},
    {"isnan$t", "w$w", "setp.nan.f$N %p, %a, %a; selp.s32 %r, 1, 0, %p;"},
    {"isinf$t", "w$w", "abs.f$N %x, %a; setp.eq.f$N %p, %x, $inf; selp.s32 %r, 1, 0, %p;"},
    {"$isfinite", "w$w", "abs.f$N %x, %a; setp.lt.f$N %p, %x, $inf; selp.s32 %r, 1, 0, %p;"},
    {"signbit$t", "w$w", "setp.lt.s$N %p, %a, 0; selp.s32 %r, 1, 0, %p;"},
    // A tag gives the NaN a payload, which is not modelled.
    {"nan$f", "$wl",
     "setp.eq.u64 %p, %a, 0; @%p bra end; ld.u8 %i, [%a]; setp.ne.u32 %p, %i, 0; @%p trap; end: mov.b$N %r, $quiet;"},
    {"sincos$f", "v$wll",
     "call (%x), __nv_sin$f, (%a); st.f$N [%b], %x; call (%x), __nv_cos$f, (%a); st.f$N [%c], %x;"},
    {"sincospi$f", "v$wll",
     "call (%x), __nv_sinpi$f, (%a); st.f$N [%b], %x; call (%x), __nv_cospi$f, (%a); st.f$N [%c], %x;"},
    {"modf$f", "$w$wl", R"(
       cvt.rzi.f$N.f$N %x, %a; st.f$N [%b], %x;
       sub.rn.f$N %y, %a, %x; copysign.f$N %z, %a, 0.0; setp.eq.f$N %p, %a, %x; selp.f$N %r, %z, %y, %p;)"},
    // The quotient's last three bits are those of what is left after whole multiples of 8 b.
    {"remquo$f", "$w$w$wl", R"(
       mul.rn.f$N %x, %b, 8.0; call (%y), __nv_fmod$f, (%a, %x); call (%r), __nv_remainder$f, (%a, %b);
       sub.rn.f$N %y, %y, %r; div.rn.f$N %y, %y, %b; cvt.rni.s32.f$N %i, %y; rem.s32 %i, %i, 8;
       setp.nan.f$N %p, %r, %r; selp.s32 %i, 0, %i, %p; st.s32 [%c], %i;)"},
    {"ilogb$f", "w$w", R"(
       and.b$N %x, %a, $magnitude; shr.u$N %y, %x, $fraction; cvt.u32.u$N %r, %y; setp.eq.u32 %p, %r, 0;
       bfind.u$N %i, %x; add.s32 %i, %i, 1 - $fraction; selp.s32 %r, %i, %r, %p; sub.s32 %r, %r, $bias;
       setp.eq.u$N %p, %x, $exponent; selp.b32 %r, 0x7fffffff, %r, %p;
       setp.lt.u$N %p, %x, $least; setp.gt.or.u$N %p, %x, $exponent, %p; selp.b32 %r, 0x80000000, %r, %p;)"},
    {"logb$f", "$w$w", R"(
       call (%i), __nv_ilogb$f, (%a); cvt.rn.f$N.s32 %r, %i;
       neg.f$N %x, $inf; setp.eq.b32 %p, %i, 0x80000000; selp.f$N %r, %x, %r, %p;
       abs.f$N %x, %a; setp.lt.f$N %p, %x, $inf; selp.f$N %r, %r, %x, %p;)"},
    {"frexp$f", "$w$wl", R"(
       call (%i), __nv_ilogb$f, (%a); add.s32 %i, %i, 1;
       setp.eq.b32 %p, %i, 0x80000000; setp.eq.or.b32 %p, %i, 0x80000001, %p; selp.s32 %i, 0, %i, %p;
       st.s32 [%b], %i; neg.s32 %j, %i; call (%r), __nv_ldexp$f, (%a, %j);)"},
    {"nextafter$f", "$w$w$w", R"(
       and.b$N %x, %a, $magnitude; setp.lt.u$N %p, %x, $least; xor.b$N %x, %a, %x; selp.b$N %a, %x, %a, %p;
       and.b$N %x, %b, $magnitude; setp.lt.u$N %p, %x, $least; xor.b$N %x, %b, %x; selp.b$N %b, %x, %b, %p;
       setp.lt.f$N %p, %a, %b; setp.lt.xor.f$N %p, %a, 0.0, %p; selp.s$N %x, 1, -1, %p; add.s$N %r, %a, %x;
       and.b$N %x, %b, ~$magnitude; or.b$N %x, %x, $least; setp.eq.f$N %p, %a, 0.0; selp.b$N %r, %x, %r, %p;
       setp.eq.f$N %p, %a, %b; selp.b$N %r, %b, %r, %p;
       and.b$N %x, %r, $magnitude; setp.lt.u$N %p, %x, $least; xor.b$N %x, %r, %x; selp.b$N %r, %x, %r, %p;
       setp.nan.f$N %p, %a, %b; selp.b$N %r, $quiet, %r, %p;)"},
};

/// Likewise. With an "r" before its name, each gives the reciprocal.
constexpr Row kNormRows[] = {
    {"norm3d$f", "$w$w$w$w", "call (%x), __nv_hypot$f, (%a, %b); call (%r), __nv_hypot$f, (%x, %c);"},
    {"norm4d$f", "$w$w$w$w$w", "call (%x), __nv_norm3d$f, (%a, %b, %c); call (%r), __nv_hypot$f, (%x, %d);"},
    {"norm$f", "$wwl", R"(
       .reg .b$N %next; .reg .b64 %at; mov.f$N %r, 0.0; mov.b64 %at, %b; mov.b32 %i, %a;
       more: setp.le.s32 %p, %i, 0; @%p bra end;
       ld.f$N %next, [%at]; call (%r), __nv_hypot$f, (%r, %next); add.s64 %at, %at, $N / 8; sub.s32 %i, %i, 1; bra more;
       end:)"},
};

/// Likewise, and for each rounding, which is $R in a name and $m in an instruction.
constexpr Row kRoundedRows[] = {
    {"$tadd_$R", "$w$w$w", "add.$m$ftz.f$N %r, %a, %b;"},
    {"$tsub_$R", "$w$w$w", "sub.$m$ftz.f$N %r, %a, %b;"},
    {"$tmul_$R", "$w$w$w", "mul.$m$ftz.f$N %r, %a, %b;"},
    {"$tdiv_$R", "$w$w$w", "div.$m$ftz.f$N %r, %a, %b;"},
    {"$trcp_$R", "$w$w", "rcp.$m$ftz.f$N %r, %a;"},
    {"$tsqrt_$R", "$w$w", "sqrt.$m$ftz.f$N %r, %a;"},
    {"fma$f_$R", "$w$w$w$w", "fma.$m$ftz.f$N %r, %a, %b, %c;"},
    {"$T2int_$R", "w$w", "cvt.$mi$ftz.s32.f$N %r, %a;"},
    {"$T2uint_$R", "w$w", "cvt.$mi$ftz.u32.f$N %r, %a;"},
    {"$T2ll_$R", "l$w", "cvt.$mi$ftz.s64.f$N %r, %a;"},
    {"$T2ull_$R", "l$w", "cvt.$mi$ftz.u64.f$N %r, %a;"},
    {"int2$T_$R", "$ww", "cvt.$m.f$N.s32 %r, %a;"},
    {"uint2$T_$R", "$ww", "cvt.$m.f$N.u32 %r, %a;"},
    {"ll2$T_$R", "$wl", "cvt.$m.f$N.s64 %r, %a;"},
    {"ull2$T_$R", "$wl", "cvt.$m.f$N.u64 %r, %a;"},
    {"double2float_$R", "wl", "cvt.$m.ftz.f32.f64 %r, %a;"},
    {"fmaf_ieee_$R", "wwww", "fma.$m.f32 %r, %a, %b, %c;"},
};

using Words = std::vector<std::pair<std::string, std::string>>;

/// $least is the least magnitude that is not flushed.
Words float_words(bool is_double) {
  struct Word {
    std::string_view name, of_floats, of_doubles;
  };
  constexpr Word kWords[] = {{"$N", "32", "64"},
                             {"$T", "float", "double"},
                             {"$t", "f", "d"},
                             {"$f", "f", ""},
                             {"$w", "w", "l"},
                             {"$ftz", ".ftz", ""},
                             {"$isfinite", "finitef", "isfinited"},
                             {"$inf", "0f7f800000", "0d7ff0000000000000"},
                             {"$quiet", "0x7fc00000", "0x7ff8000000000000"},
                             {"$exponent", "0x7f800000", "0x7ff0000000000000"},
                             {"$magnitude", "0x7fffffff", "0x7fffffffffffffff"},
                             {"$least", "0x800000", "1"},
                             {"$fraction", "23", "52"},
                             {"$bias", "127", "1023"}};
  Words words;
  for (const Word& word : kWords) words.emplace_back(word.name, is_double ? word.of_doubles : word.of_floats);
  return words;
}

void add_body(Bodies& bodies, std::string_view prefix, const Row& row, const Words& words, std::string_view last = "") {
  const auto filled = [&](std::string_view text) { return absl::StrReplaceAll(std::string(text), words); };
  bodies[fmt::format("__nv_{}{}", prefix, filled(row.name))] = {filled(row.widths), filled(row.code) + filled(last)};
}

Bodies make_bodies() {
  constexpr std::string_view kReciprocal = "rcp.rn$ftz.f$N %r, %r;";
  Bodies bodies;
  for (const Row& row : kPlainRows) add_body(bodies, "", row, {});
  for (const Row& row : kIntegerRows) {
    add_body(bodies, "", row, {{"$S", "s"}});
    add_body(bodies, "u", row, {{"$S", "u"}});
  }
  for (const bool is_double : {false, true}) {
    const Words words = float_words(is_double);
    for (const Row& row : kFloatRows) add_body(bodies, "", row, words);
    for (const Row& row : kNormRows) {
      add_body(bodies, "", row, words);
      add_body(bodies, "r", row, words, kReciprocal);
    }
    for (const auto& [name, modifier] : Words{{"rn", "rn"}, {"rz", "rz"}, {"ru", "rp"}, {"rd", "rm"}}) {
      Words rounded = words;
      rounded.insert(rounded.end(), {{"$R", name}, {"$m", modifier}});
      for (const Row& row : kRoundedRows) add_body(bodies, "", row, rounded);
    }
  }
  return bodies;
}

const Bodies& all_bodies() {
  static const Bodies bodies = make_bodies();
  return bodies;
}

std::string declaration_of(char width, std::string_view names) {
  return fmt::format(".reg .b{} {}", width == 'h' ? 16 : width == 'w' ? 32 : 64, names);
}

/// Of the functions that `code` calls, each of which has a result. Only the number of their parameters counts.
std::string callees_of(std::string_view code) {
  std::map<std::string_view, std::string> parameters;
  for (std::size_t at = code.find("__nv_"); at != std::string_view::npos; at = code.find("__nv_", at + 1)) {
    const std::size_t end = code.find(',', at);
    std::string list = ".reg .b32 %first";
    for (std::size_t next = end + 1; code[next] != ')'; ++next) {
      if (code[next] == ',') list += fmt::format(", .reg .b32 %at{}", next);
    }
    parameters[code.substr(at, end - at)] = list;
  }
  std::string text;
  for (const auto& [symbol, list] : parameters) text += fmt::format(".func (.reg .b32 %r) {}({});\n", symbol, list);
  return text;
}

}  // namespace

std::optional<Function> library_body(std::string_view symbol, const Budget& budget) {
  if (!symbol.starts_with("__nv_")) return std::nullopt;
  const auto found = all_bodies().find(symbol);
  if (found == all_bodies().end()) return std::nullopt;
  const auto& [widths, code] = found->second;
  std::string parameters;
  for (std::size_t i = 1; i < widths.size(); ++i)
    parameters += (i > 1 ? ", " : "") + declaration_of(widths[i], fmt::format("%{}", "abcd"[i - 1]));
  const std::string text = fmt::format(
      ".version 8.0\n.target sm_80\n.address_size 64\n{}.func {} {}({}) {{\n.reg .pred %p; .reg .b32 %i, %j; {};\n"
      "{}\nret;\n}}",
      callees_of(code), widths[0] == 'v' ? "" : fmt::format("({})", declaration_of(widths[0], "%r")), symbol,
      parameters, declaration_of(widths[1], "%x, %y, %z"), code);
  return std::move(parse(text, "libdevice", budget).functions.back());
}

}  // namespace kerneq::ptx::maths
