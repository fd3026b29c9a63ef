#include "check/syntax.h"

#include <fmt/core.h>

#include "lower/ptxas.h"
#include "lower/toolkit.h"

namespace kerneq {

ptx::Module read_ptx(const lower::Ptx& ptx, std::string_view arch, const Options& options, const Budget& budget) {
  std::optional<ptx::Module> module;
  std::optional<ptx::SyntaxError> error;
  try {
    module = ptx::parse(ptx.text, ptx.name, budget);
    error = module->first_error;
  } catch (const ptx::SyntaxError& fatal) {
    if (!lower::find_ptxas()) throw;
    error = fatal;
  }
  const auto answer = error ? lower::show_ptxas(ptx, arch, options, budget) : std::nullopt;
  if (answer && !answer->refusal.empty()) {
    // ptxas is shown a source file's PTX without the prelude, so its lines are others.
    const int line = ptx.invocation || answer->line == 0 ? error->where.line : answer->line;
    throw InputError(
        {ptx.name, line},
        fmt::format("{}ptxas refuses it: {}", line == error->where.line ? error->cause + "; " : "", answer->refusal));
  }
  if (!module)
    throw Undecided(fmt::format("kerneq cannot read this PTX, which ptxas does not refuse: {}", error->what()));
  return std::move(*module);
}

}  // namespace kerneq
