#include "cli/python.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/arguments.h"

namespace kerneq::cli {
namespace {

/// Unlike `-m`, this finds the package of a build folder, and gives our exit code for bad input if there is none.
constexpr const char* kRunPackage = R"(
import importlib.util, os, runpy, sys
beside = os.path.join(sys.argv.pop(1), "python")
if os.path.isdir(os.path.join(beside, "kerneq", "bin")):
    sys.path.insert(0, beside)
if importlib.util.find_spec("kerneq") is None:
    print(f"kerneq: this needs the Python package, which {sys.executable} lacks; pip install it", file=sys.stderr)
    sys.exit(2)
runpy.run_module("kerneq", run_name="__main__")
)";

}  // namespace

bool runs_in_python(std::string_view command) {
  return std::ranges::any_of(kPythonCommands, [&](const PythonCommand& known) { return known.name == command; });
}

void hand_to_python(char** arguments) {
  const char* chosen = std::getenv("KERNEQ_PYTHON");
  const char* usual = access(KERNEQ_BUILD_PYTHON, X_OK) == 0 ? KERNEQ_BUILD_PYTHON : "python3";
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  std::vector<std::string> words{chosen != nullptr ? chosen : usual, "-P", "-c", kRunPackage, folder};
  for (char** argument = arguments + 1; *argument != nullptr; ++argument) words.emplace_back(*argument);
  std::vector<char*> command(words.size() + 1);
  std::ranges::transform(words, command.begin(), [](std::string& word) { return word.data(); });
  execvp(command.front(), command.data());
  std::perror(("kerneq: this needs Python, and KERNEQ_PYTHON or PATH gives " + words.front()).c_str());
  std::_Exit(kExitBadInput);
}

}  // namespace kerneq::cli
