// PTX text to kernels: `parse` reads a file once, and `link` makes each of its entries ready to execute.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/budget.h"
#include "ptx/kernel.h"

namespace kerneq::ptx {

/// In its code, registers and labels are numbered within the function, and variables and locations within the module.
struct Function {
  std::string symbol;
  bool is_entry = false;
  std::vector<Operand> results;     ///< registers, vectors of registers, or variables
  std::vector<Operand> parameters;  ///< likewise
  std::vector<Register> registers;
  std::vector<Instruction> code;  ///< ends in `ret`, or is empty if there is no body
  std::optional<Dim3> required_block;
  std::optional<Dim3> max_block;
  std::optional<Dim3> cluster;
  bool needs_cluster = false;  ///< .explicitcluster
  std::optional<std::uint32_t> most_cluster_ctas;
};

struct ModuleVariable {
  Variable variable;
  bool is_per_call = false;  ///< each call of its function has its own
};

struct SourceLine {
  Location location;
  bool is_library = false;              ///< in a header of the toolkit or the system, so a caller's line says more
  std::optional<std::uint32_t> caller;  ///< the earlier line into which the compiler inlined it
};

/// Where and why the parser could not go on. Only ptxas can say whether the text is PTX.
struct SyntaxError : InputError {
  SyntaxError(const Location& where, const std::string& cause) : InputError(where, cause), where(where), cause(cause) {}

  Location where;
  std::string cause;
};

struct Module {
  std::string name;
  unsigned target = 0;  ///< 80 for sm_80
  std::vector<Function> functions;
  std::unordered_map<std::string, std::size_t> function_named;  ///< by symbol or alias
  std::vector<ModuleVariable> variables;
  std::vector<SourceLine> lines;
  std::optional<SyntaxError> first_error;    ///< that the parser skipped
  std::optional<SyntaxError> skipped_entry;  ///< the first for which it skipped a whole kernel
};

/// Skips what it cannot read. A statement becomes an unknown instruction, as does each use of a name that such a
/// declaration has, and a function loses its body. Throws `SyntaxError` if it cannot tell what to skip, and `Undecided`
/// if the addresses are not 64-bit.
[[nodiscard]] Module parse(std::string_view text, const std::string& name, const Budget& budget);

/// Gives `maths::model_source` as compiled with or without `-ftz=true`, or null if there is no compiler.
using ModelLoader = std::function<const Module*(bool flushes_to_zero)>;

/// `name` is an entry's PTX name or its C++ name. Throws `InputError` at `asked_at` unless just one entry has it.
[[nodiscard]] Kernel link(const Module& module, std::string_view name, const Location& asked_at, const Budget& budget,
                          const ModelLoader& load_models = {});

}  // namespace kerneq::ptx
