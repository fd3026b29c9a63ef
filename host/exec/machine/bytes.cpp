#include "exec/machine/bytes.h"

namespace kerneq::exec {
namespace {

Bytes byte_of(const Bytes& bytes, unsigned i) {
  return {bytes.bits >> 8 * i & 0xffU, static_cast<std::uint8_t>(bytes.defined >> i & 1U),
          static_cast<std::uint8_t>(bytes.written >> i & 1U)};
}

}  // namespace

ByteStore::ByteStore(std::uint64_t size) {
  constexpr std::uint64_t kMostDenseBytes = 1U << 18U;
  if (size <= kMostDenseBytes) dense_.resize((size + kLineBytes - 1) / kLineBytes);
}

bool ByteStore::write(std::uint64_t offset, unsigned count, const Bytes& bytes) {
  const unsigned within = offset % kLineBytes;
  if (within + count > kLineBytes) {
    for (unsigned i = 0; i < count; ++i) write(offset + i, 1, byte_of(bytes, i));
    return true;
  }
  Line& line = line_at(offset);
  std::uint64_t old = 0;
  std::memcpy(&old, &line.bytes[within], sizeof old);
  const std::uint64_t fresh = old ^ ((old ^ bytes.bits) & low_mask(8 * count));
  std::memcpy(&line.bytes[within], &fresh, sizeof fresh);
  const std::uint64_t mask = low_mask(count) << within;
  const bool changes = fresh != old || (line.defined & mask) != mask;
  line.present |= mask;
  line.defined = (line.defined & ~mask) | std::uint64_t{bytes.defined} << within;
  line.written |= std::uint64_t{bytes.written} << within;
  return changes;
}

void ByteStore::fetch(std::uint64_t element) {
  const std::uint64_t start = element * element_bytes_;
  const std::uint64_t present = line_at(start).present >> start % kLineBytes & low_mask(element_bytes_);
  if (present == low_mask(element_bytes_)) return;
  const Bytes initial = initial_ ? initial_(static_cast<std::int64_t>(element)) : Bytes{};
  if (present == 0) write(start, element_bytes_, initial);
  for (unsigned i = 0; present != 0 && i < element_bytes_; ++i) {
    if ((present >> i & 1U) == 0) write(start + i, 1, byte_of(initial, i));
  }
}

Bytes ByteStore::read_slowly(std::uint64_t offset, unsigned count) {
  for (std::uint64_t element = offset / element_bytes_; element * element_bytes_ < offset + count; ++element)
    fetch(element);
  if (offset % kLineBytes + count <= kLineBytes) return read(offset, count);
  Bytes whole;
  for (unsigned i = 0; i < count; ++i) {
    const Bytes part = read(offset + i, 1);
    whole.bits |= part.bits << 8 * i;
    whole.defined |= part.defined << i;
    whole.written |= part.written << i;
  }
  return whole;
}

}  // namespace kerneq::exec
