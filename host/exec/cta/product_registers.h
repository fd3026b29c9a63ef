// Finds the races between `wgmma.mma_async` and its own thread, on the registers that hold A and the accumulators
// (PTX ISA, "wgmma.fence", "wgmma.wait_group").
//
// Compilers copy such registers freely with `mov`, and the assembler takes the copies away again. So a `mov` is no
// access to its source: the copy is as fenced, and as unfinished, as the original.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

class ProductRegisters {
 public:
  /// Registers, by their numbers among those that are watched.
  using List = std::span<const std::uint32_t>;

  explicit ProductRegisters(Context& context) : context_(context) {}

  void fence(Strand strand) { ++thread_of(strand).fences; }
  void commit(Strand strand);
  void wait(Strand strand, std::uint64_t pending);
  /// `shape` is a number that tells shapes apart, and is not 0.
  void multiply(Strand strand, List accumulators, List a, std::uint32_t shape);
  void copy(Strand strand, List to, List from);
  /// For any other instruction.
  void access(Strand strand, List written, List read);

 private:
  /// A thread's products are numbered from 1, and the stretches between its fences too. 0 is none.
  struct Stamp {
    std::uint32_t written_in = 0;  ///< the stretch
    std::uint32_t read_in = 0;
    std::uint32_t shape = 0;       ///< of the product that wrote it, if one did
    std::uint32_t result_of = 0;   ///< the product that makes its value
    std::uint32_t operand_of = 0;  ///< the latest product that names this very register
  };
  struct Thread {
    std::uint32_t fences = 0;
    std::uint32_t finished = 0;
    std::vector<std::uint32_t> locations;  ///< of its products
    std::vector<std::uint32_t> groups;     ///< the last product of each
    std::vector<Stamp> stamps;

    [[nodiscard]] std::uint32_t stretch() const { return fences + 1; }
    [[nodiscard]] Stamp& operator[](std::uint32_t number);
  };

  Thread& thread_of(Strand strand);
  void require_finished(Strand strand, std::uint32_t product, AccessKind access_kind);
  void report_missing_fence(Strand strand);

  Context& context_;
  std::vector<Thread> threads_;
};

}  // namespace kerneq::exec
