// When two accesses that nothing orders are a race: only if the result could depend on which came first.
#pragma once

#include <span>

#include "exec/cta/context.h"

namespace kerneq::exec {

struct Write {
  Value value;
  Update update;
  Path path = Path::always;
  Agent agent = 0;
  Time time = 0;
  Site site;
  Clock clock;
  bool stands_for_several = false;  ///< of which `value` is only the last

  /// `later` was executed after this.
  [[nodiscard]] bool precedes(const Write& later) const {
    return agent == later.site.thread || later.clock.covers(agent, time);
  }
};

/// What it means if nothing orders two accesses that have these updates.
[[nodiscard]] FaultCategory unordered_category(const Update& a, const Update& b, bool same_cta);

/// `value`, marked with the race where `condition` holds.
[[nodiscard]] Value raced(Context& context, term::TermId condition, Fault race, const Value& value);

/// A write, and the path on which it happens as far as the one who looks at it is concerned.
struct Seen {
  const Write* write;
  Path path;
};

/// `value` is what the writes, which are listed from the newest back, leave in the order in which they were executed.
/// Marks it wherever another order that they allow would leave something else.
[[nodiscard]] Value raced_among(Context& context, std::span<const Seen> writes, const Place& place, Value value);

}  // namespace kerneq::exec
