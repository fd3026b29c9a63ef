#include "exec/machine/memory.h"

namespace kerneq::exec {
namespace {

Bytes as_bytes(Values& values, const Value& value, unsigned count) {
  const auto all = static_cast<std::uint8_t>(low_mask(count));
  if (value.is_concrete()) return {value.bits, all, all};
  Bytes bytes{.written = all};
  for (unsigned i = 0; i < count; ++i) {
    if (const auto bits = values.known_bits(values.extract(value, 8 * count, 8 * i, 8))) {
      bytes.bits |= *bits << 8 * i;
      bytes.defined |= 1U << i;
    }
  }
  return bytes;
}

}  // namespace

ByteStore& MachineMemory::store_of(const Context& context, AllocationId id) {
  ByteStore*& store = stores_[id];
  if (store != nullptr) return *store;
  const Allocation& allocation = layout_[id];
  const std::uint64_t size = std::max(allocation.bytes, thread_stride(id) * context.thread_count);
  store = allocation.space == Space::global ? &device_.tensor(context.launch, allocation.tensor)
                                            : own_.emplace_back(std::make_unique<ByteStore>(size)).get();
  return *store;
}

Value MachineMemory::undefined(Context& context, unsigned width) {
  if (!undefined_cause_)
    undefined_cause_ = context.faults.add(context.fault(FaultCategory::uninitialized, 0, AccessKind::read));
  return context.values.mark(width, *undefined_cause_);
}

void MachineMemory::note_non_finite(const Context& context, double result, std::initializer_list<double> operands) {
  const bool is_nan = std::isnan(result);
  if (std::ranges::none_of(operands,
                           [&](double operand) { return is_nan ? std::isnan(operand) : std::isinf(operand); }))
    device_.losses.add({context.launch, context.instruction, is_nan});
}

Value MachineMemory::as_value(Context& context, const Bytes& bytes, unsigned count) {
  if (bytes.defined == low_mask(count)) return {bytes.bits};
  if (bytes.defined == 0) return undefined(context, 8 * count);
  const unsigned half = count / 2;
  const auto part = [&](unsigned first) {
    const auto defined = static_cast<std::uint8_t>(bytes.defined >> first & low_mask(half));
    return as_value(context, {bytes.bits >> 8 * first & low_mask(8 * half), defined}, half);
  };
  const Value high = part(half);
  return context.values.concat(high, 8 * half, part(0), 8 * half);
}

bool MachineMemory::load_quickly(Context& context, const Targets& targets, std::int64_t skip, Registers& registers,
                                 Slot out, Strands strands) {
  const Allocation& allocation = layout_[targets.allocation];
  if (allocation.space == Space::constant || allocation.space == Space::parameter || !allocation.gaps.empty())
    return false;
  if (!pointers_.empty()) return false;
  device_.poll();
  ByteStore& store = store_of(context, targets.allocation);
  const std::uint64_t stride = thread_stride(targets.allocation);
  const unsigned count = out.width / 8;
  const std::uint64_t all = low_mask(count);
  std::uint64_t* bits = registers.open(out, strands, {});
  // No thread forks on the machine, so a strand's number is its thread's.
  for (const Target& target : targets.each) {
    const Bytes bytes = store.read(target.offset + skip + stride * target.strand, count);
    if (bytes.defined != all) return false;
    bits[target.strand] = bytes.bits;
  }
  return true;
}

void MachineMemory::load(Context& context, const Targets& targets, std::int64_t skip, unsigned bytes,
                         std::span<Value> out) {
  device_.poll();
  ByteStore& store = store_of(context, targets.allocation);
  const std::uint64_t stride = thread_stride(targets.allocation);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Target& target = targets.each[i];
    const std::uint64_t place = target.offset + skip + stride * target.strand;
    out[i] = as_value(context, store.read(place, bytes), bytes);
    if (const auto kept = pointers_.find(std::pair(targets.allocation, place));
        kept != pointers_.end() && out[i] == Value{kept->second.bits}) {
      out[i] = kept->second;
    }
  }
}

std::uint64_t MachineMemory::combined(const Context& context, const Update& update, Space space, std::uint64_t old,
                                      std::uint64_t operand) {
  using enum Update::Op;
  if (is_float(update.type)) {
    if (!atomic_format_ || atomic_format_->type() != update.type) atomic_format_.emplace(update.type);
    const FloatFormat& format = *atomic_format_;
    // PTX ISA, "atom": a sum of f32 flushes subnormals in global memory, and keeps them in shared memory.
    const bool flushes = update.op == add && update.type == Type::f32 && space == Space::global;
    const auto held = [&](std::uint64_t bits) { return flushes ? format.flushed(bits) : bits; };
    const double x = format.value(held(old));
    const double y = format.value(held(operand));
    if (update.op != add) return format.bits(update.op == max ? machine_max(x, y) : machine_min(x, y));
    const std::uint64_t sum = held(format.bits(x + y));
    note_result(context, format, format.value(sum), {x, y});
    return sum;
  }
  const bool grows = decode(update.type, old) < decode(update.type, operand);
  switch (update.op) {
    case add: return (old + operand) & low_mask(bit_size(update.type));
    case min: return grows ? old : operand;
    case max: return grows ? operand : old;
    case bit_and: return old & operand;
    case bit_or: return old | operand;
    case bit_xor: return old ^ operand;
    case lock: return old;
    case plain:
    case exchange:
    case other: break;
  }
  return operand;
}

void MachineMemory::store(Context& context, AllocationId id, Strand strand, std::int64_t offset, unsigned bytes,
                          const Value& value, const Update& update) {
  ByteStore& store = store_of(context, id);
  const Space space = layout_[id].space;
  const std::uint64_t place = offset + thread_stride(id) * strand;
  Bytes fresh = as_bytes(context.values, value, bytes);
  if (value.is_concrete() && value.tag.allocation != AllocationId{}) {
    pointers_[{id, place}] = value;
  } else if (!pointers_.empty()) {
    pointers_.erase(std::pair(id, place));
  }
  if (update.commutes()) {
    const Bytes old = store.read(place, bytes);
    const std::uint64_t operands = std::exchange(fresh.bits, 0);
    const unsigned width = bit_size(update.type);
    for (unsigned first = 0; first < 8 * bytes; first += width) {
      const auto part = [&](std::uint64_t bits) { return bits >> first & low_mask(width); };
      fresh.bits |= combined(context, update, space, part(old.bits), part(operands)) << first;
    }
    if ((old.defined & fresh.defined) != fresh.written) fresh.defined = 0;
  }
  if (space == Space::global && fresh.defined != fresh.written) device_.stores_undefined = true;
  if (!store.write(place, bytes, fresh)) return;
  ++context.progress;
  if (space == Space::global) ++device_.changes;
}

}  // namespace kerneq::exec
