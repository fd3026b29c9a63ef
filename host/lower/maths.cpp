#include "lower/maths.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

namespace kerneq::lower {
namespace {

/// Functions with the same parameters, where `T` is their float type.
struct Family {
  std::string_view parameters;
  std::string_view arguments;
  std::string_view in_both_types;  ///< "exp" stands for `__nv_expf` and `__nv_exp`
  std::string_view float_only;
  std::string_view double_only;
};

constexpr std::array kFamilies{
    Family{"T a", "a",
           "exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin acos atan sinh cosh tanh "
           "asinh acosh atanh erf erfc erfcx erfinv erfcinv normcdf normcdfinv cbrt rcbrt tgamma lgamma "
           "j0 j1 y0 y1 cyl_bessel_i0 cyl_bessel_i1 round",
           "fast_expf fast_exp10f fast_logf fast_log10f fast_tanf fast_tanhf frsqrt_rn", "rsqrt"},
    Family{"T a, T b", "a, b", "pow atan2 hypot rhypot fmod remainder", "fast_powf"},
    Family{"T a, T b, T c", "a, b, c", "norm3d rnorm3d"},
    Family{"T a, T b, T c, T d", "a, b, c, d", "norm4d rnorm4d"},
    Family{"T a, int n", "a, n", "powi ldexp scalbn"},
    Family{"int n, T a", "n, a", "jn yn"},
};

constexpr std::string_view kStub = R"(
extern "C" __device__ __attribute__((const)) T __kerneq_opaque_{0}({1});
extern "C" __device__ __attribute__((noinline)) T __nv_{0}({1}) {{ return __kerneq_opaque_{0}({2}); }})";

constexpr std::string_view kSineAndCosine = R"(
extern "C" __device__ __attribute__((always_inline)) void __nv_sincos{0}(T a, T* s, T* c) {{
  *s = __nv_sin{0}(a);
  *c = __nv_cos{0}(a);
}})";

std::string stubs(bool is_float) {
  const std::string suffix = is_float ? "f" : "";
  const auto names = [](std::string_view list) -> std::vector<std::string> {
    return absl::StrSplit(std::string(list), ' ', absl::SkipEmpty());
  };
  std::string text = fmt::format("\nnamespace __kerneq_{0} {{\nusing T = {0};", is_float ? "float" : "double");
  for (const Family& family : kFamilies) {
    std::vector<std::string> functions = names(is_float ? family.float_only : family.double_only);
    for (const std::string& name : names(family.in_both_types)) functions.push_back(name + suffix);
    for (const std::string& name : functions) text += fmt::format(kStub, name, family.parameters, family.arguments);
  }
  return text + fmt::format(kSineAndCosine, suffix) + fmt::format(kSineAndCosine, "pi" + suffix) + "\n}";
}

/// A declaration or definition of a function, as nvcc lays it out, or else one line.
struct Piece {
  std::string_view text;
  std::string_view function;
};

Piece next_piece(std::string_view ptx) {
  const std::string_view line = ptx.substr(0, std::min(ptx.find('\n'), ptx.size() - 1) + 1);
  constexpr std::string_view kComment = "\t// .globl\t";
  if (line.starts_with(kComment)) return {line, line.substr(kComment.size(), line.size() - kComment.size() - 1)};
  if (!line.starts_with(".visible .func") && !line.starts_with(".extern .func")) return {line};
  const std::size_t start = line.rfind(' ') + 1;
  const std::string_view name = line.substr(start, line.find_first_of("(\n", start) - start);
  if (!name.starts_with("__kerneq_opaque_") && !name.starts_with("__nv_")) return {line};
  const std::size_t end = line.ends_with("(\n") ? ptx.find("\n}\n") : ptx.find("\n;\n");
  if (end == std::string_view::npos) return {line};
  return {ptx.substr(0, end + 3), name};
}

bool is_from_prelude(std::string_view function) {
  return function.starts_with("__kerneq_opaque_") ||
         (function.starts_with("__nv_") && maths_prelude().find(fmt::format(" {}(", function)) != std::string::npos);
}

}  // namespace

const std::string& maths_prelude() {
  static const std::string prelude =
      fmt::format("#pragma GCC system_header\n#if defined(__CUDA_ARCH__) && !defined({}){}{}\n#endif\n",
                  kWithoutPrelude, stubs(true), stubs(false));
  return prelude;
}

std::string cut_maths_stubs(std::string_view ptx) {
  std::string rest;
  std::vector<Piece> definitions;
  std::size_t first_cut = std::string::npos;
  while (!ptx.empty()) {
    const Piece piece = next_piece(ptx);
    ptx.remove_prefix(piece.text.size());
    if (!is_from_prelude(piece.function)) {
      rest += piece.text;
      continue;
    }
    first_cut = std::min(first_cut, rest.size());
    if (piece.text.ends_with("}\n")) definitions.push_back(piece);
  }

  std::string declarations;
  for (const auto& [text, function] : definitions) {
    if (rest.find(fmt::format("\t{},", function)) == std::string::npos &&
        rest.find(fmt::format(" {};", function)) == std::string::npos) {
      continue;
    }
    const std::size_t start = text.find(".func");
    declarations += fmt::format(".extern {};\n", text.substr(start, text.find("\n{") - start));
  }
  return declarations.empty() ? rest : rest.insert(first_cut, declarations);
}

}  // namespace kerneq::lower
