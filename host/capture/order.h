// What streams, events and waiting on the host order, as vector clocks with an entry for each stream.
//
// The stand-in is compiled with this too, as C++17.
#pragma once

#include <cstdint>
#include <map>

#include "capture/protocol.h"

namespace kerneq::capture {

/// For each stream, how much of its work is known to be done.
using StreamClock = std::map<std::uint64_t, std::uint64_t>;

/// One piece of work in a stream.
struct Work {
  std::uint64_t stream = 0;
  StreamClock clock;  ///< when it is done

  [[nodiscard]] bool is_done_by(const StreamClock& then) const {
    const auto known = then.find(stream);
    return known != then.end() && known->second >= clock.at(stream);
  }
};

class Order {
 public:
  /// Returns false, and does nothing, unless the record is about a stream, an event or the host's waiting.
  bool take(const Record& record);
  Work enqueue(std::uint64_t stream);
  /// The host waits.
  void join_device();

  [[nodiscard]] const StreamClock& host() const { return host_; }
  /// Whether the host or the legacy stream has waited for it.
  [[nodiscard]] bool is_awaited(const Work& work) const;

 private:
  StreamClock host_;
  std::map<std::uint64_t, StreamClock> streams_;
  std::map<std::uint64_t, StreamClock> events_;
  std::map<std::uint64_t, bool> is_non_blocking_;
};

}  // namespace kerneq::capture
