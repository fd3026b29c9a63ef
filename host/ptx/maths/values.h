// What registers hold, as a hash-consed graph over bits: two values with one id have the same bits on the machine.
//
// The one licence taken is that of the whole checker: `.ftz` makes no difference, and nor does fusing a product with a
// sum. Branches, selects and logic all become *choices*, ordered as in a decision diagram, so that it does not matter
// how a compiler arranged them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace kerneq::ptx::maths {

/// A node, perhaps with its top bit flipped: that negates a float, and a predicate.
struct Value {
  std::uint32_t id = 0;

  [[nodiscard]] bool is_flipped() const { return (id & 1U) != 0; }
  [[nodiscard]] Value flipped(bool flip = true) const { return {id ^ (flip ? 1U : 0U)}; }
  [[nodiscard]] Value plain() const { return {id & ~1U}; }

  auto operator<=>(const Value&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Value value) {
    return Hash::combine(std::move(hash), value.id);
  }
};

using Sources = absl::InlinedVector<Value, 3>;
using Substitution = absl::flat_hash_map<Value, Value>;  ///< from plain values

enum class Op : std::uint8_t {
  // Leaves.
  constant,
  unknown,
  variable,
  table,  ///< one of the library's, known by its contents
  // Control.
  choice,
  carried,  ///< what a register holds at the top of any round of a loop, from what it held before the loop
  loop,     ///< of the loop's test, and of the next value of all that it carries
  after,    ///< of a loop, and of what a register holds at the end of any round
  // Known only by an instruction's spelling.
  result,
  carry,
  // On words, and between those of 32 and of 64 bits.
  add,
  neg,
  mul,
  and_,
  or_,
  xor_,
  shl,
  shr_unsigned,
  shr_signed,
  eq,
  lt_unsigned,
  lt_signed,
  low,
  high,
  pack,
  zero_extend,
  sign_extend,
  // On floats.
  abs,
  copysign,
  fadd,
  fmul,
  fdiv,
  rcp,
  flt,
  fle,
  feq,
  trunc,
  floor,
  rint,
  widen,        ///< an f32 to f64
  narrow,       ///< an f64 to f32
  from_signed,  ///< an s32 to f32
};

struct Node {
  Op op = Op::unknown;
  unsigned bits = 0;
  Sources sources;
  std::uint64_t number = 0;  ///< a constant's bits, or what tells leaves and an instruction's results apart
  std::string identity;      ///< a table's contents, or the spelling for a `result` or a `carry`

  bool operator==(const Node&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Node& node) {
    return Hash::combine(std::move(hash), node.op, node.bits, node.sources, node.number, node.identity);
  }
};

class Values {
 public:
  [[nodiscard]] const Node& operator[](Value value) const { return *nodes_[value.id / 2].node; }
  /// Later than every value so far.
  [[nodiscard]] Value end() const { return {static_cast<std::uint32_t>(2 * nodes_.size())}; }

  Value constant(unsigned bits, std::uint64_t number);
  [[nodiscard]] std::optional<std::uint64_t> as_constant(Value value) const;
  /// Equal to nothing else.
  Value unknown(unsigned bits) { return intern({Op::unknown, bits, {}, nodes_.size()}); }
  /// Unknown if the diagram would be large.
  Value choose(Value condition, Value then, Value otherwise);

  /// The node in its normal form.
  Value make(Node node);
  Value make(Op op, unsigned bits, Sources sources) { return make({op, bits, std::move(sources)}); }
  /// The node as it is.
  Value intern(Node node);

  /// `substitution` also remembers the results.
  Value substitute(Value value, Substitution& substitution);

 private:
  struct Entry {
    const Node* node = nullptr;
    unsigned constants = 0;  ///< how many it chooses among, if they are all that it can be and are few
  };

  [[nodiscard]] std::optional<Value> first_test(Value value) const;
  Value given(Value value, Value test, bool holds);
  std::optional<Value> choose_within(Value condition, Value then, Value otherwise, unsigned& steps);
  std::optional<Value> tabulate(const Node& node);

  absl::node_hash_map<Node, Value> ids_;
  std::vector<Entry> nodes_;
  absl::flat_hash_map<std::tuple<Value, Value, Value>, Value> choices_;
};

/// The result of an operation on constants, if it is one that compilers fold.
[[nodiscard]] std::optional<std::uint64_t> fold(const Values& values, const Node& node);

/// Undoes what compilers do to an operation for its operands' sake. May also just reorder `node`.
[[nodiscard]] std::optional<Value> normalise(Values& values, Node& node);

[[nodiscard]] constexpr std::uint64_t top_bit(unsigned bits) { return std::uint64_t{1} << (bits - 1); }

/// Between a float of 32 or 64 bits and its number.
[[nodiscard]] double decode_float(unsigned bits, std::uint64_t number);
[[nodiscard]] std::uint64_t encode_float(unsigned bits, double number);

}  // namespace kerneq::ptx::maths
