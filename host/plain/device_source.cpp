#include "plain/device_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/budget.h"
#include "lower/own_lines.h"
#include "plain/declarations.h"

namespace kerneq::plain {
namespace {

constexpr std::string_view kStandardLibrary =
#include "standard_library.inc"
    ;

/// standard_library.cuh has these, with a prefix.
const std::set<std::string_view> kReplaced{
    "__assert_fail", "abort",       "accumulate",    "aligned_alloc", "array",     "begin",       "calloc",
    "clamp",         "copy",        "copy_n",        "distance",      "end",       "exit",        "fill",
    "fill_n",        "fprintf",     "inner_product", "iota",          "make_pair", "max_element", "memcpy",
    "memset",        "min_element", "pair",          "printf",        "puts",      "reverse",     "numeric_limits",
    "stderr",        "stdout",      "swap",          "transform",     "vector"};
/// In C these take and give `double`, or `int`.
const std::set<std::string_view> kOfOneType{"abs",  "fabs", "floor", "ceil", "round", "rint", "trunc",
                                            "sqrt", "exp",  "exp2",  "log",  "log2",  "pow",  "tanh",
                                            "sin",  "cos",  "erf",   "fmod", "fmax",  "fmin"};

// `pick` names the kernels, which has nvcc instantiate them.
constexpr std::string_view kEntries =
    "template <class... A> __global__ void {0}(A... a) {{ {1}(a...); }} "
    "template <class R, class... A> __global__ void {0}_for_result(A... a, R* result) {{ *result = {1}(a...); }} "
    "template <class... A> void* kerneq_pick(void (*)(A...)) {{ return (void*){0}<A...>; }} "
    "template <class R, class... A, class = std::enable_if_t<!std::is_void<R>::value>> void* kerneq_pick(R (*)(A...)) "
    "{{ return {0}<A...> ? (void*){0}_for_result<std::decay_t<R>, A...> : nullptr; }} "
    "void* kerneq_keep = kerneq_pick(decltype(&{1})());\n";

class Rewriter {
 public:
  Rewriter(const UserCode& code, std::span<const Declaration> declarations, Language language)
      : code_(code), text_(code.tokens), language_(language), written_(code.tokens.size()) {
    for (const Declaration& declaration : declarations) {
      declared_.insert(declaration.names.begin(), declaration.names.end());
      if (declaration.kind != Declaration::Kind::function || declaration.body == declaration.end) continue;
      defined_.insert(declaration.names.begin(), declaration.names.end());
    }
    for (std::size_t at = 0; at < text_.size(); ++at) {
      if (text_[at] == "using") used_.insert(text_[at + (text_[at + 1] == "namespace" ? 2 : 3)]);
    }
    for (const Declaration& declaration : declarations) {
      if (declaration.is_needed && is_computed(declaration)) computed_.insert(declaration.names[0]);
    }
    for (std::size_t at = 0; at < text_.size(); ++at) written_[at] = spelling(at);
    for (const Declaration& declaration : declarations) {
      if (!declaration.is_needed) {
        erase(declaration.begin, declaration.end);
      } else if (declaration.kind == Declaration::Kind::function) {
        move_function(declaration);
      } else if (declaration.kind == Declaration::Kind::variable && declaration.owner.empty()) {
        move_variable(declaration);
      }
    }
    for (std::size_t at = 0; at + 1 < text_.size(); ++at) {
      if (!written_[at].empty() && text_[at] == "long" && text_[at + 1] == "double")
        refuse(at, "the device has no long double");
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    const Token* last = nullptr;
    for (std::size_t at = 0; at < written_.size(); ++at) {
      if (written_[at].empty()) continue;
      const Token& token = code_.tokens[at];
      if (last == nullptr || token.line != last->line || token.file != last->file)
        text += fmt::format("\n#line {} {}\n", token.line, token.file);
      text += (token.follows_space || written_[at - 1].empty() ? " " : "") + written_[at];
      last = &token;
    }
    return text;
  }

  [[nodiscard]] std::string spelling_of_function(const Text& function) const {
    std::string text;
    for (std::size_t at = 0; at < function.size(); ++at) {
      const bool is_parted = function.is_word(at - 1) && function.is_word(at);
      text += fmt::format("{}{}{}", is_parted ? " " : "", is_replaced(function, at) ? "kerneq_" : "", function[at]);
    }
    return text;
  }

 private:
  [[noreturn]] void refuse(std::size_t at, std::string_view cause) const {
    const Token& token = code_.tokens[at];
    throw Undecided(fmt::format("{}:{}: {}", token.file.substr(1, token.file.size() - 2), token.line, cause));
  }

  void erase(std::size_t begin, std::size_t end) {
    for (; begin < std::min(end, written_.size()); ++begin) written_[begin].clear();
  }

  /// CUDA has a `max` of its own, which differs from `std::max` at NaN, and which other languages must not find.
  [[nodiscard]] bool is_replaced(const Text& text, std::size_t at) const {
    if (text.is_any(at, {"max", "min"}))
      return language_ != Language::cuda || (text[at - 1] == "::" && text[at - 2] == "std");
    if (text[at] == "malloc") return language_ == Language::c;
    // A range's own `begin` is found by that name.
    if (text.is_any(at, {"begin", "end"})) return text[at - 1] == "::" && text[at - 2] == "std";
    return kReplaced.contains(text[at]);
  }

  [[nodiscard]] std::string spelling(std::size_t at) const {
    const std::string word(text_[at]);
    if (is_replaced(text_, at)) return "kerneq_" + word;
    if (computed_.contains(word)) return fmt::format("kerneq_value_of_{}()", word);
    if (text_.is_any(at, {"__restrict__", "__restrict", "register"})) return " ";
    if (language_ == Language::c && text_.is_any(at, {"restrict", "_Bool"})) return word == "_Bool" ? "bool" : " ";
    const bool is_overloaded = language_ == Language::cuda ||
                               (language_ == Language::cpp && code_.has_global_overloads) || used_.contains("std") ||
                               used_.contains(word) || declared_.contains(word);
    const bool is_global_call = text_[at + 1] == "(" && !text_.is_any(at - 1, {"::", "."});
    return kOfOneType.contains(word) && is_global_call && !is_overloaded ? "kerneq_c::" + word : word;
  }

  /// `const float k = sqrtf(2);` gets its value when the program starts. It becomes a function.
  [[nodiscard]] bool is_computed(const Declaration& variable) const {
    if (variable.kind != Declaration::Kind::variable || !variable.owner.empty() || !text_.is_constant(variable))
      return false;
    if (text_[variable.body] != "=" || !text_.is_any(variable.body - 2, {"float", "double"}) ||
        text_.has(variable.begin, variable.body, "constexpr"))
      return false;
    for (std::size_t at = variable.body; at < variable.end; ++at) {
      if (text_.is_word(at) && (text_[at + 1] == "(" || computed_.contains(text_[at]))) return true;
    }
    return false;
  }

  /// Device code can read the host's constant scalars as they are. Any other variable is an error if it is used.
  void move_variable(const Declaration& variable) {
    if (is_computed(variable)) {
      written_[variable.specifiers].insert(0, "__device__ ");
      written_[variable.body] = "{ return";
      written_[variable.end - 1] = "; }";
    } else if (text_.is_constant(variable) && !text_.has_space(variable, "constant") &&
               (text_.has(variable.begin, variable.body, "[") || text_.has(variable.body, variable.end, "{"))) {
      written_[variable.specifiers].insert(0, "__device__ ");
    }
  }

  /// The device has no arrays of variable length, so `float row[n];` becomes an allocation, unless its type matters.
  void move_array(std::size_t name, const Declaration& function) {
    const std::size_t end = text_.after_group(name + 1);
    if (!text_.is_any(name - 2, {";", "{", "}"}) || !text_.is_any(name - 1, {"float", "double", "int"}) ||
        text_[end] != ";")
      return;
    bool is_variable = false;
    for (std::size_t at = function.specifiers; at < function.end; ++at) {
      is_variable |= text_.is_any(at - 1, {"int", "long", "unsigned", "size_t", "int64_t"}) && text_.is_word(at) &&
                     text_.has(name + 2, end, text_[at]);
      if (text_[at] == text_[name] && text_[at + 1] != "[" &&
          (text_.is_any(at - 1, {"sizeof", ":", "&"}) || text_.is_any(at - 2, {"sizeof", "decltype", "begin", "size"})))
        return;
    }
    if (!is_variable) return;
    written_[name].insert(0, "* const ");
    written_[name + 1] = fmt::format(" = ({0}*)malloc(sizeof({0}) * (", text_[name - 1]);
    written_[end - 1] = "))";
  }

  void move_function(const Declaration& function) {
    const auto is_defined = [&](std::string_view name) { return defined_.contains(name); };
    const bool has_body = function.body != function.end;
    if (!has_body && !function.names.empty() && !std::ranges::any_of(function.names, is_defined)) return;
    for (std::size_t at = function.begin; at < function.body; ++at) {
      if (text_[at] == "__attribute__") {
        if (text_.is_any(at + 3, {"host", "device", "noinline", "optimize", "target"}))
          erase(at, text_.after_group(at + 1));
      } else if (text_.is_any(at, {"inline", "__inline__", "__inline"})) {
        erase(at, at + 1);
      }
    }
    written_[function.specifiers].insert(0, "__device__ __forceinline__ ");
    for (std::size_t at = function.body; at < function.end; ++at) {
      if (text_.is_any(at, {"asm", "__asm__", "__asm"})) refuse(at, "it has assembly");
      if (text_[at] == "static" && !text_.is_any(at + 1, {"const", "constexpr"}) && text_[at - 1] != "constexpr")
        refuse(at, "it has a static variable");
      if (text_[at + 1] == "[") move_array(at, function);
      // The loops are to stay as they are written.
      if (text_[at] == "for" || (text_[at] == "while" && text_[text_.after_group(at + 1)] != ";"))
        written_[at].insert(0, "_Pragma(\"unroll 1\") ");
      if (text_[at] == "throw") {
        const std::size_t start = at;
        while (at < function.end && text_[at] != ";") at = text_.after_group(at);
        erase(start, at);
        written_[start] = fmt::format("{}an_exception()", kStop);
      }
    }
  }

  const UserCode& code_;
  Text text_;
  Language language_;
  std::vector<std::string> written_;  ///< for each token
  std::set<std::string_view> declared_;
  std::set<std::string_view> defined_;
  std::set<std::string_view> used_;  ///< the namespaces, and the members of one, that `using` names
  std::set<std::string_view> computed_;
};

}  // namespace

std::optional<std::string> device_source(std::string_view text, const std::string& function, Language language) {
  const UserCode code = read_user_code(text);
  const UserCode name = read_user_code(function);
  const Text tokens(code.tokens);
  std::vector<Declaration> declarations = find_declarations(tokens);

  const std::string_view qualified = std::string_view(function).substr(0, function.find('<'));
  const std::string_view last = qualified.substr(qualified.rfind(':') + 1);
  const auto root = std::ranges::find_if(declarations, [&](const Declaration& each) {
    return each.kind == Declaration::Kind::function && each.body != each.end &&
           std::ranges::count(each.names, last) > 0 &&
           (tokens.has_space(each, "host") || !tokens.has_space(each, "device"));
  });
  if (root == declarations.end() || !mark_needed(tokens, declarations, Text(name.tokens))) return std::nullopt;

  std::string source;
  for (const std::string_view include : code.includes) source += fmt::format("{}\n", include);
  source += fmt::format("#line 1 \"{}\"\n{}", lower::kOwnLines, kStandardLibrary);
  const Rewriter rewriter(code, declarations, language);
  const Token& start = code.tokens[root->specifiers];
  return source + rewriter.text() + fmt::format("\n#line {} {}\n", start.line, start.file) +
         fmt::format(kEntries, kEntry, rewriter.spelling_of_function(Text(name.tokens)));
}

}  // namespace kerneq::plain
