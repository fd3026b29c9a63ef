// The outcome of a check, as plain data, and the ways to write it out.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq {

namespace certify {
class Certifier;
}

enum class Side : std::uint8_t { reference, candidate };
enum class Evidence : std::uint8_t { proof, identity_test };
enum class FaultKind : std::uint8_t { race, out_of_bounds, misaligned, uninitialized, deadlock };

/// A value for every symbolic element. Each is one that its tensor's type can hold, within its bounds.
struct Inputs {
  struct Values {
    std::optional<Number> rest;               ///< for unlisted elements, in place of the clamped `Inputs::rest`
    std::map<std::int64_t, Number> elements;  ///< by flat index
  };
  Number rest = 0;  ///< for unlisted elements, clamped into their tensor's inclusive bounds
  std::map<std::string, Values> tensors;

  [[nodiscard]] Number value(const Tensor& tensor, std::int64_t element) const;
};

/// What the PTX of each program leaves in a cell when it is run in machine arithmetic.
struct MachineValues {
  std::string reference;  ///< an integer, a decimal, "inf", "-inf" or "nan"
  std::string candidate;
};

/// An input on which one cell differs.
struct Witness {
  std::string tensor;
  std::vector<std::int64_t> index;
  std::string reference;  ///< an integer, a fraction, a decimal, "inf", "-inf" or "nan"
  std::string candidate;
  Inputs inputs;
  std::optional<MachineValues> machine;  ///< none if the replay could not be run
};

/// What one program leaves in the witness's cell.
struct CellOrigin {
  std::string expression;
  std::optional<Location> written_at;  ///< none if the program leaves the cell alone
};

/// The cells of one tensor that differ.
struct DifferingCells {
  std::string tensor;
  std::uint64_t count = 0;
  std::uint64_t total = 0;
  std::string pattern;  ///< such as "out[:, 30:32]"
  /// The tensor with its last axis across, in at most 32 rows of 64 blocks. A block is '#' if all of its cells differ,
  /// '+' if some do, '.' if none does, and '?' if there were too many to look at.
  std::vector<std::string> picture;
};

/// A line of the candidate that computes a value which the reference has nowhere, from values that it has.
struct Suspect {
  Location where;
  std::size_t launch = 0;  ///< counted from 0
  std::string kernel;
  std::string operation;  ///< such as "multiply" or "load"
};

/// One thread's part in a fault.
struct Access {
  std::string action;  ///< "read", "write", "atomic", "async copy", "wait", "branch" or "address"
  Dim3 thread{};
  Dim3 cta{};
  std::string kernel;
  Location where;
  std::vector<Location> called_from;  ///< the calls that lead to `where`, innermost first
};

/// Only the certifier can make one.
class Equivalent {
 public:
  Evidence evidence = Evidence::proof;
  /// For an identity test, log2 of the chance that it is wrong; none where no bound is known.
  std::optional<double> log2_error_bound;
  /// Where the sides differ by less than half an ulp of f32: a bound on the difference, relative to the reference.
  std::optional<double> difference_bound;

 private:
  friend class certify::Certifier;
  Equivalent() = default;
};

struct Safe {};

struct Inequivalent {
  Witness witness;
  CellOrigin reference;
  CellOrigin candidate;
  std::string difference;  ///< candidate minus reference; empty where that has no short form
  std::vector<DifferingCells> cells;
  /// Whether each counted cell has a confirmed witness, and every other cell agrees.
  bool count_is_exact = true;
  /// The likeliest first. None unless `Options::blame` is set.
  std::optional<std::vector<Suspect>> blame;
};

/// The sides agree over the reals, but on an ordinary input the machine's candidate fails where its reference does not.
struct Unstable {
  enum class Kind : std::uint8_t { not_finite, narrow_accumulator };
  Kind kind = Kind::not_finite;
  Witness witness;                ///< whose values are the machine's
  std::string message;            ///< the cause, in one sentence
  std::optional<Location> where;  ///< the candidate's operation that is to blame
};

struct Unsafe {
  FaultKind kind = FaultKind::race;
  Side program = Side::candidate;
  std::string message;           ///< one sentence
  std::string memory;            ///< such as "out[3, 1]" or "byte 64 of shared array tile"; empty for a deadlock
  std::vector<Access> accesses;  ///< two for a race
  std::optional<Inputs> inputs;  ///< for a fault that only some inputs reach
  bool within_warp = false;      ///< for a race: whether both threads are of one warp
  /// What running the PTX on that input in machine arithmetic showed, in one sentence; empty if it could not be run.
  std::string replay;
};

struct Unknown {
  std::string reason;
};

using Verdict = std::variant<Equivalent, Safe, Inequivalent, Unstable, Unsafe, Unknown>;

struct Stats {
  std::string backend = "cpu";
  std::uint64_t cells = 0;
  std::uint64_t classes = 0;
  std::uint64_t ctas = 0;
  std::uint64_t ctas_run = 0;
  std::uint64_t thread_instructions = 0;      ///< of all CTAs, whether run or matched to a template
  std::uint64_t thread_instructions_run = 0;  ///< of the CTAs that were run
  std::uint64_t modular_multiplications = 0;
  std::uint64_t peak_memory_bytes = 0;
  struct Seconds {
    double compile = 0;
    double execute = 0;
    double decide = 0;
    double total = 0;
  } seconds;
};

/// The numbers that the kernels are built around.
struct Sizes {
  std::set<std::int64_t> blocks;
  std::set<std::int64_t> vectors;
  std::set<std::int64_t> tiles;   ///< what indices are divided, masked, multiplied or stepped by
  std::set<std::int64_t> limits;  ///< the constants in comparisons
  std::set<std::int64_t> guards;  ///< what the surveyed values were compared with, as the code ran
};

struct Report {
  Verdict verdict = Unknown{};
  std::vector<std::string> assumptions;
  std::vector<std::string> warnings;
  Stats stats;
  std::vector<std::string> steps;  ///< how the verdict was reached; empty unless `Options::explain` asks
  Sizes sizes;                     ///< empty unless `Options::survey` asks for them
};

/// "equivalent", "safe", "inequivalent", "unstable", "unsafe" or "unknown".
[[nodiscard]] std::string_view verdict_name(const Verdict& verdict);

/// 0 for `equivalent` and `safe`, 1 for `inequivalent`, `unstable` and `unsafe`, 3 for `unknown`.
[[nodiscard]] int exit_code(const Verdict& verdict);

[[nodiscard]] std::string to_text(const Spec& spec, const Report& report, bool colour = false);
[[nodiscard]] std::string to_json(const Spec& spec, const Report& report);

/// The input that shows a difference or reaches a fault; null if the verdict has none.
[[nodiscard]] const Inputs* witness_inputs(const Verdict& verdict);

/// Writes a NumPy archive, with an array for each tensor that starts with values; bf16 is widened to f32.
/// Throws `InputError` if it cannot, and `Cancelled` once `cancel` is true.
void save_npz(const Spec& spec, const Inputs& inputs, const std::filesystem::path& file,
              const std::atomic<bool>* cancel = nullptr);

}  // namespace kerneq
