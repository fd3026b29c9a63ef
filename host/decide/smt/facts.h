// What a question may assume: the bounds of its variables, and a few properties of the functions that it abstracts.
//
// Every fact holds at every input, given the right values for the fresh variables. None may rule an input out.
#pragma once

#include <z3++.h>

#include <map>
#include <vector>

#include "decide/prove/interval.h"
#include "kerneq/spec.h"
#include "term/term.h"

namespace kerneq::smt {

class Facts {
 public:
  explicit Facts(z3::context& context) : context_(context), facts_(context) {}

  [[nodiscard]] z3::context& context() const { return context_; }
  [[nodiscard]] const z3::expr_vector& all() const { return facts_; }
  /// Whether a product of two unknowns was made.
  [[nodiscard]] bool is_nonlinear() const { return nonlinear_; }
  void add(const z3::expr& fact) { facts_.push_back(fact); }

  [[nodiscard]] z3::expr fresh(const z3::sort& sort) { return context_.constant(context_.int_symbol(names_++), sort); }
  /// `value` must be finite.
  [[nodiscard]] z3::expr number(Number value) const;
  /// An element of the tensor: a real or a bit-vector.
  [[nodiscard]] z3::expr element(const Tensor& tensor);
  [[nodiscard]] z3::expr product(const z3::expr& x, const z3::expr& y);

  /// For one of `Family::function`.
  [[nodiscard]] z3::expr is_in_domain(term::Op op, const z3::expr& x) const;
  /// The value of such a function, or of 1/x for `divide`. It is free outside the function's domain.
  [[nodiscard]] z3::expr function(term::Op op, const z3::expr& x);
  /// The value of an `Op::round`, which must lie in `range` at every input.
  [[nodiscard]] z3::expr round(const z3::expr& x, term::Stamp stamp, const prove::Interval& range);
  /// The value of a function of which nothing is known. `variant` tells apart functions of one `op`.
  [[nodiscard]] z3::expr opaque(term::Op op, unsigned variant, const std::vector<z3::expr>& arguments,
                                const z3::sort& sort);

 private:
  struct Call {
    std::vector<z3::expr> arguments;
    z3::expr result;
  };

  [[nodiscard]] z3::expr is_within(const z3::expr& x, const prove::Interval& range, bool is_open) const;
  [[nodiscard]] z3::expr properties(term::Op op, const z3::expr& x, const z3::expr& y);
  void relate(term::Op op, unsigned variant, const Call& a, const Call& b);

  z3::context& context_;
  z3::expr_vector facts_;
  std::map<std::pair<term::Op, unsigned>, std::vector<Call>> calls_;
  std::map<std::vector<unsigned>, z3::expr> results_;
  int names_ = 0;
  bool nonlinear_ = false;
};

}  // namespace kerneq::smt
