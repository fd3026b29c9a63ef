// Streams and events. What they order is worked out later, from the trace.

namespace {

std::uint64_t last_handle = kPerThreadStream;
std::set<std::uint64_t> streams{kLegacyStream, kPerThreadStream};
std::set<std::uint64_t> non_blocking_streams;
/// For each event, the last record of it, or 0. Each record has a number of its own.
std::map<std::uint64_t, std::uint64_t> events;
/// For each record of an event, its stream and how many loans there were.
std::map<std::uint64_t, std::pair<std::uint64_t, std::size_t>> event_records;
std::set<std::uint64_t> untimed_events;

/// As kerneq will work it out, for the host code's questions about what is finished.
Order order;
/// For each stream, the counts in its clock that are work for the device.
std::map<std::uint64_t, std::set<std::uint64_t>> work_counts;

bool is_device_work(Verb verb) {
  return verb == Verb::launch || verb == Verb::set || verb == Verb::copy || verb == Verb::confirm ||
         verb == Verb::product;
}

bool is_device_reset = false;

void submit(const Record& request) {
  if (is_device_reset && is_device_work(request.verb)) not_modelled("the device after cudaDeviceReset");
  deliver(request);
  if (order.take(request) || !is_device_work(request.verb)) return;
  const std::uint64_t stream = request.numbers[0];
  work_counts[stream].insert(order.enqueue(stream).clock[stream]);
}

std::uint64_t stream_number(cudaStream_t stream) {
  if (stream == cudaStreamLegacy) return kLegacyStream;
  if (streams.count(number(stream)) == 0) refuse("the stream was never created, or has been destroyed");
  return number(stream);
}

std::uint64_t& last_record(cudaEvent_t event) {
  if (events.count(number(event)) == 0) refuse("the event was never created, or has been destroyed");
  return events[number(event)];
}

/// Work in the legacy stream comes after that in every blocking stream.
void end_loans(std::uint64_t stream, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_blocking = non_blocking_streams.count(loans[i].stream) == 0;
    if (loans[i].stream == stream || (stream == kLegacyStream && is_blocking)) std::string().swap(loans[i].bytes);
  }
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  if (flags > cudaStreamNonBlocking) refuse("a stream's flags must be cudaStreamDefault or cudaStreamNonBlocking");
  streams.insert(++last_handle);
  if (flags == cudaStreamNonBlocking) non_blocking_streams.insert(last_handle);
  *stream = reinterpret_cast<cudaStream_t>(last_handle);
  return note(Verb::create_stream, {last_handle, flags & cudaStreamNonBlocking});
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = -5;
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return without_throwing([&] {
    if (stream_number(stream) <= kPerThreadStream) return last_error = cudaErrorInvalidResourceHandle;
    return streams.erase(number(stream)), cudaSuccess;
  });
}
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return *flags = non_blocking_streams.count(stream_number(stream)) * cudaStreamNonBlocking, cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (flags > 7 || (flags & (cudaEventInterprocess | cudaEventDisableTiming)) == cudaEventInterprocess)
    refuse("an event's flags are unknown, or have cudaEventInterprocess without cudaEventDisableTiming");
  events[++last_handle] = 0;
  if ((flags & cudaEventDisableTiming) != 0) untimed_events.insert(last_handle);
  *event = reinterpret_cast<cudaEvent_t>(last_handle);
  return cudaSuccess;
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return without_throwing([&] { return last_record(event), events.erase(number(event)), cudaSuccess; });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  last_record(event) = ++last_handle;
  event_records[last_handle] = {stream_number(stream), loans.size()};
  return note(Verb::record_event, {stream_number(stream), last_handle});
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags != 0) not_modelled("an event that is recorded with flags");
  return cudaEventRecord(event, stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  if (flags != 0) not_modelled("an event that is waited for with flags");
  return note(Verb::wait_for_event, {stream_number(stream), last_record(event)});
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  note(Verb::join_event, {last_record(event)});
  const auto [stream, count] = event_records[last_record(event)];
  end_loans(stream, count);
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  note(Verb::join_stream, {stream_number(stream)});
  end_loans(stream_number(stream), loans.size());
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize() {
  note(Verb::join_device);
  for (Loan& loan : loans) std::string().swap(loan.bytes);
  return cudaSuccess;
}

}  // extern "C"
