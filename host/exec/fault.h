// What can go wrong in a program, and where.
//
// The executor never rules on a fault that depends on the input. It makes a mark whose cause is the fault, and whoever
// finds that the mark can reach a branch, an address or a compared cell has found the fault.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "term/store.h"

namespace kerneq::exec {

enum class AccessKind : std::uint8_t {
  read,
  write,
  atomic,
  wait,
  branch,
  address,
  execute,
  copy,
  lock,
  bulk_copy,
  multiply,
  tcgen05,
  cached_read
};

/// One thread at one source line.
struct Site {
  std::uint32_t location = 0;  ///< in its kernel
  std::uint16_t thread = 0;
  AccessKind access_kind = AccessKind::execute;
};

struct Actor {
  std::uint32_t launch = 0;
  std::uint64_t cta = 0;
  Site site;
};

/// 0 is no allocation.
enum class AllocationId : std::uint16_t {};

/// Some bytes of an allocation of the first actor's launch.
struct Place {
  AllocationId allocation{};
  std::int64_t offset = 0;
  unsigned bytes = 0;
};

/// In the order in which they are reported when one term has several. The last three give `unknown`.
enum class FaultCategory : std::uint8_t {
  race,
  out_of_bounds,
  misaligned,
  uninitialized,
  deadlock,
  order,     ///< a value that depends on the order of atomic operations, which may or may not matter
  schedule,  ///< other schedules may differ, but the one that was run is possible, and so are its faults
  unmodelled,
};

struct Fault {
  FaultCategory category = FaultCategory::unmodelled;
  Actor first;
  std::optional<Actor> second;
  Place place;
  std::string detail;
  /// For an address from data: the offset of `place`, as a signed word of the template whose obligation this is.
  std::optional<term::TermId> offset;
};

/// The causes of one program's marks. Thread-safe.
class Faults {
 public:
  [[nodiscard]] std::uint64_t add(Fault fault) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t cause = static_cast<std::uint64_t>(fault.category) << kCategoryShift | faults_.size();
    faults_.push_back(std::move(fault));
    return cause;
  }
  [[nodiscard]] const Fault& operator[](std::uint64_t cause) const {
    const std::scoped_lock lock(mutex_);
    return faults_[cause & low_mask(kCategoryShift)];
  }
  [[nodiscard]] static FaultCategory category(std::uint64_t cause) {
    return static_cast<FaultCategory>(cause >> kCategoryShift);
  }

  /// A cause with no fault, for a mark that stands for a value which is not known yet: see memory/indexed.h.
  [[nodiscard]] static std::uint64_t placeholder(std::uint32_t number) {
    return static_cast<std::uint64_t>(FaultCategory::unmodelled) << kCategoryShift | kPlaceholder | number;
  }
  /// 0 for the cause of a fault.
  [[nodiscard]] static std::uint32_t placeholder_number(std::uint64_t cause) {
    return (cause & kPlaceholder) != 0 ? static_cast<std::uint32_t>(cause) : 0;
  }

 private:
  static constexpr unsigned kCategoryShift = 56;
  static constexpr std::uint64_t kPlaceholder = std::uint64_t{1} << (kCategoryShift - 1);

  mutable std::mutex mutex_;
  std::deque<Fault> faults_;
};

/// A term that no mark may reach.
struct Obligation {
  term::TermId term;
  std::optional<Site> use;  ///< the branch or the access that depends on it
};

}  // namespace kerneq::exec
