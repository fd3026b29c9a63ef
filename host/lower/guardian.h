// A small process that clears up after this one, however this one ends.
//
// A destructor does not run after `_Exit` or a signal's default action, but the kernel always closes a socket. So the
// guardian is a shell that reads one end of a socket, and goes on with its script when the other end is closed.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerneq::lower {

/// Changes to the environment, in which an empty value removes the variable.
using Variables = std::map<std::string, std::string>;

class Guardian {
 public:
  /// `script` gets `arguments` as "$@" and the socket as its standard input. It leads a session of its own, and adopts
  /// the orphans among its descendants. Throws `InputError` if it cannot be started.
  Guardian(std::string_view script, const std::vector<std::string>& arguments, const Variables& variables = {});
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  /// Closes the socket, and waits for the script to end.
  ~Guardian();

  [[nodiscard]] pid_t process() const { return process_; }

  /// What the script has written to the socket: empty if it has ended, and none if nothing came in time.
  [[nodiscard]] std::optional<std::string> listen(std::chrono::milliseconds patience) const;

 private:
  pid_t process_ = -1;
  int socket_ = -1;
};

}  // namespace kerneq::lower
