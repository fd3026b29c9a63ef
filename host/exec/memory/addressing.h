// From the address operand of an instruction to the places that each strand touches, with bounds and alignment checked.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "exec/memory/memory.h"
#include "term/cases.h"
#include "term/linear.h"

namespace kerneq::exec {

class Spaces {
 public:
  constexpr Spaces(std::initializer_list<Space> spaces) {
    for (const Space space : spaces) bits_ |= 1U << static_cast<unsigned>(space);
  }
  [[nodiscard]] static constexpr Spaces all() {
    return {Space::global, Space::constant, Space::shared, Space::local, Space::parameter};
  }

  [[nodiscard]] bool has(Space space) const { return (bits_ >> static_cast<unsigned>(space) & 1U) != 0; }
  [[nodiscard]] Spaces operator&(Spaces other) const {
    other.bits_ &= bits_;
    return other;
  }
  bool operator==(const Spaces&) const = default;
  /// "global or shared memory"
  [[nodiscard]] std::string name() const;

 private:
  std::uint8_t bits_ = 0;
};

/// An address from data with up to so many values can always be listed. A larger one can while few strands have it.
inline constexpr std::size_t kMostPlaces = 4096;

/// For each array, the size of the blocks within which its place matters, if it need not be aligned to that.
using Reliance = std::map<AllocationId, unsigned>;

struct Address {
  Slot base;
  std::int64_t offset = 0;
  std::optional<Space> space;  ///< none if it is generic
  unsigned bytes = 0;          ///< of the whole access, which must be aligned to as many
  AccessKind access_kind = AccessKind::read;
  unsigned part_of = 1;  ///< the bytes of a wider access that this one starts
  Spaces allowed = Spaces::all();
  bool spans_cluster = false;  ///< whether it may be in the shared memory of another CTA

  [[nodiscard]] unsigned alignment() const { return std::max(bytes, part_of); }
};

class Addressing {
 public:
  using Visit = absl::FunctionRef<void(const Targets&)>;

  Addressing(Context& context, Memory& memory, const Registers& registers)
      : context_(context), memory_(memory), layout_(memory.layout()), registers_(registers) {}

  /// Gives `visit` the strands whose addresses are concrete or looked up, in groups, and `choose` each of the others,
  /// once for every address that it may have. A strand that faults is given to neither. They must write no register.
  void resolve(const Address& address, Strands strands, Visit visit, Visit choose);

  /// The usual case: every strand has a concrete pointer into one allocation, and none faults. The targets are in the
  /// order of the strands, and last until the next call.
  [[nodiscard]] std::optional<Targets> resolve_together(const Address& address, Strands strands);

  /// What the CTA does depends on where an array lies within blocks of this many bytes.
  void rely_on_alignment(AllocationId id, unsigned bytes) {
    if (layout_[id].alignment >= bytes) return;
    unsigned& period = reliance_[layout_[id].rank == 0 ? id : layout_.in_rank(id, 0)];
    period = std::max(period, bytes);
  }
  [[nodiscard]] const Reliance& reliance() const { return reliance_; }

 private:
  /// An allocation, and the address at which this access sees its first byte.
  struct Home {
    AllocationId id{};
    std::uint64_t start = 0;
    std::uint64_t bytes = 0;
    std::uint64_t skew = 0;

    [[nodiscard]] bool aligns(const Address& address, std::int64_t offset) const {
      return ((offset + skew) & (address.alignment() - 1)) == 0;
    }
    [[nodiscard]] bool admits(const Address& address, std::int64_t offset) const;
  };
  /// An access at an offset from data.
  struct Lookup {
    Home home;
    Drift drift = Drift::none;
    Path path = Path::always;
    term::Linear form;

    /// Whether the two differ only in their constants.
    [[nodiscard]] bool joins(const Lookup& other) const {
      return home.id == other.home.id && drift == other.drift && path == other.path && form.parts == other.form.parts;
    }
  };

  /// For an access by a thread of the CTA with this rank.
  [[nodiscard]] Home home_of(const Address& address, std::uint64_t bits, AllocationId origin, unsigned rank) const;
  void report(const Address& address, const Target& target, const Home& home);
  Drift guard(const Address& address, const Home& home, Drift drift, std::int64_t least, std::int64_t most);
  void flush(const Address& address, const Home& home, Drift drift, Visit visit);

  // symbolic.cpp
  void resolve_symbolic(const Address& address, std::span<const std::pair<Strand, Value>> bases, Visit visit,
                        Visit choose);
  std::optional<Lookup> as_lookup(const Address& address, Strand strand, term::TermId sum, const Value& base);
  [[nodiscard]] unsigned element_bytes(const Home& home) const;
  void look_up(const Address& address, const Lookup& lookup, Visit visit);
  [[nodiscard]] Index index_of(const Lookup& lookup, std::int64_t furthest) const;
  void oblige(const Address& address, const Lookup& lookup, const Target& target, FaultCategory category);
  [[nodiscard]] std::optional<term::Cases> cases_in(const Address& address, const Home& own, term::TermId sum,
                                                    std::size_t most, const term::Premises& premises);
  void enumerate(const Address& address, Strand strand, term::TermId sum, const Value& base, std::size_t most,
                 Visit choose);

  Context& context_;
  Memory& memory_;
  const Layout& layout_;
  const Registers& registers_;
  std::vector<Target> targets_;
  std::vector<Target> together_;
  Reliance reliance_;
};

}  // namespace kerneq::exec
