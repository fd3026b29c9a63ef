// The bytes of one allocation, made as they are touched, so that a tensor may be of any size.
//
// A byte that nothing initialised, or that was computed from one, is not *defined*, and its bits mean nothing.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "base/types.h"

namespace kerneq::exec {

/// Up to 8 bytes. Each mask has a bit for each.
struct Bytes {
  std::uint64_t bits = 0;
  std::uint8_t defined = 0;
  std::uint8_t written = 0;  ///< by the program
};

class ByteStore {
 public:
  /// What an element holds until it is written here. It must not use this store.
  using Initial = std::function<Bytes(std::int64_t element)>;

  /// Of this many bytes, all undefined.
  explicit ByteStore(std::uint64_t size);
  ByteStore(unsigned element_bytes, Initial initial) : element_bytes_(element_bytes), initial_(std::move(initial)) {}

  [[nodiscard]] Bytes read(std::uint64_t offset, unsigned count) {
    const Line& line = line_at(offset);
    const unsigned within = offset % kLineBytes;
    const std::uint64_t mask = (1U << count) - 1;
    if ((line.present >> within & mask) != mask) return read_slowly(offset, count);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &line.bytes[within], sizeof bits);
    return {bits & low_mask(8 * count), static_cast<std::uint8_t>(line.defined >> within & mask),
            static_cast<std::uint8_t>(line.written >> within & mask)};
  }
  /// Returns whether that may have changed what a read sees.
  bool write(std::uint64_t offset, unsigned count, const Bytes& bytes);

 private:
  static constexpr unsigned kLineBytes = 64;

  struct Line {
    std::array<std::uint8_t, kLineBytes + 8> bytes{};  ///< with room for a read of 8 at the last
    std::uint64_t present = 0;                         ///< the others are still as `initial_` has them
    std::uint64_t defined = 0;
    std::uint64_t written = 0;
  };

  [[nodiscard]] Line& line_at(std::uint64_t offset) {
    const std::uint64_t number = offset / kLineBytes;
    if (number < dense_.size()) return dense_[number];
    if (last_ == nullptr || last_number_ != number) last_ = &sparse_[last_number_ = number];
    return *last_;
  }
  [[nodiscard]] Bytes read_slowly(std::uint64_t offset, unsigned count);
  void fetch(std::uint64_t element);

  unsigned element_bytes_ = 1;
  Initial initial_;
  std::vector<Line> dense_;
  absl::flat_hash_map<std::uint64_t, Line> sparse_;
  Line* last_ = nullptr;
  std::uint64_t last_number_ = 0;
};

}  // namespace kerneq::exec
