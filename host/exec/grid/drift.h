// How the integers of one CTA would differ in another, and the guards under which that is all that differs.
//
// A register holds its real value in the CTA that is being run, and a *drift*: a function of `ctaid`, the same for
// all threads and 0 in this CTA, that is to be added to it, modulo its width, in any other. A drift is a linear form
// over atoms, which are the axes of `ctaid` and the non-linear functions of other drifts.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <limits>
#include <span>
#include <variant>
#include <vector>

#include "kerneq/spec.h"
#include "term/term.h"

namespace kerneq::exec {

enum class Drift : std::uint32_t { none };

namespace atom {

struct Axis {
  unsigned axis = 0;
  std::int64_t here = 0;
};

/// How many CTAs drew from a counter before this one. It is 0 in every instance, and varies only for `Guards::test`.
struct Ticket {};
/// floor((remainder + drift) / divisor)
struct Quotient {
  Drift drift{};
  std::int64_t remainder = 0;
  std::int64_t divisor = 1;
};

/// Any operation on two words that are the same in every thread.
struct Operation {
  term::Op op{};
  unsigned width = 0;
  std::array<std::uint64_t, 2> values{};
  std::array<Drift, 2> drifts{};
};

/// An element of a concrete integer tensor; `drift` is in bytes.
struct Lookup {
  const Tensor* tensor = nullptr;
  std::int64_t element = 0;
  Drift drift{};
};

}  // namespace atom

/// Coefficients wrap at 64 bits. Each atom is named by the drift that is that atom alone.
using Form = absl::InlinedVector<std::pair<Drift, std::uint64_t>, 3>;

class Drifts {
 public:
  /// Inclusive. It always holds 0.
  struct Interval {
    std::int64_t low = std::numeric_limits<std::int64_t>::min();
    std::int64_t high = std::numeric_limits<std::int64_t>::max();

    bool operator==(const Interval&) const = default;
  };
  struct Entry {
    Form form;
    std::variant<std::monostate, atom::Axis, atom::Quotient, atom::Operation, atom::Lookup, atom::Ticket> atom;
    Interval guard;
  };

  Drifts() : entries_(1) {}

  [[nodiscard]] Drift make(const atom::Axis& axis);
  [[nodiscard]] Drift make(const atom::Quotient& quotient);
  [[nodiscard]] Drift make(const atom::Operation& operation);
  [[nodiscard]] Drift make(const atom::Lookup& lookup);
  [[nodiscard]] Drift make(const atom::Ticket& ticket);
  /// a + factor * b
  [[nodiscard]] Drift combine(Drift a, std::int64_t factor, Drift b);
  /// How many low bits are zero in every CTA, as far as the coefficients show.
  [[nodiscard]] unsigned zero_bits(Drift drift) const;

  /// Only CTAs in which the drift lies in [low, high] are instances of this one.
  void confine(Drift drift, __int128_t low, __int128_t high);
  void pin(Drift drift) {
    if (drift != Drift::none) confine(drift, 0, 0);
  }
  /// Only CTAs in which the drift is a multiple of `alignment`, a power of two, are.
  void align(Drift drift, std::uint64_t alignment);

  /// Each entry depends only on those before it.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

 private:
  using AtomKey = std::array<std::uint64_t, 5>;

  template <class Atom>
  Drift intern_atom(const AtomKey& key, const Atom& atom);
  Drift intern(const Form& form);
  [[nodiscard]] const Form& form(Drift drift) const { return entries_[static_cast<std::size_t>(drift)].form; }

  std::vector<Entry> entries_;
  absl::flat_hash_map<Form, Drift> forms_;
  absl::flat_hash_map<AtomKey, Drift> atoms_;
};

}  // namespace kerneq::exec
