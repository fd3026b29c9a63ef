// One kernel, ready to execute: a flat array of instructions with every call inlined and every name resolved.
//
// Instructions keep their spelling. What an opcode means, and whether it is modelled, is the executor's business.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kerneq/error.h"
#include "kerneq/spec.h"

namespace kerneq::ptx {

enum class RegisterId : std::uint32_t {};
enum class VariableId : std::uint32_t {};

struct Register {
  std::string name;
  unsigned bits = 32;  ///< 1 for a predicate
  /// Registers share a slot only if no instruction names both, and none has both live before or after it.
  std::uint32_t slot = 0;
};

enum class Space : std::uint8_t { global, constant, shared, local, parameter };

/// Memory with a name. The `.param` variables that carry a call's arguments and results are `local`.
struct Variable {
  std::string name;  ///< as the user wrote it: demangled, without its function
  Space space = Space::global;
  std::uint64_t bytes = 0;
  unsigned alignment = 1;
  std::string type;  ///< of an element, such as "b8" or "f32"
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
    special,   ///< `name`, such as "%tid.x"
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
  RegisterId reg{};
  VariableId variable{};
  std::int64_t value = 0;
  std::string name;
  std::vector<Operand> elements;
};

/// A `call` that remains is to a function with no body, or is indirect, or recurses too deeply. Its operands are
/// always (results), function, (arguments); these are registers or literals wherever they are scalars.
struct Instruction {
  std::string opcode;                  ///< "ld"
  std::vector<std::string> modifiers;  ///< "global", "L1::no_allocate", "v4", "f32"
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::uint32_t location = 0;   ///< a position in `Kernel::locations`
  bool result_is_dead = false;  ///< no register that it writes is read afterwards
  bool never_exits = false;     ///< no path leads from here to an `exit` or a `trap`

  /// "ld.global.v4.f32"
  [[nodiscard]] std::string spelling() const;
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
  std::optional<Dim3> required_block;  ///< .reqntid
  std::optional<Dim3> max_block;       ///< .maxntid
  std::optional<Dim3> cluster;         ///< .reqnctapercluster
  unsigned target = 0;                 ///< 80 for `.target sm_80`

  /// The registers whose values may be read at or after `position`, before they are written again.
  [[nodiscard]] std::vector<RegisterId> live_at(std::uint32_t position) const;

  std::shared_ptr<const Liveness> liveness;  ///< private to `link` and `live_at`
};

}  // namespace kerneq::ptx
