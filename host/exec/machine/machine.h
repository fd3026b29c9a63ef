// Runs a program's PTX on one input in machine arithmetic, bit for bit, with no term and no template.
//
// An approximate instruction gives the C library's result on doubles, rounded; no `mul` is fused; and atomics come in
// one order. So a GPU may differ within the errors that the PTX ISA allows.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/machine/losses.h"
#include "exec/program.h"

namespace kerneq::exec {

/// One element of one of `Program::inputs`, by its place in memory.
struct Element {
  std::size_t tensor = 0;
  std::int64_t position = 0;
};

/// The value that each element of a symbolic tensor starts with. It may be -0, an infinity or NaN.
using InputValues = std::function<Number(Element)>;

struct MachineRun {
  /// Of each wanted element; none where nothing wrote it, or where the run did not get to it.
  std::vector<std::optional<Number>> values;
  /// An access out of bounds or misaligned, or a deadlock, in one sentence; empty if there was none.
  std::string fault;
  bool is_complete = true;  ///< false if it ran out of work, or met what it cannot run
  std::uint64_t work = 0;   ///< thread-instructions
  /// Of `fault`; or `uninitialized`, where a branch or an address that depends on such a value ended the run.
  std::optional<FaultKind> fault_kind;
  std::string obstacle;           ///< why it is not complete
  bool stores_undefined = false;  ///< whether a value that was never initialised went to global memory
  Losses losses;
};

/// Keeps a program's decoded kernels, and its index of who writes what, from one run to the next. Not thread-safe.
class Machine {
 public:
  /// All three must outlive it, and `program` must have been run.
  Machine(const Program& program, const Options& options, const Budget& budget);
  ~Machine();

  /// Runs only the CTAs that the wanted elements depend on, which it learns from the program. It gives up after
  /// `most_work` thread-instructions.
  [[nodiscard]] MachineRun run(const InputValues& inputs, std::span<const Element> wanted, std::uint64_t most_work);
  /// Runs these CTAs of one launch, and what they depend on in earlier launches. The program may have stopped there.
  [[nodiscard]] MachineRun run_ctas(const InputValues& inputs, std::uint32_t launch,
                                    std::span<const std::uint64_t> ctas, std::uint64_t most_work);
  /// Moves shared arrays of the launch from where its plan has them, for the runs that follow.
  void repack(std::uint32_t launch, const Packing& packing);

 private:
  class Prepared;
  class Trial;

  std::unique_ptr<Prepared> prepared_;
};

}  // namespace kerneq::exec
