#include "run/executable.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/files.h"
#include "capture/workspace.h"

namespace kerneq::whole {

Executable::Executable(std::vector<lower::Unit> units, const Options& options, const Budget& budget)
    : options_(options), budget_(budget), units_(std::move(units)), linker_(options, budget, notes_) {
  std::vector<lower::Ptx> objects(units_.size());
  budget.progress({"compile", 0, units_.size()});
  budget.parallel_for(units_.size(), [&](std::size_t i) { objects[i] = lower::to_object(units_[i], options, budget); });
  binary_ = link(objects);
  for (std::size_t i = 0; i < units_.size(); ++i) {
    if (!objects[i].warnings.empty()) notes_.warnings.push_back(objects[i].warnings);
    if (units_[i].language != "cu") continue;
    units_[i].way.function = "main";
    ptx::Module module = ptx::parse(objects[i].text, objects[i].name, budget);
    libraries_.push_back({std::move(module), std::make_shared<const lower::Ptx>(std::move(objects[i]))});
  }
}

std::string Executable::link(std::span<const lower::Ptx> objects) const {
  const capture::Workspace workspace(budget_);
  const std::string library = workspace.folder() / "host.so";
  std::vector<std::string> arguments{"-shared", "-Wl,-z,lazy", "-Wl,--require-defined=main", "-o", library};
  std::map<std::string, std::string> sources;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    arguments.push_back(workspace.add(fmt::format("{}.o", i), objects[i].library));
    sources[arguments.back()] = units_[i].way.source;
  }
  // The stand-in takes the place of NVIDIA's libraries.
  const lower::Unit& first = units_.front();
  for (const std::string& flag : first.way.flags) {
    const bool is_of_cuda = flag.starts_with("-lcu") || flag.starts_with("-lnv") || flag.starts_with("-lnccl");
    if (flag.starts_with("-l") && !is_of_cuda) arguments.push_back(flag);
    if (absl::StrContains(flag, "-fopenmp")) arguments.emplace_back("-fopenmp");
    if (!flag.starts_with("-L")) continue;
    const std::string folder = absolute(first.folder / flag.substr(2));
    arguments.insert(arguments.end(), {"-L" + folder, "-Xlinker", "-rpath=" + folder});
  }
  try {
    (void)workspace.ask("g++", std::move(arguments));
  } catch (const InputError& error) {
    const std::string message = absl::StrReplaceAll(error.what(), sources);
    const bool has_several = absl::StrContains(message, "multiple definition of `main'");
    if (absl::StrContains(message, "required symbol")) throw InputError(first.way.where, "the program has no main()");
    throw InputError(first.way.where,
                     (has_several ? "several sources have a main(); name those of one program. " : "") + message);
  }
  return read_file(library, lower::kMaxSourceBytes);
}

capture::Captured Executable::run(capture::Main main, std::vector<Tensor>& tensors) {
  std::vector<capture::Call> calls;
  for (std::size_t i = 0; i < libraries_.size(); ++i) calls.push_back({&units_[i].way, &libraries_[i], i});
  for (const lower::Unit& unit : units_) main.sources.push_back(unit.way.source);
  main.binary = binary_;
  main.assemblies = &assemblies_;
  main.arguments.insert(main.arguments.begin(), "./" + units_.front().way.source.stem().string());
  budget_.progress({"run the host code"});
  return capture::capture(calls, tensors, options_, budget_, &main);
}

}  // namespace kerneq::whole
