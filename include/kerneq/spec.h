// What to check: the contents of a check file, with every expression evaluated.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kerneq/error.h"

namespace kerneq {

enum class Type : std::uint8_t { f64, f32, f16, bf16, i64, i32, i16, i8, u64, u32, u16, u8, boolean, e4m3, e5m2 };

enum class Role : std::uint8_t {
  in,        ///< symbolic; a change that only one program makes is a difference
  out,       ///< starts uninitialised, and is compared
  inout,     ///< symbolic, and compared
  scratch,   ///< starts uninitialised, and is not compared
  consumed,  ///< symbolic, and not compared
};

/// Holds any double and any 64-bit integer exactly.
using Number = long double;

struct Bound {
  Number value = 0;
  bool exclusive = false;
};

/// A tensor in global memory, or a symbolic scalar that is passed by value.
struct Tensor {
  std::string name;
  Type type = Type::f32;
  std::vector<std::int64_t> shape;  ///< row-major; empty for a scalar
  Role role = Role::in;
  bool by_value = false;
  /// Concrete contents, rounded to `type` when they are used: none, one for all elements, or one for each.
  std::vector<Number> values;
  std::optional<Bound> lower;
  std::optional<Bound> upper;
  Location where;
  /// In elements, for each dimension; empty for row-major.
  std::vector<std::int64_t> strides;
  /// Whether a symbolic element may be -inf as well as a value within the bounds, as in an additive mask.
  bool may_be_minus_inf = false;
  /// How many elements past a multiple of 256 bytes it starts. What lies before it is out of bounds.
  std::int64_t offset = 0;
  /// Whether a symbolic element may be NaN as well as a value within the bounds.
  bool may_be_nan = false;

  [[nodiscard]] std::int64_t elements() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return count;
  }
  [[nodiscard]] bool symbolic() const { return values.empty() && role != Role::out && role != Role::scratch; }
};

/// The most elements that a tensor may have.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 38;

/// The kinds of kernel argument. `tensor` is a position in `Spec::tensors`.
namespace argument {
struct Address {
  std::size_t tensor = 0;
  std::int64_t element = 0;
};
struct Scalar {
  std::size_t tensor = 0;
};
struct Null {};
struct Integer {
  std::int64_t value = 0;
};
struct Float {
  double value = 0;
};
/// A member of a `Struct`. An address has the type u64.
struct Field {
  std::uint32_t offset = 0;  ///< in bytes
  Type type = Type::u64;
  std::variant<Address, Scalar, Null, Integer, Float> value;
};
/// A struct that is passed by value. Bytes that are in no field are zero.
struct Struct {
  std::vector<Field> fields;
};
}  // namespace argument

using Argument = std::variant<argument::Address, argument::Scalar, argument::Null, argument::Integer, argument::Float,
                              argument::Struct>;

using Dim3 = std::array<std::uint32_t, 3>;

namespace ptx {
struct Module;
}

struct Launch {
  std::filesystem::path source;  ///< a .cu or .ptx file
  std::string kernel;
  std::string arch = "sm_80";
  std::map<std::string, std::int64_t> defines;
  std::vector<std::string> flags;
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  std::uint32_t shared = 0;  ///< bytes of dynamic shared memory
  std::vector<Argument> args;
  Location where;
  std::map<std::string, int> key_lines;  ///< the line of each key, for messages
  /// In place of `kernel`, `grid`, `block` and `shared`: a host function in `source`, which makes the launches.
  std::string function;
  /// What each function that has no body stands for, by its name in C's maths library, such as "expf".
  std::map<std::string, std::string> externs;
  /// In place of reading `source`: code that was made in memory, as the Python package makes PyTorch's operations.
  std::shared_ptr<const ptx::Module> module;
  /// The CTAs of a cluster along each axis, for a kernel that does not say so itself.
  std::optional<Dim3> cluster;
  bool cooperative = false;   ///< all CTAs are resident at once, so that they may wait for each other
  bool programmatic = false;  ///< it may start before the launch ahead of it in its stream has ended
  std::string device;         ///< the name of a profile, such as "RTX 4090"; empty for the usual one of `arch`

  /// Where `key` was given, or else where the launch was.
  [[nodiscard]] Location where_is(const std::string& key) const {
    const auto found = key_lines.find(key);
    return found == key_lines.end() ? where : Location{where.file, found->second};
  }
};

/// Values for the names under `[shape]`.
using Shape = std::map<std::string, std::int64_t>;

struct Spec {
  std::filesystem::path file;
  Shape shape;
  std::vector<Tensor> tensors;
  std::vector<Launch> reference;  ///< empty to check the candidate's safety alone
  std::vector<Launch> candidate;
};

/// Reads a check file. Throws `InputError`.
[[nodiscard]] Spec load_spec(const std::filesystem::path& file, const Shape& overrides = {});

/// Reads `text` as if it were the contents of `file`. Throws `InputError`.
[[nodiscard]] Spec parse_spec(std::string_view text, const std::filesystem::path& file, const Shape& overrides = {});

/// Throws `InputError` for a spec that no check file could describe, such as one with an impossible launch.
void validate(const Spec& spec);

}  // namespace kerneq
