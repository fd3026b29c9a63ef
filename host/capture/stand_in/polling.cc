// What depends on how fast the device is. The host code is shown one way that things may go, as an assumption.

namespace {

constexpr float kElapsedMilliseconds = 1;

void assume(const std::string& what) {
  static std::set<std::string> noted;
  if (noted.insert(what).second) note(Verb::assumed, {}, what);
}

/// Whether the host would wait for any work if it made this join.
bool would_wait(const Record& join) {
  Order later = order;
  later.take(join);
  StreamClock now = order.host();
  for (const auto& [stream, count] : later.host()) {
    const auto unfinished = work_counts[stream].upper_bound(now[stream]);
    if (unfinished != work_counts[stream].end() && *unfinished <= count) return true;
  }
  return false;
}

/// Unfinished work is first reported as such, so code that goes on regardless gets no order from having asked.
bool is_found_finished(const Record& join) {
  static std::map<Numbers, std::size_t> last_asked;
  is_captured(join);  // It refuses what a capture does not allow.
  if (!would_wait(join)) return true;
  assume("work that the host code polls is unfinished the first time, and finished the second");
  const Numbers question{static_cast<std::uint64_t>(join.verb), join.numbers[0]};
  // Only a stream gets more work.
  const std::size_t version = 1 + (join.verb == Verb::join_stream ? work_counts[join.numbers[0]].size() : 0);
  return std::exchange(last_asked[question], version) == version;
}

}  // namespace

extern "C" {

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const bool is_finished = is_found_finished({Verb::join_stream, {stream_number(stream)}});
  return is_finished ? cudaStreamSynchronize(stream) : cudaErrorNotReady;
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return is_found_finished({Verb::join_event, {last_record(event)}}) ? cudaEventSynchronize(event) : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (const cudaEvent_t event : {start, end}) {
    if (last_record(event) == 0 || untimed_events.count(number(event)) != 0)
      refuse("an event is timed that was never recorded, or that has cudaEventDisableTiming");
  }
  assume("whatever the host code times with events takes 1 ms");
  return *milliseconds = kElapsedMilliseconds, cudaSuccess;
}

cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

}  // extern "C"
