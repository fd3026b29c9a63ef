#include "exec/cta/product_registers.h"

#include <algorithm>
#include <utility>

namespace kerneq::exec {

ProductRegisters::Stamp& ProductRegisters::Thread::operator[](std::uint32_t number) {
  if (stamps.size() <= number) stamps.resize(number + 1);
  return stamps[number];
}

ProductRegisters::Thread& ProductRegisters::thread_of(Strand strand) {
  if (threads_.empty()) threads_.resize(context_.thread_count);
  return threads_[context_.states[strand].thread];
}

void ProductRegisters::commit(Strand strand) {
  Thread& thread = thread_of(strand);
  thread.groups.push_back(static_cast<std::uint32_t>(thread.locations.size()));
}

void ProductRegisters::wait(Strand strand, std::uint64_t pending) {
  Thread& thread = thread_of(strand);
  if (thread.groups.size() <= pending) return;
  thread.finished = std::max(thread.finished, thread.groups[thread.groups.size() - 1 - pending]);
}

void ProductRegisters::require_finished(Strand strand, std::uint32_t product, AccessKind access_kind) {
  const Thread& thread = thread_of(strand);
  if (product <= thread.finished) return;
  Fault race =
      context_.fault(FaultCategory::race, strand, access_kind, "a register of a wgmma is used before the wait for it");
  race.second = race.first;
  race.second->site.location = thread.locations[product - 1];
  race.second->site.access_kind = AccessKind::multiply;
  context_.fail(context_.states[strand].path, std::move(race));
}

void ProductRegisters::report_missing_fence(Strand strand) {
  context_.fail(context_.states[strand].path,
                context_.fault(FaultCategory::race, strand, AccessKind::multiply,
                               "no wgmma.fence lies between a wgmma and the last use of its registers"));
}

void ProductRegisters::multiply(Strand strand, List accumulators, List a, std::uint32_t shape) {
  Thread& thread = thread_of(strand);
  if (thread.fences == 0) report_missing_fence(strand);
  thread.locations.push_back(context_.location);
  const auto product = static_cast<std::uint32_t>(thread.locations.size());
  for (const std::uint32_t number : a) {
    Stamp& stamp = thread[number];
    require_finished(strand, stamp.result_of, AccessKind::multiply);
    if (stamp.written_in == thread.stretch()) report_missing_fence(strand);
    stamp.operand_of = product;
  }
  for (const std::uint32_t number : accumulators) {
    Stamp& stamp = thread[number];
    // Products of one shape follow each other on an accumulator without more ado.
    if (stamp.operand_of != stamp.result_of && stamp.result_of <= thread.finished)
      require_finished(strand, stamp.operand_of, AccessKind::multiply);
    if (stamp.read_in == thread.stretch() || (stamp.written_in == thread.stretch() && stamp.shape != shape))
      report_missing_fence(strand);
    stamp = {.written_in = thread.stretch(), .shape = shape, .result_of = product, .operand_of = product};
  }
}

void ProductRegisters::copy(Strand strand, List to, List from) {
  Thread& thread = thread_of(strand);
  Stamp copied;
  for (const std::uint32_t number : from) {
    const Stamp& source = thread[number];
    if (source.written_in > copied.written_in) copied.shape = source.shape;
    copied.written_in = std::max(copied.written_in, source.written_in);
    copied.result_of = std::max(copied.result_of, source.result_of);
  }
  for (const std::uint32_t number : to) {
    Stamp& stamp = thread[number];
    if (copied.result_of <= thread.finished) require_finished(strand, stamp.operand_of, AccessKind::write);
    stamp = copied;
  }
}

void ProductRegisters::access(Strand strand, List written, List read) {
  Thread& thread = thread_of(strand);
  for (const std::uint32_t number : read) {
    Stamp& stamp = thread[number];
    require_finished(strand, stamp.result_of, AccessKind::read);
    stamp.read_in = thread.stretch();
  }
  for (const std::uint32_t number : written) {
    Stamp& stamp = thread[number];
    require_finished(strand, stamp.operand_of, AccessKind::write);
    stamp = {.written_in = thread.stretch()};
  }
}

}  // namespace kerneq::exec
