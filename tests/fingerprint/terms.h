// A fixture that builds terms tersely and compares their fingerprints.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "decide/fingerprint/fingerprint.h"

namespace kerneq::decide {

using term::Op;
using term::TermId;

struct Terms : testing::Test {
  std::vector<Tensor> tensors{{.name = "x", .shape = {1 << 20}}, {.name = "i", .type = Type::i32, .shape = {8}}};
  term::Store store{tensors};
  Budget budget;
  TermId x = at(0);
  TermId y = at(1);
  TermId z = at(2);
  TermId i = store.variable(1, 0);
  TermId j = store.variable(1, 1);

  TermId at(int element) const { return store.variable(0, element); }
  TermId number(double value) { return store.literal(Type::f64, value); }
  TermId of(Op op, TermId a) { return store.make(op, a); }
  TermId of(Op op, TermId a, TermId b) { return store.make(op, a, b); }
  TermId add(TermId a, TermId b) { return of(Op::add, a, b); }
  TermId sub(TermId a, TermId b) { return of(Op::subtract, a, b); }
  TermId mul(TermId a, TermId b) { return of(Op::multiply, a, b); }
  TermId div(TermId a, TermId b) { return of(Op::divide, a, b); }
  TermId max(TermId a, TermId b) { return of(Op::max, a, b); }
  TermId neg(TermId a) { return of(Op::negate, a); }
  TermId exp(TermId a) { return of(Op::exp, a); }
  TermId squared(TermId a, int times) {
    for (int done = 0; done < times; ++done) a = mul(a, a);
    return a;
  }
  /// The same function as `a`, in a form that the store does not simplify.
  TermId disguised(TermId a) { return sub(mul(a, number(3)), add(a, a)); }

  template <class Read>
  auto read(TermId a, TermId b, const Read& reader, const FingerprintRequest& request = {}) {
    const std::array roots{a, b};
    const term::Cone cone(store, roots);
    return reader(Fingerprints(store, cone, roots, {}, budget, request));
  }
  Agreement compare(TermId a, TermId b) {
    return read(a, b, [&](const Fingerprints& prints) { return prints.compare(a, b); });
  }
  bool agree(TermId a, TermId b) { return compare(a, b) == Agreement::agree; }
  bool differ(TermId a, TermId b) { return compare(a, b) == Agreement::differ; }
};

}  // namespace kerneq::decide
