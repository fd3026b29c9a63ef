#include "lower/guardian.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "kerneq/error.h"

namespace kerneq::lower {
namespace {

/// A batch system signals every process of a job. A trap interrupts `read`, so the script then clears up at once.
/// Standard output stays open, so that whoever reads this process's output to its end also waits for the guardian.
constexpr std::string_view kPreamble = "trap : HUP INT QUIT TERM\nexec 2>/dev/null\n";

std::vector<std::string> environment_with(const Variables& variables) {
  std::vector<std::string> settings;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string setting = *variable;
    if (!variables.contains(setting.substr(0, setting.find('=')))) settings.push_back(setting);
  }
  for (const auto& [name, value] : variables) {
    if (!value.empty()) settings.push_back(name + '=' + value);
  }
  return settings;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// `posix_spawn` cannot make a subreaper, and `fork` would copy the page tables of an interpreter that holds PyTorch.
pid_t start_adopting(int input, char** arguments, char** environment) {
  sigset_t none;
  sigemptyset(&none);
  const pid_t child = vfork();
  if (child != 0) return child;
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  dup2(input, STDIN_FILENO);
  fcntl(STDIN_FILENO, F_SETFD, 0);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(arguments[0], arguments, environment);
  _exit(EXIT_FAILURE);
}

InputError cannot_start_shell(int error) {
  return {{}, fmt::format("cannot start /bin/sh: {}", std::generic_category().message(error))};
}

}  // namespace

Guardian::Guardian(std::string_view script, const std::vector<std::string>& arguments, const Variables& variables) {
  std::vector<std::string> words{"/bin/sh", "-c", fmt::format("{}{}", kPreamble, script), "guardian"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> settings = environment_with(variables);
  std::array<int, 2> ends{};
  if (access(words[0].c_str(), X_OK) != 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw cannot_start_shell(errno);
  process_ = start_adopting(ends[0], c_strings(words).data(), c_strings(settings).data());
  const int error = errno;
  close(ends[0]);
  socket_ = ends[1];
  if (process_ > 0) return;
  close(socket_);
  throw cannot_start_shell(error);
}

Guardian::~Guardian() {
  constexpr auto kLongestWait = std::chrono::seconds(1);
  // Unlike `close`, this has its effect even if a fork of this process has a copy of the socket.
  shutdown(socket_, SHUT_WR);
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (listen(kLongestWait) != "" && std::chrono::steady_clock::now() < deadline) {
  }
  kill(-process_, SIGKILL);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
  close(socket_);
}

std::optional<std::string> Guardian::listen(std::chrono::milliseconds patience) const {
  pollfd readable{.fd = socket_, .events = POLLIN};
  if (poll(&readable, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  std::array<char, 16> bytes{};
  return std::string(bytes.data(), std::max<ssize_t>(read(socket_, bytes.data(), bytes.size()), 0));
}

}  // namespace kerneq::lower
