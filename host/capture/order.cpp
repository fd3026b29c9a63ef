#include "capture/order.h"

#include <algorithm>

namespace kerneq::capture {
namespace {

void merge(StreamClock& clock, const StreamClock& other) {
  for (const auto& [stream, count] : other) clock[stream] = std::max(clock[stream], count);
}

}  // namespace

bool Order::take(const Record& record) {
  const std::vector<std::uint64_t>& numbers = record.numbers;
  switch (record.verb) {
    case Verb::create_stream: is_non_blocking_[numbers[0]] = numbers[1] != 0; break;
    case Verb::record_event: events_[numbers[1]] = enqueue(numbers[0]).clock; break;
    case Verb::wait_for_event:
      enqueue(numbers[0]);
      merge(streams_[numbers[0]], events_[numbers[1]]);
      break;
    case Verb::join_stream:
      // A blocking stream depends on the legacy stream only through the work that it has been given.
      if (numbers[0] == kLegacyStream) enqueue(kLegacyStream);
      merge(host_, streams_[numbers[0]]);
      break;
    case Verb::join_event: merge(host_, events_[numbers[0]]); break;
    case Verb::join_device: join_device(); break;
    default: return false;
  }
  return true;
}

// Work in the legacy stream waits for that in every blocking stream, and theirs for it.
Work Order::enqueue(std::uint64_t stream) {
  StreamClock& clock = streams_[stream];
  merge(clock, host_);
  if (stream == kLegacyStream) {
    for (const auto& [other, done] : streams_) {
      if (other != stream && !is_non_blocking_[other]) merge(clock, done);
    }
  } else if (!is_non_blocking_[stream]) {
    merge(clock, streams_[kLegacyStream]);
  }
  ++clock[stream];
  return {stream, clock};
}

void Order::join_device() {
  for (const auto& [stream, done] : streams_) merge(host_, done);
}

bool Order::is_awaited(const Work& work) const {
  const auto legacy = streams_.find(kLegacyStream);
  return work.is_done_by(host_) || (legacy != streams_.end() && work.is_done_by(legacy->second));
}

}  // namespace kerneq::capture
