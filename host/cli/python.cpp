#include "cli/python.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "cli/arguments.h"

namespace kerneq::cli {
namespace {

/// Unlike `-m`, this can give our exit code for bad input when the package is missing.
constexpr const char* kRunPackage = R"(
import importlib.util, runpy, sys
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
  std::vector<std::string> words{chosen != nullptr ? chosen : "python3", "-P", "-c", kRunPackage};
  for (char** argument = arguments + 1; *argument != nullptr; ++argument) words.emplace_back(*argument);
  std::vector<char*> command(words.size() + 1);
  std::ranges::transform(words, command.begin(), [](std::string& word) { return word.data(); });
  execvp(command.front(), command.data());
  std::perror(("kerneq: this needs Python, and KERNEQ_PYTHON or PATH gives " + words.front()).c_str());
  std::_Exit(kExitBadInput);
}

}  // namespace kerneq::cli
