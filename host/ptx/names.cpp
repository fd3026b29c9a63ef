#include "ptx/names.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cctype>
#include <cstdlib>
#include <memory>

#include "base/suggest.h"
#include "ptx/characters.h"

namespace kerneq::ptx {
namespace {

constexpr std::string_view anonymous_namespace = "(anonymous namespace)::";

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  if (!text) return symbol;
  std::string name = text.get();
  for (std::size_t at = 0; (at = name.find(anonymous_namespace, at)) != std::string::npos;) {
    name.erase(at, anonymous_namespace.size());
  }
  // nvcc puts what has internal linkage in a namespace named after the file.
  if (const std::size_t end = name.find("::"); name.starts_with("_INTERNAL_") && end != std::string::npos) {
    name.erase(0, end + 2);
  }
  return name;
}

/// Demangled, with its parameters. Only a template's symbol holds the result type, and a kernel's is void.
std::string signature(const std::string& symbol) {
  std::string name = demangle(symbol);
  if (name.starts_with("void ")) name.erase(0, 5);
  return name;
}

std::string without_parameters(std::string name) {
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

/// Drops spaces, literal suffixes, and the casts that the demangler writes before a template's arguments.
std::string canonical(std::string_view name) {
  std::string result;
  for (std::size_t at = 0; at < name.size();) {
    std::size_t end = at;
    while (end < name.size() && is_word_character(name[end])) ++end;
    if (end == at) {
      if (std::isspace(static_cast<unsigned char>(name[at])) == 0) result += name[at];
      ++at;
      continue;
    }
    std::string_view word = name.substr(at, end - at);
    if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) {
      word = word.substr(0, word.find_last_not_of("uUlL") + 1);
      if (const std::size_t cast = result.rfind('('); result.ends_with(')') && cast != std::string::npos)
        result.erase(cast);
    }
    result += word == "true" ? "1" : word == "false" ? "0" : word;
    at = end;
  }
  return result;
}

/// Whether `full` becomes `wanted` when some of its qualifiers, such as `ns::`, are left out.
bool matches_unqualified(std::string_view full, std::string_view wanted) {
  while (!full.empty()) {
    std::size_t length = 0;
    while (length < full.size() && is_word_character(full[length])) ++length;
    const bool is_qualifier = length > 0 && full.substr(length).starts_with("::");
    length = is_qualifier ? length + 2 : std::max<std::size_t>(length, 1);
    if (wanted.starts_with(full.substr(0, length))) {
      wanted.remove_prefix(length);
    } else if (!is_qualifier) {
      return false;
    }
    full.remove_prefix(length);
  }
  return wanted.empty();
}

/// Lower is better.
enum class Match : std::uint8_t { exact, unqualified, template_name, none };

Match match(const Function& entry, std::string_view wanted) {
  const std::string whole = signature(entry.symbol);
  const std::string name = canonical(wanted.ends_with(')') ? whole : without_parameters(whole));
  if (wanted.starts_with("::")) return name == wanted.substr(2) ? Match::exact : Match::none;
  if (name == wanted) return Match::exact;
  if (matches_unqualified(name, wanted)) return Match::unqualified;
  return matches_unqualified(name.substr(0, name.find('<')), wanted) ? Match::template_name : Match::none;
}

[[noreturn]] void report_missing(const Module& module, std::string_view name, const Location& asked_at) {
  std::vector<std::string> names;
  for (const Function& function : module.functions) {
    if (function.is_entry && !function.code.empty()) names.push_back(function_name(function.symbol));
  }
  std::string advice = did_you_mean(name, names);
  if (names.empty()) advice = ", which has no kernels; a template must be instantiated";
  throw InputError(asked_at, fmt::format("kernel \"{}\" is not in {}{}", name, module.name, advice));
}

}  // namespace

std::string function_name(const std::string& symbol) { return without_parameters(signature(symbol)); }

std::string variable_name(const std::string& symbol) {
  const std::string name = demangle(symbol);
  const std::size_t last = name.rfind("::");
  return symbol.starts_with("_ZZ") && last != std::string::npos ? name.substr(last + 2) : name;
}

const Function& find_entry(const Module& module, std::string_view name, const Location& asked_at) {
  const std::string wanted = canonical(name);
  Match best = Match::none;
  std::vector<const Function*> found;
  for (const Function& function : module.functions) {
    if (!function.is_entry || function.code.empty()) continue;
    if (function.symbol == name) return function;
    const Match quality = match(function, wanted);
    if (quality < best) found.clear();
    best = std::min(best, quality);
    if (quality == best && quality != Match::none) found.push_back(&function);
  }
  if (found.empty() && module.skipped_entry)
    throw Undecided(
        fmt::format("kerneq cannot read a kernel that may be \"{}\": {}", name, module.skipped_entry->what()));
  if (found.empty()) report_missing(module, name, asked_at);
  if (found.size() == 1) return *found[0];

  std::string candidates;
  for (const Function* function : found)
    candidates += fmt::format("\n  {}  ({})", signature(function->symbol), function->symbol);
  throw InputError(asked_at,
                   fmt::format("kernel \"{}\" is ambiguous in {}; name one of:{}", name, module.name, candidates));
}

}  // namespace kerneq::ptx
