// One kernel, ready to execute: a flat array of instructions with every call inlined and every name resolved.
//
// Instructions are typed with the words of isa.h. Whether one is modelled is the executor's business.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kerneq/error.h"
#include "kerneq/spec.h"
#include "ptx/isa.h"

namespace kerneq::ptx {

enum class RegisterId : std::uint32_t {};
enum class VariableId : std::uint32_t {};

struct Register {
  std::string name;
  unsigned bits = 32;  ///< 1 for a predicate
  /// Registers share a slot only if no instruction names both, and none has both live before or after it.
  std::uint32_t slot = 0;
};

/// Memory with a name. The `.param` variables that carry a call's arguments and results are `local`.
struct Variable {
  std::string name;  ///< as the user wrote it: demangled, without its function
  Space space = Space::global;
  std::uint64_t bytes = 0;
  unsigned alignment = 1;
  OperandType type = bit_type(8);  ///< of an element
  bool is_array = false;
  bool is_extern = false;             ///< for shared memory: the dynamic array
  std::vector<std::uint8_t> initial;  ///< the first bytes of a global or constant variable; the rest are zero
  /// The 64-bit addresses in the initialiser.
  struct Pointer {
    std::uint64_t at = 0;
    std::optional<VariableId> target;  ///< none for a function
    std::int64_t offset = 0;
    bool generic = false;
  };
  std::vector<Pointer> pointers;
  std::string symbol;                 ///< the PTX name, which identifies a module's variable across its kernels
  std::uint32_t rank = 0;             ///< in the order of the module's declarations
  std::vector<std::uint64_t> parts;   ///< of a function's frame: where debug information says that objects start
  std::uint64_t offset_in_frame = 0;  ///< of a local array that was cut out of one
};

struct Operand {
  enum class Kind : std::uint8_t {
    reg,       ///< `reg`; a predicate may be `negated`
    integer,   ///< `value`
    float32,   ///< `value` holds the bits of a 0f literal
    float64,   ///< `value` holds the bits of a 0d or a decimal literal
    special,   ///< `special`, named `name`; `value` is its axis, or the `Outcomes` of a mask of lanes
    variable,  ///< the address of `variable`, plus `value`
    address,   ///< [elements[0] + value]; `elements` is empty if it is absolute, and longer for a tensor or a texture
    vector,    ///< {elements}
    pair,      ///< elements[0] | elements[1]
    list,      ///< (elements): a call's results or arguments, or the labels of a `brx.idx`
    label,     ///< `value` is a position in `Kernel::code`
    function,  ///< `name`: a function, or another symbol that is not memory
    sink,      ///< _
  };
  Kind kind = Kind::sink;
  bool negated = false;
  Special special = Special::unknown;
  RegisterId reg{};
  VariableId variable{};
  std::int64_t value = 0;
  std::string name;
  std::vector<Operand> elements;
};

using Modifiers = absl::InlinedVector<Modifier, 8>;
using OperandTypes = absl::InlinedVector<OperandType, 2>;

/// `cvt.rn.f16.f32` has the opcode `cvt`, the modifier `rn`, and the types f16 and f32. `make_instruction` makes one.
///
/// A `call` that remains is to a function with no body, or is indirect, or recurses too deeply. Its operands are
/// always (results), function, (arguments); these are registers or literals wherever they are scalars.
struct Instruction {
  Opcode opcode = Opcode::unknown;
  Modifiers modifiers;   ///< in the order of the text
  OperandTypes types;    ///< likewise, so a result's comes before its source's
  MatrixShape shape;     ///< if it has `Modifier::shape`
  std::string spelling;  ///< for messages, and to tell unknown words apart
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::uint32_t location = 0;   ///< a position in `Kernel::locations`
  bool result_is_dead = false;  ///< no register that it writes is read afterwards
  bool never_exits = false;     ///< no path leads from here to an `exit` or a `trap`
  /// Only while the maths library is put back: one of its calls, or one of its own loads, local stores and back edges,
  /// which neither fault nor go on for ever. Such a store has one more operand, the array that it writes.
  bool is_harmless = false;

  [[nodiscard]] bool is_any(std::initializer_list<Opcode> opcodes) const {
    return std::ranges::find(opcodes, opcode) != opcodes.end();
  }
  [[nodiscard]] bool has(Modifier modifier) const { return std::ranges::find(modifiers, modifier) != modifiers.end(); }
  [[nodiscard]] bool has_any(std::initializer_list<Modifier> wanted) const {
    return std::ranges::find_first_of(modifiers, wanted) != modifiers.end();
  }
  /// Whether it has these modifiers in this order, one type, and no other word.
  [[nodiscard]] bool has_just(std::initializer_list<Modifier> wanted) const {
    return types.size() == 1 && std::ranges::equal(modifiers, wanted);
  }
  /// The last type, which is that of the sources. It has no width if there is none.
  [[nodiscard]] OperandType type() const { return types.empty() ? bit_type(0) : types.back(); }
  /// The first state space that it names.
  [[nodiscard]] std::optional<Space> space() const;
  /// The number of elements that `.v2`, `.v4` or `.v8` gives, or 1.
  [[nodiscard]] unsigned vector_size() const {
    return has(Modifier::v2) ? 2 : has(Modifier::v4) ? 4 : has(Modifier::v8) ? 8 : 1;
  }
};

class Liveness;

struct Kernel {
  std::string name;  ///< demangled, without its parameters
  std::vector<VariableId> parameters;
  std::vector<Variable> variables;  ///< the parameters, and those that the code can reach
  std::vector<Register> registers;
  std::uint32_t slots = 0;
  /// Starts at 0, and control leaves only by `exit` or `trap`. Only a loop's back edges jump backwards, and each loop
  /// is contiguous: so always running the lowest position makes threads meet again as early as they can.
  std::vector<Instruction> code;
  /// The user's own source line where there is one, and otherwise the line of PTX.
  std::vector<Location> locations;
  /// For each location in an inlined function, that of the call. A line has a location for each chain of calls.
  std::vector<std::optional<std::uint32_t>> callers;
  std::optional<Dim3> required_block;  ///< .reqntid
  std::optional<Dim3> max_block;       ///< .maxntid
  std::optional<Dim3> cluster;         ///< .reqnctapercluster
  unsigned target = 0;                 ///< 80 for `.target sm_80`

  bool needs_cluster = false;                      ///< .explicitcluster
  std::optional<std::uint32_t> most_cluster_ctas;  ///< .maxclusterrank

  /// The registers whose values may be read at or after `position`, before they are written again.
  [[nodiscard]] std::vector<RegisterId> live_at(std::uint32_t position) const;

  std::shared_ptr<const Liveness> liveness;  ///< private to `link` and `live_at`
};

}  // namespace kerneq::ptx
