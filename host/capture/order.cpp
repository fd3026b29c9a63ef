#include "capture/order.h"

#include <algorithm>

namespace kerneq::capture {
namespace {

void merge(StreamClock& clock, const StreamClock& other) {
  for (const auto& [stream, count] : other) clock[stream] = std::max(clock[stream], count);
}

}  // namespace

void Order::create(std::uint64_t stream, bool non_blocking) {
  if (non_blocking) non_blocking_.insert(stream);
}

// Work in the legacy stream waits for that in every blocking stream, and theirs for it.
Work Order::enqueue(std::uint64_t stream) {
  StreamClock& clock = streams_[stream];
  merge(clock, host_);
  if (stream == kLegacyStream) {
    for (const auto& [other, done] : streams_) {
      if (other != stream && !non_blocking_.contains(other)) merge(clock, done);
    }
  } else if (!non_blocking_.contains(stream)) {
    merge(clock, streams_[kLegacyStream]);
  }
  ++clock[stream];
  return {stream, clock};
}

void Order::wait(std::uint64_t stream, std::uint64_t event) {
  enqueue(stream);
  merge(streams_[stream], events_[event]);
}

// A blocking stream depends on the legacy stream only through the work that it has been given.
void Order::join_stream(std::uint64_t stream) {
  if (stream == kLegacyStream) enqueue(stream);
  merge(host_, streams_[stream]);
}

void Order::join_event(std::uint64_t event) { merge(host_, events_[event]); }

void Order::join_device() {
  for (const auto& [stream, done] : streams_) merge(host_, done);
}

}  // namespace kerneq::capture
