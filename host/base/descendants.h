// The processes that a child has started, at any depth and in whatever group or session.
//
// They are found by their parents in /proc, so the child must adopt the orphans among them (PR_SET_CHILD_SUBREAPER).
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>

namespace kerneq {

class Descendants {
 public:
  /// Call it before the child is made, and the processes that exist by then need never be looked at.
  void rule_out_existing();

  /// What they hold in memory, without the child itself.
  [[nodiscard]] std::uint64_t bytes(pid_t child);

  /// Kills them all and the child, and waits until they are gone. The calling process is spared.
  void end(pid_t child);

 private:
  void look(pid_t child);

  std::set<pid_t> strangers_;
  /// With the data that each had when it was first seen, which a copy of its parent has not added.
  std::map<pid_t, std::uint64_t> members_;
};

/// Whether it was forked, and has started no program of its own. It then shares the pages that it began with.
[[nodiscard]] bool is_a_copy(pid_t process);

}  // namespace kerneq
