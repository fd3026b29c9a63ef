// The tape stays on the device while instances stream through it in batches. Two batches take turns, each on a stream
// of its own, so that one's copies overlap the other's kernels.
#include <algorithm>
#include <mutex>

#include "device.h"
#include "kernels.cuh"
#include "levels.cuh"
#include "plan.h"
#include "resources.cuh"

namespace kerneq::device {
namespace {

constexpr std::size_t kBatchesInFlight = 2;
constexpr std::size_t kMaxLanesPerBatch = std::size_t{1} << 20U;
constexpr std::size_t kMaxPinnedBytesPerBatch = std::size_t{1} << 27U;
/// The launches that may be queued before the host waits, so that it still notices a timeout.
constexpr std::size_t kMaxQueuedSteps = 1024;

/// What all batches share.
struct Resident {
  Resident(const eval::Tape& tape, const eval::Lanes& lanes)
      : instructions(upload(tape.instructions)),
        factors(upload(tape.factors)),
        streams(upload(tape.streams)),
        dots(upload(tape.dots)),
        parameters(upload(lanes.parameters)),
        powers(upload(lanes.powers)) {}

  DeviceArray<eval::Instruction> instructions;
  DeviceArray<std::uint32_t> factors;
  DeviceArray<eval::Stream> streams;
  DeviceArray<eval::Dot> dots;
  DeviceArray<std::uint32_t> parameters;
  DeviceArray<std::uint32_t> powers;
};

class Batch {
 public:
  Batch(const eval::Tape& tape, const eval::Lanes& lanes, const eval::Instances& instances, std::size_t capacity)
      : tape_(tape),
        lanes_(lanes),
        instances_(instances),
        slots_(allocate<std::uint32_t>(capacity * lanes.primes * tape.slots)),
        arguments_(allocate<std::int64_t>(capacity * instances.width)),
        outputs_(allocate<std::uint32_t>(capacity * outputs_per_instance())),
        staged_arguments_(allocate_pinned<std::int64_t>(capacity * instances.width)),
        staged_outputs_(allocate_pinned<std::uint32_t>(capacity * outputs_per_instance())) {}

  /// Queues `count` instances from `first` on. What was queued before must have been collected.
  void start(const Resident& resident, const std::vector<Step>& steps, std::size_t first, std::size_t count,
             const Limits& limits) {
    first_ = first;
    count_ = count;
    send_arguments();
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (i % kMaxQueuedSteps == kMaxQueuedSteps - 1) check(cudaStreamSynchronize(stream_.get()));
      limits.poll();
      const Launch launch = launch_of(resident, steps[i]);
      check(enqueue(launch, steps[i].threads(launch.lanes), stream_.get()));
    }
    check(cudaMemcpyAsync(staged_outputs_.get(), outputs_.get(), count * outputs_per_instance() * sizeof(std::uint32_t),
                          cudaMemcpyDeviceToHost, stream_.get()));
  }

  void collect(std::vector<std::uint32_t>& outputs) {
    check(cudaStreamSynchronize(stream_.get()));
    std::copy_n(staged_outputs_.get(), count_ * outputs_per_instance(),
                outputs.data() + first_ * outputs_per_instance());
    count_ = 0;
  }

 private:
  [[nodiscard]] std::size_t outputs_per_instance() const { return std::size_t{tape_.outputs} * lanes_.primes; }

  void send_arguments() {
    const std::size_t count = count_ * instances_.width;
    if (count == 0) return;
    std::copy_n(instances_.arguments.data() + first_ * instances_.width, count, staged_arguments_.get());
    check(cudaMemcpyAsync(arguments_.get(), staged_arguments_.get(), count * sizeof(std::int64_t),
                          cudaMemcpyHostToDevice, stream_.get()));
  }

  [[nodiscard]] Launch launch_of(const Resident& resident, const Step& step) const {
    return {resident.instructions.get() + step.first,
            resident.factors.get(),
            resident.parameters.get(),
            resident.powers.get(),
            arguments_.get(),
            slots_.get(),
            outputs_.get(),
            step.count,
            step.per_thread,
            static_cast<std::uint32_t>(count_ * lanes_.primes),
            lanes_.primes,
            instances_.width,
            tape_.outputs,
            resident.streams.get(),
            resident.dots.get()};
  }

  const eval::Tape& tape_;
  const eval::Lanes& lanes_;
  const eval::Instances& instances_;
  std::size_t first_ = 0;
  std::size_t count_ = 0;
  DeviceArray<std::uint32_t> slots_;
  DeviceArray<std::int64_t> arguments_;
  DeviceArray<std::uint32_t> outputs_;
  PinnedArray<std::int64_t> staged_arguments_;
  PinnedArray<std::uint32_t> staged_outputs_;
  Stream stream_ = make_stream();  ///< last, so that it is finished before the memory goes
};

std::size_t instances_per_batch(const eval::Tape& tape, const eval::Lanes& lanes, const eval::Instances& instances,
                                const Limits& limits) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  const std::size_t copied =
      sizeof(std::uint32_t) * lanes.primes * tape.outputs + sizeof(std::int64_t) * instances.width;
  const std::size_t held = copied + sizeof(std::uint32_t) * lanes.primes * tape.slots;
  const std::size_t fitting = free / 10 * 9 / std::min(kBatchesInFlight, instances.count) / held;
  if (fitting == 0) throw Failure("one instance of the tape does not fit the device's memory");
  return std::max<std::size_t>(1, std::min({fitting, instances.count, limits.instances_per_batch,
                                            kMaxLanesPerBatch / lanes.primes, kMaxPinnedBytesPerBatch / copied}));
}

std::optional<std::string> find_obstacle() {
  int devices = 0;
  cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaSuccess) status = devices == 0 ? cudaErrorNoDevice : probe_kernel();
  if (status == cudaSuccess) return std::nullopt;
  return std::string("no usable NVIDIA GPU was found (") + cudaGetErrorString(status) + ")";
}

}  // namespace

std::optional<std::string> obstacle() {
  static const std::optional<std::string> found = find_obstacle();
  return found;
}

std::vector<std::uint32_t> run(const eval::Tape& tape, const eval::Lanes& lanes, const eval::Instances& instances,
                               const Limits& limits) {
  if (tape.outputs == 0 || instances.count == 0) return {};
  if (tape.has_loops()) throw Failure("the tape has loops");
  // Batches are sized by the memory that is free, which two calls at once would both count on.
  static std::mutex turn;
  const std::scoped_lock lock(turn);

  Resident resident(tape, lanes);
  const std::size_t capacity = instances_per_batch(tape, lanes, instances, limits);
  std::vector<Step> steps;
  if (capacity * lanes.primes >= kLanesThatFillADevice) {
    append_in_order(steps, 0, static_cast<std::uint32_t>(tape.instructions.size()));
  } else {
    steps = plan(group_by_level(tape, resident.instructions));
  }

  std::vector<std::uint32_t> outputs(instances.count * lanes.primes * tape.outputs);
  std::vector<Batch> batches;
  batches.reserve(kBatchesInFlight);
  for (std::size_t first = 0, index = 0; first < instances.count; first += capacity, ++index) {
    if (index < kBatchesInFlight) batches.emplace_back(tape, lanes, instances, capacity);
    Batch& batch = batches[index % kBatchesInFlight];
    batch.collect(outputs);
    batch.start(resident, steps, first, std::min(capacity, instances.count - first), limits);
  }
  for (Batch& batch : batches) batch.collect(outputs);
  return outputs;
}

}  // namespace kerneq::device
