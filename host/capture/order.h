// What streams, events and waiting on the host order, as vector clocks with an entry for each stream.
#pragma once

#include <cstdint>
#include <map>
#include <set>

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
  void create(std::uint64_t stream, bool non_blocking);
  Work enqueue(std::uint64_t stream);
  void record(std::uint64_t stream, std::uint64_t event) { events_[event] = enqueue(stream).clock; }
  void wait(std::uint64_t stream, std::uint64_t event);

  // The host waits.
  void join_stream(std::uint64_t stream);
  void join_event(std::uint64_t event);
  void join_device();
  [[nodiscard]] const StreamClock& host() const { return host_; }

 private:
  StreamClock host_;
  std::map<std::uint64_t, StreamClock> streams_;
  std::map<std::uint64_t, StreamClock> events_;
  std::set<std::uint64_t> non_blocking_;
};

}  // namespace kerneq::capture
