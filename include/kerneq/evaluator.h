// What a back end offers: it keeps the lanes, the buffers and every output, so that only small answers leave a GPU.
#pragma once

#include <cstdint>
#include <vector>

#include "kerneq/lanes.h"
#include "kerneq/tape.h"

namespace kerneq::eval {

/// One output of one instance: a residue for each prime, in Montgomery form, or `kDropped`.
using Row = std::uint32_t;

struct RowPair {
  Row left = 0;
  Row right = 0;
};

enum class Agreement : std::uint8_t {
  agree,
  differ,
  too_few_lanes,  ///< one of the two divides by something that is zero at most points
};

/// Of two rows, in the lanes that neither has dropped, of which there may be `spare`.
KERNEQ_SHARED Agreement compare_rows(const std::uint32_t* left, const std::uint32_t* right, std::uint32_t primes,
                                     std::uint32_t spare) {
  std::uint32_t dropped = 0;
  bool differ = false;
  for (std::uint32_t lane = 0; lane != primes; ++lane) {
    const bool is_dropped = left[lane] == kDropped || right[lane] == kDropped;
    dropped += is_dropped ? 1 : 0;
    differ |= !is_dropped && left[lane] != right[lane];
  }
  if (dropped > spare) return Agreement::too_few_lanes;
  return differ ? Agreement::differ : Agreement::agree;
}

struct Mismatch {
  std::uint32_t pair = 0;
  Agreement agreement = Agreement::differ;
};

/// Is made for one `Lanes` and one `Buffers`. Every back end gives the same bits.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  /// Appends a row for each instance and output, by instance, and returns the first. Rows count from 0.
  virtual Row run(const Tape& tape, const Instances& instances) = 0;

  /// By row, then prime.
  [[nodiscard]] virtual std::vector<std::uint32_t> read(Row first, std::size_t count) = 0;
  /// The pairs for which `compare_rows` does not say `agree`, in order.
  [[nodiscard]] virtual std::vector<Mismatch> mismatches(const std::vector<RowPair>& pairs, std::uint32_t spare) = 0;
  /// For each of `rows`, the place among them of the first that is the same in every lane.
  [[nodiscard]] virtual std::vector<std::uint32_t> group(const std::vector<Row>& rows) = 0;
};

}  // namespace kerneq::eval
