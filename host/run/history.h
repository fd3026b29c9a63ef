// What each phase of a recording did to its buffers, and from that, the earlier phases that one depends on.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include "run/recording.h"

namespace kerneq::whole {

/// What a buffer holds between two phases.
struct Content {
  enum class Kind : std::uint8_t {
    unset,
    initial,   ///< a variable's initialiser
    filled,    ///< the byte `which`
    uploaded,  ///< the upload `which`
    anything,  ///< some value of its type in each cell
  };
  Kind kind = Kind::unset;
  std::size_t which = 0;
  /// If not, it stands for what launches have left, and promises less: a pass holds for that too, and a fault may not.
  bool is_exact = true;
  /// If not 0, it is that of only the first so many bytes. A check *trims* the buffer to those, so that it passes only
  /// if it keeps to them.
  std::uint64_t prefix = 0;
  /// It may be that of so many rows of `prefix` bytes, which are `pitch` bytes apart.
  std::uint64_t rows = 1;
  std::uint64_t pitch = 0;

  bool operator==(const Content&) const = default;
};

struct Use {
  std::size_t buffer = 0;
  Content before;
  bool is_needed = true;  ///< whether what the phase does, or leaves in it, may depend on `before`
  bool is_changed = false;
};

struct Phase {
  Steps steps;
  std::vector<Use> uses;  ///< all that it can reach
  /// The buffer that it gives a content with no launch, if that is all it does.
  std::optional<std::size_t> resets;
  bool resets_prefix = false;
  bool is_memset = false;
};

/// Some phases that can be checked by themselves, and what their buffers start with.
struct Slice {
  std::vector<std::size_t> steps;
  std::vector<std::pair<std::size_t, Content>> starts;  ///< in the order of their first uses
  bool is_complete = true;                              ///< whether it goes back as far as the program does

  [[nodiscard]] bool is_exact() const;
  [[nodiscard]] bool is_trimmed() const;
  /// Null if it does not use that buffer.
  [[nodiscard]] Content* start_of(std::size_t buffer);
};

class History {
 public:
  /// How far back a slice goes, and whether its buffers may be trimmed.
  struct Reach {
    std::size_t phases = std::numeric_limits<std::size_t>::max();  ///< memsets and uploads aside
    bool may_trim = false;
  };

  void add(Phase phase);
  [[nodiscard]] const std::vector<Phase>& phases() const { return phases_; }

  /// The phase that comes next, behind those that it depends on.
  [[nodiscard]] Slice slice_for(const Phase& next, Reach reach) const;
  /// The `wanted` phases, and all before `end` on which they or the `live` buffers depend.
  [[nodiscard]] Slice slice_before(std::size_t end, std::set<std::size_t> live, const std::set<std::size_t>& wanted,
                                   bool may_trim = false) const;

 private:
  /// `chosen` holds later phases, the last first.
  [[nodiscard]] Slice extend(std::vector<const Phase*> chosen, std::size_t end, std::set<std::size_t> live,
                             const std::set<std::size_t>& wanted, Reach reach) const;

  std::vector<Phase> phases_;
  std::map<std::size_t, std::set<std::size_t>> writers_;  ///< by buffer
};

}  // namespace kerneq::whole
