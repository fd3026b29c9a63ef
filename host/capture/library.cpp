// A function that the library exports is found by its symbol, so one compilation serves every function of a source.
// Any other (a template, or one that is static, inline or `extern "C"`) gets a wrapper, whose symbol has its
// parameters.
#include "capture/library.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/suggest.h"
#include "capture/workspace.h"
#include "lower/lower.h"
#include "lower/nvcc.h"
#include "ptx/names.h"

namespace kerneq::capture {
namespace {

using Exports = std::multimap<std::string, std::string>;

/// The C++ functions, by name.
Exports exports_of(const std::string& binary, const Budget& budget) {
  const Workspace workspace(budget);
  const std::string listing = workspace.ask("nm", {"-D", "--defined-only", "-P", workspace.add("host.so", binary)});
  Exports exports;
  for (const auto line : absl::StrSplit(listing, '\n')) {
    const std::vector<std::string> columns = absl::StrSplit(line, ' ');
    if (columns.size() > 1 && columns[0].starts_with("_Z") && (columns[1] == "T" || columns[1] == "W")) {
      exports.emplace(ptx::function_name(columns[0]), columns[0]);
    }
  }
  return exports;
}

std::string wrappers_for(const std::set<std::string>& functions) {
  std::string text;
  for (std::size_t number = 0; const std::string& function : functions) {
    text += fmt::format(
        "template <class... A> void kerneq_entry_{0}(A... a) {{ (void){1}(a...); }}\n"
        "template <class R, class... A> auto kerneq_pick_{0}(R (*)(A...)) {{ return &kerneq_entry_{0}<A...>; }}\n"
        "auto kerneq_keep_{0} = kerneq_pick_{0}(&{1});\n",
        number++, function);
  }
  return text;
}

/// Saves a compilation, and the compiler's message, for a name that is nowhere in the source.
void check_spelling(const Launch& call, const Exports& exports, const lower::Ptx& built) {
  const std::string last = call.function.substr(call.function.rfind(':') + 1);
  const auto mentions = [&](const std::string& file) {
    return read_file(file, lower::kMaxSourceBytes).find(last) != std::string::npos;
  };
  if (std::ranges::any_of(built.inputs, mentions)) return;
  std::vector<std::string> known;
  for (const auto& [name, symbol] : exports) known.push_back(name);
  throw InputError(call.where_is("function"),
                   fmt::format("function \"{}\" is not in {}{}", call.function, call.source.filename().string(),
                               did_you_mean(call.function, known)));
}

/// A kernel has a host stub of its name, which must not be taken for a function.
void refuse_kernels(std::span<const Launch* const> calls, const ptx::Module& module) {
  for (const Launch* call : calls) {
    if (std::ranges::any_of(module.functions, [&](const ptx::Function& function) {
          return function.is_entry && ptx::function_name(function.symbol) == call->function;
        })) {
      throw InputError(call->where_is("function"),
                       fmt::format("\"{}\" is a kernel; name it with the key kernel", call->function));
    }
  }
}

}  // namespace

Library build_library(std::span<const Launch* const> calls, const Options& options, const Budget& budget) {
  std::set<std::string> wrapped;
  for (const Launch* call : calls) {
    if (call->function.find('<') != std::string::npos) wrapped.insert(call->function);
  }
  lower::Ptx built = lower::to_library(*calls.front(), wrappers_for(wrapped), options, budget);
  Exports exports = exports_of(built.library, budget);

  ptx::Module module = ptx::parse(built.text, built.name, budget);
  refuse_kernels(calls, module);

  const std::size_t templates = wrapped.size();
  for (const Launch* call : calls) {
    if (wrapped.contains(call->function) || exports.contains(call->function)) continue;
    check_spelling(*call, exports, built);
    wrapped.insert(call->function);
  }
  if (wrapped.size() > templates) {
    built = lower::to_library(*calls.front(), wrappers_for(wrapped), options, budget);
    exports = exports_of(built.library, budget);
    module = ptx::parse(built.text, built.name, budget);
  }

  Library library{std::move(module), std::make_shared<const lower::Ptx>(std::move(built))};
  for (const Launch* call : calls) {
    const Location where = call->where_is("function");
    const auto position = wrapped.find(call->function);
    const std::string name = position == wrapped.end()
                                 ? call->function
                                 : fmt::format("kerneq_entry_{}<", std::distance(wrapped.begin(), position));
    const auto found = exports.lower_bound(name);
    if (found == exports.end() || !found->first.starts_with(name)) {
      throw InputError(where, fmt::format("function \"{}\" is not exported", call->function));
    }
    if (exports.count(name) > 1) {
      throw InputError(where, fmt::format("function \"{}\" is overloaded; call it from one that is not", name));
    }

    library.symbols[call->function] = found->second;
  }
  return library;
}

}  // namespace kerneq::capture
