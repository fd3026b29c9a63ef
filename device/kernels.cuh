// The kernel that runs tapes. Its arguments are plain pointers and integers, so a check file can describe a launch.
//
// Neighbouring threads are neighbouring lanes of one instruction, and a slot's lanes are contiguous: accesses coalesce.
#pragma once

#include <cstdint>

#include "kerneq/tape.h"

namespace kerneq::device {

inline constexpr unsigned kThreadsPerCta = 256;

/// A `Step` on a batch of instances: `lanes` is their number times `primes`.
struct Launch {
  const eval::Instruction* instructions;
  const std::uint32_t* factors;
  const std::uint32_t* parameters;
  const std::uint32_t* powers;
  const std::int64_t* arguments;
  std::uint32_t* slots;    ///< by slot, then lane
  std::uint32_t* outputs;  ///< by instance, then output, then prime
  std::uint32_t count;
  std::uint32_t per_thread;
  std::uint32_t lanes;
  std::uint32_t primes;
  std::uint32_t argument_count;
  std::uint32_t output_count;
  const eval::Stream* streams;
  const eval::Dot* dots;
};

/// All that a thread does. Tests also call it on the host.
KERNEQ_SHARED void run_thread(const Launch& launch, std::uint64_t thread) {
  const std::uint64_t first = thread / launch.lanes * launch.per_thread;
  if (first >= launch.count) return;
  const std::uint64_t last = first + launch.per_thread < launch.count ? first + launch.per_thread : launch.count;
  const auto lane = static_cast<std::uint32_t>(thread % launch.lanes);
  const std::size_t instance = lane / launch.primes;
  const std::size_t prime = lane % launch.primes;
  const eval::Frame frame{launch.factors,
                          launch.streams,
                          launch.dots,
                          launch.parameters + prime,
                          launch.powers + prime * eval::kPowersPerPrime,
                          nullptr,
                          nullptr,
                          launch.arguments + instance * launch.argument_count,
                          launch.slots + lane,
                          launch.outputs + instance * launch.output_count * launch.primes + prime,
                          launch.lanes,
                          launch.primes,
                          0,
                          launch.argument_count,
                          launch.output_count};
  eval::Cursor cursor;
  const eval::Interpreter<eval::OneLane> interpreter(frame, cursor);
  for (std::uint64_t i = first; i != last; ++i) interpreter.execute(launch.instructions[i]);
}

/// Queues `threads` threads of the kernel `kerneq_run_tape`, whose parameters are the members of `Launch` in order.
cudaError_t enqueue(const Launch& launch, std::uint64_t threads, cudaStream_t stream);

/// An error unless this build holds code that the current device can run.
cudaError_t probe_kernel();

}  // namespace kerneq::device
