// The hash-consed DAG of terms, and the only way to make one.
//
// Making a term simplifies it, by the rules of rules.h. A store is not thread-safe, except for reading.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/types.h"
#include "kerneq/spec.h"
#include "term/nodes.h"
#include "term/term.h"

namespace kerneq::term {

/// A real that may be infinite or NaN: three conditions that exclude each other, and its value where none holds.
/// Operations work on these parts, so infinities never enter arithmetic.
struct Extended {
  TermId nan = kFalse;
  TermId plus = kFalse;
  TermId minus = kFalse;
  TermId finite = kZero;
};

using Operands = absl::InlinedVector<TermId, 3>;

[[nodiscard]] constexpr TermId truth(bool holds) { return holds ? kTrue : kFalse; }

/// An operation and its operands, before it is a term.
struct Application {
  Op op = Op::constant;
  TermId x;
  TermId y;
  TermId z;
  unsigned width = 0;   ///< of a result that is a word, other than a select
  unsigned detail = 0;  ///< a first bit, or a format

  [[nodiscard]] Type format() const { return static_cast<Type>(detail); }
};

/// What the floats of a store stand for.
enum class Arithmetic : std::uint8_t {
  exact,    ///< reals
  stamped,  ///< reals, with a stamp on the result of each operation
  machine,  ///< the same, and -0 is not +0
};

/// What a program has done that exact reals cannot follow, as a set of bits.
using Sensitivities = std::uint8_t;
inline constexpr Sensitivities kRounding = 1;       ///< a float decided something discrete
inline constexpr Sensitivities kBf16Mask = 2;       ///< a mask rounded an f32 to a bf16
inline constexpr Sensitivities kMagicConstant = 4;  ///< see magic.h
inline constexpr Sensitivities kSignOfZero = 8;     ///< a float's bits were looked at

/// How far a stream moves in each turn of a loop.
struct Step {
  LoopId loop{};
  std::int64_t elements = 0;
};

/// The loops in whose turns a term varies, with a bit for each depth.
using Scope = std::uint8_t;
inline constexpr unsigned kDeepestLoop = 7;

class Store {
 public:
  /// `tensors` must outlive the store.
  explicit Store(std::span<const Tensor> tensors, Arithmetic arithmetic = Arithmetic::exact);

  [[nodiscard]] Arithmetic arithmetic() const { return arithmetic_; }
  void note(Sensitivities more) { noted_ |= more; }
  [[nodiscard]] Sensitivities noted() const { return noted_; }
  /// Whether it has a node with that operation.
  [[nodiscard]] bool has_made(Op op) const { return made_[static_cast<std::size_t>(op)]; }

  // Leaves.
  [[nodiscard]] StreamId add_stream(std::size_t tensor);
  [[nodiscard]] TermId variable(StreamId stream, std::int64_t offset) const;
  [[nodiscard]] TermId variable(std::size_t tensor, std::int64_t element) const {
    return variable(StreamId(tensor), element);
  }
  /// `value` must be one that `format` holds.
  [[nodiscard]] TermId literal(Type format, double value);
  [[nodiscard]] TermId word(unsigned width, std::uint64_t value);
  /// `width` is for words. `cause` is the caller's to interpret.
  [[nodiscard]] TermId mark(Sort sort, unsigned width, std::uint64_t cause);

  // Loops: see loops.h.
  /// `depth` counts the loops whose bodies it is in.
  [[nodiscard]] LoopId add_loop(unsigned depth);
  [[nodiscard]] std::size_t loop_count() const { return depths_.size(); }
  [[nodiscard]] unsigned depth(LoopId loop) const { return depths_[static_cast<std::size_t>(loop)]; }
  [[nodiscard]] TermId carried(LoopId loop, std::uint32_t slot, bool is_partial);
  /// The stream that starts where this one does, and moves by one more step.
  [[nodiscard]] StreamId stepped(StreamId stream, Step step);
  [[nodiscard]] std::span<const Step> steps(StreamId stream) const {
    const std::size_t index = added(stream);
    return index < steppings_.size() ? std::span<const Step>(steppings_[index].steps) : std::span<const Step>();
  }
  /// The same stream without its steps.
  [[nodiscard]] StreamId root(StreamId stream) const {
    return steps(stream).empty() ? stream : steppings_[added(stream)].root;
  }
  /// Only once the store is frozen.
  [[nodiscard]] Scope scope(TermId term) const;

  // Operations.
  [[nodiscard]] TermId make(const Application& application);
  /// With operands that commute in one order: by their ids, but a constant word last.
  [[nodiscard]] Application in_order(Application application) const;
  /// Without simplifying it.
  [[nodiscard]] TermId as_is(const Application& application);
  [[nodiscard]] TermId make(Op op, TermId operand);
  [[nodiscard]] TermId make(Op op, TermId left, TermId right);
  [[nodiscard]] TermId select(TermId condition, TermId then, TermId otherwise);
  /// Factors must be finite.
  [[nodiscard]] TermId sum(std::span<const Run> runs);
  [[nodiscard]] TermId element(TermId anchor, TermId index);
  [[nodiscard]] TermId extract(TermId word, unsigned first_bit, unsigned width);
  [[nodiscard]] TermId zero_extend(TermId word, unsigned width);
  [[nodiscard]] TermId sign_extend(TermId word, unsigned width);
  /// `op` is `to_signed` or `to_unsigned`.
  [[nodiscard]] TermId to_integer(Op op, TermId real, unsigned width);
  [[nodiscard]] TermId to_bits(TermId real, Type format);
  [[nodiscard]] TermId from_bits(TermId word, Type format);
  [[nodiscard]] TermId negation(TermId condition) { return make(Op::logical_not, condition); }
  [[nodiscard]] TermId both(TermId a, TermId b) { return make(Op::logical_and, a, b); }
  [[nodiscard]] TermId either(TermId a, TermId b) { return make(Op::logical_or, a, b); }
  /// A concrete float whose value over the reals is `exact`, and whose bits on the machine are the word `machine`.
  [[nodiscard]] TermId rounded(TermId exact, TermId machine);
  /// The term without its machine value, if it has one.
  [[nodiscard]] TermId exact(TermId real) const { return op(real) == Op::rounded ? left(real) : real; }
  [[nodiscard]] Extended split(TermId real) const;
  [[nodiscard]] TermId join(const Extended& parts);

  /// The operation of `model`, a node of `source`, on other operands: those of `Store::operands`, or for a sum its
  /// factors in pairs.
  [[nodiscard]] TermId remake(const Store& source, TermId model, std::span<const TermId> operands);

  // Looking at terms.
  [[nodiscard]] Op op(TermId term) const { return term.is_variable() ? Op::variable : nodes_[term].op; }
  /// Empty for a leaf, and for a sum.
  [[nodiscard]] Operands operands(TermId term) const;
  /// The first and the second operand of a node; for a select, its arms.
  [[nodiscard]] TermId left(TermId term) const { return nodes_[term].left; }
  [[nodiscard]] TermId right(TermId term) const { return nodes_[term].right; }
  /// 1 for a constant, the number of leaves for a small choice among constants, and otherwise 0.
  [[nodiscard]] unsigned constant_arms(TermId term) const { return term.is_variable() ? 0 : nodes_[term].arms; }
  [[nodiscard]] std::span<const Run> runs(TermId sum) const { return nodes_.runs(sum); }
  [[nodiscard]] unsigned width(TermId word) const;
  /// Of a real constant, `from_bits` or `to_bits`.
  [[nodiscard]] Type format(TermId term) const { return static_cast<Type>(nodes_[term].detail); }
  [[nodiscard]] unsigned first_bit(TermId extract) const { return nodes_[extract].detail; }
  [[nodiscard]] std::uint64_t cause(TermId mark) const { return nodes_[mark].left.bits(); }
  /// All that tells two nodes apart, besides their operands and the payload of a leaf.
  [[nodiscard]] std::uint32_t signature(TermId node) const {
    const Node& n = nodes_[node];
    return static_cast<unsigned>(node.sort()) << 24U | static_cast<unsigned>(n.op) << 16U | n.width << 8U | n.detail;
  }
  [[nodiscard]] std::uint64_t payload(TermId leaf) const { return nodes_[leaf].left.bits(); }
  /// The value of a real constant, or none for any other term.
  [[nodiscard]] std::optional<double> literal_value(TermId term) const;
  /// The value of a word constant, or none for any other term.
  [[nodiscard]] std::optional<std::uint64_t> word_value(TermId term) const;

  [[nodiscard]] std::span<const Tensor> tensors() const { return tensors_; }
  [[nodiscard]] std::size_t stream_count() const { return tensors_.size() + stream_tensors_.size(); }
  [[nodiscard]] std::size_t tensor_index(StreamId stream) const {
    return added(stream) < stream_tensors_.size() ? stream_tensors_[added(stream)] : static_cast<std::size_t>(stream);
  }
  /// Whether the term is a variable or an `Op::element`.
  [[nodiscard]] bool is_input(TermId term) const { return term.is_variable() || nodes_[term].op == Op::element; }
  /// Of an input.
  [[nodiscard]] std::size_t tensor_index(TermId input) const {
    return tensor_index((input.is_variable() ? input : left(input)).stream());
  }
  [[nodiscard]] const Tensor& tensor(TermId input) const { return tensors_[tensor_index(input)]; }

  /// The number of nodes.
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  /// The number of nodes, plus the products in sums: a measure of the work to evaluate everything.
  [[nodiscard]] std::size_t weight() const { return nodes_.weight(); }
  /// Frees the hash table. Terms can still be read, and no more can be made.
  void freeze();

 private:
  /// How many streams were added before it. Each tensor is a stream as well, for which this is past them all.
  [[nodiscard]] std::size_t added(StreamId stream) const { return static_cast<std::size_t>(stream) - tensors_.size(); }
  TermId intern(Op op, Sort sort, TermId left, TermId right = {}, unsigned width = 0, unsigned detail = 0);
  TermId intern_select(TermId condition, TermId then, TermId otherwise);
  /// For a stamp or a rounding, which leave infinities and NaN alone.
  TermId on_finite_part(Op op, TermId x, TermId stamp);

  std::span<const Tensor> tensors_;
  std::vector<std::uint32_t> stream_tensors_;  ///< by added stream
  struct Stepping {
    StreamId root{};
    std::vector<Step> steps;
  };
  std::vector<Stepping> steppings_;  ///< likewise
  absl::flat_hash_map<std::tuple<StreamId, LoopId, std::int64_t>, StreamId> stepped_streams_;
  std::vector<std::uint8_t> depths_;  ///< by loop
  std::vector<Scope> scopes_;         ///< by node, if there are loops
  Nodes nodes_;
  Arithmetic arithmetic_;
  Sensitivities noted_ = 0;
  std::bitset<256> made_;
};

}  // namespace kerneq::term
