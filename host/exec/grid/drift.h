// How the integers of one CTA would differ in another, and the guards under which that is all that differs.
//
// A register holds its real value in the CTA that is being run, and a *drift*: a function of `ctaid`, which
// is 0 in this CTA, that is to be added to it, modulo its width, in any other. A drift is a linear form
// over atoms, which are the axes of `ctaid` and the non-linear functions of other drifts.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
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

/// How many turns of a loop have passed since the one that is being run. It is 0 too, unless it is an axis.
struct Turn {
  enum class Use : std::uint8_t {
    trial,  ///< it only leaves guards
    axis,   ///< each turn is an instance
    steps,  ///< the same, but reads of untouched inputs step with `loop`
    ended,
  };

  std::uint32_t number = 0;
  Use use = Use::trial;
  term::LoopId loop{};
};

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
    std::variant<std::monostate, atom::Axis, atom::Quotient, atom::Operation, atom::Lookup, atom::Ticket, atom::Turn>
        atom;
    Interval guard;
    double pace = 0;  ///< what it gains from one CTA to the next in the long run, which for a remainder is 0
  };

  /// How the threads of a CTA divide by what their CTA's position is no multiple of.
  enum class Division : std::uint8_t {
    none_yet,
    together,   ///< they share a quotient, and guards keep their remainders in step
    by_thread,  ///< each has its own: see slices.h
  };
  Division division = Division::none_yet;

  Drifts() : entries_(1) {}

  [[nodiscard]] Drift make(const atom::Axis& axis);
  [[nodiscard]] Drift make(const atom::Quotient& quotient);
  [[nodiscard]] Drift make(const atom::Operation& operation);
  [[nodiscard]] Drift make(const atom::Lookup& lookup);
  [[nodiscard]] Drift make(const atom::Ticket& ticket);
  [[nodiscard]] Drift make(const atom::Turn& turn);
  /// a + factor * b
  [[nodiscard]] Drift combine(Drift a, std::int64_t factor, Drift b);
  /// Whether it stays near 0 in all CTAs, as a remainder does. That is a guess, on which only speed may depend.
  [[nodiscard]] bool is_periodic(Drift drift) const { return entries_[static_cast<std::size_t>(drift)].pace == 0; }
  /// The first value with this drift that was divided by `divisor`, if it seems to be of the same tile as `value`,
  /// whose register has values that are `spread` apart.
  [[nodiscard]] std::uint64_t first_dividend(Drift drift, std::int64_t divisor, std::uint64_t value,
                                             std::uint64_t spread);
  /// Whether all its atoms were made before any turn, and so hold none.
  [[nodiscard]] bool precedes_turns(Drift drift) const {
    return drift == Drift::none || form(drift).back().first < first_turn_;
  }
  /// How many low bits are zero in every CTA, as far as the coefficients show.
  [[nodiscard]] unsigned zero_bits(Drift drift) const;

  [[nodiscard]] std::int64_t coefficient(Drift drift, Drift atom) const;
  /// With another drift in place of an atom, where that is not inside another atom.
  [[nodiscard]] Drift substituted(Drift drift, Drift atom, Drift with) {
    const std::int64_t factor = coefficient(drift, atom);
    return combine(combine(drift, static_cast<std::int64_t>(-static_cast<std::uint64_t>(factor)), atom), factor, with);
  }
  /// Of a drift that is a turn alone.
  [[nodiscard]] atom::Turn& turn(Drift atom) {
    return std::get<atom::Turn>(entries_[static_cast<std::size_t>(atom)].atom);
  }
  /// Leaves out the turns, other than inside atoms, of which `drops(turn, coefficient)` holds.
  [[nodiscard]] Drift without_turns(Drift drift, absl::FunctionRef<bool(const atom::Turn&, std::int64_t)> drops);
  [[nodiscard]] Drift without_ended_turns(Drift drift) {
    return without_turns(drift,
                         [](const atom::Turn& turn, std::int64_t) { return turn.use == atom::Turn::Use::ended; });
  }
  /// What is left of it from one instance to another.
  [[nodiscard]] Drift between_instances(Drift drift) {
    return without_turns(drift, [](const atom::Turn& turn, std::int64_t) {
      return turn.use == atom::Turn::Use::trial || turn.use == atom::Turn::Use::ended;
    });
  }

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
  Drift intern_atom(const AtomKey& key, const Atom& atom, double pace = 0);
  Drift intern(const Form& form);
  [[nodiscard]] const Form& form(Drift drift) const { return entries_[static_cast<std::size_t>(drift)].form; }

  std::vector<Entry> entries_;
  absl::flat_hash_map<Form, Drift> forms_;
  absl::flat_hash_map<AtomKey, Drift> atoms_;
  absl::flat_hash_map<std::pair<Drift, std::int64_t>, std::uint64_t> first_dividends_;
  Drift first_turn_{~0U};  ///< no earlier drift has a turn in it
};

/// Calls `visit` on each drift that the entry's value is computed from.
template <class Entry, class Visit>
void for_each_input(Entry& entry, Visit visit) {
  if (auto* quotient = std::get_if<atom::Quotient>(&entry.atom)) visit(quotient->drift);
  if (auto* lookup = std::get_if<atom::Lookup>(&entry.atom)) visit(lookup->drift);
  if (auto* operation = std::get_if<atom::Operation>(&entry.atom)) std::ranges::for_each(operation->drifts, visit);
  if (!std::holds_alternative<std::monostate>(entry.atom)) return;
  for (auto& part : entry.form) visit(part.first);
}

}  // namespace kerneq::exec
