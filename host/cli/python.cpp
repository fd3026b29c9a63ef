#include "cli/python.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace kerneq::cli {
namespace {

/// Unlike `-m`, this finds the package of a build folder, and gives our exit code for bad input if there is none.
constexpr const char* kRunPackage = R"(
import os, sys
beside = os.path.join(sys.argv[1], "python")
if os.path.isdir(os.path.join(beside, "kerneq", "bin")):
    sys.path.insert(0, beside)
try:
    from kerneq.commands.dispatch import run
except ImportError as error:
    print(f"kerneq: this needs the Python package, which {sys.executable} lacks ({error}); pip install it",
          file=sys.stderr)
    sys.exit(2)
sys.exit(run(sys.argv[2]))
)";

}  // namespace

void hand_to_python(const Request& request) {
  const char* chosen = std::getenv("KERNEQ_PYTHON");
  const char* usual = access(KERNEQ_BUILD_PYTHON, X_OK) == 0 ? KERNEQ_BUILD_PYTHON : "python3";
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const char* python = chosen != nullptr ? chosen : usual;
  execlp(python, python, "-P", "-c", kRunPackage, folder.c_str(), request.for_python.c_str(), nullptr);
  std::perror((std::string("kerneq: this needs Python, and KERNEQ_PYTHON or PATH gives ") + python).c_str());
  std::_Exit(kExitBadInput);
}

}  // namespace kerneq::cli
