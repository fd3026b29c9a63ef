#include "capture/workspace.h"

#include <fmt/core.h>

#include "base/files.h"
#include "lower/nvcc.h"

namespace kerneq::capture {

std::string Workspace::add(const std::string& name, std::string_view bytes) const {
  const std::filesystem::path path = folder_.path() / name;
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
  permissions(path, std::filesystem::perms::owner_all);
  return path;
}

lower::Outcome Workspace::run(std::vector<std::string> arguments, const std::filesystem::path& folder) const {
  const lower::ScratchFolder scratch;
  // Small pages would cost a program with large arrays a third of its time.
  return lower::run({std::move(arguments), folder, scratch.path(), {{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"}}},
                    budget_);
}

std::string Workspace::ask(const std::string& tool, std::vector<std::string> arguments) const {
  const auto program = lower::find_on_path(tool);
  if (!program)
    throw InputError({}, fmt::format("host code needs {}, and there is none on PATH; install g++ and binutils", tool));
  arguments.insert(arguments.begin(), *program);
  lower::Outcome outcome = run(std::move(arguments), folder_.path());
  if (!outcome.succeeded) throw InputError({}, fmt::format("{} failed:\n{}", tool, outcome.output));
  return std::move(outcome.output);
}

}  // namespace kerneq::capture
