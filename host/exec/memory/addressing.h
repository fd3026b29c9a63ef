// From the address operand of an instruction to the places that each lane touches, with bounds and alignment checked.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "exec/memory/memory.h"

namespace kerneq::exec {

struct Address {
  Slot base;
  std::int64_t offset = 0;
  std::optional<Space> space;  ///< none if it is generic
  unsigned bytes = 0;          ///< of the whole access, which must be aligned to as many
  Deed deed = Deed::read;
  unsigned part_of = 1;  ///< the bytes of a wider access that this one starts

  [[nodiscard]] unsigned alignment() const { return std::max(bytes, part_of); }
};

class Addressing {
 public:
  using Visit = absl::FunctionRef<void(const Targets&)>;

  Addressing(Context& context, const Layout& layout, const Registers& registers)
      : context_(context), layout_(layout), registers_(registers) {}

  /// Gives `visit` the lanes whose addresses are concrete, in groups, and `choose` each of the others, once
  /// for every address that it may have. A lane that faults is given to neither. They must write no register.
  void resolve(const Address& address, Lanes lanes, Visit visit, Visit choose);

  /// The usual case: every lane has a concrete pointer into one allocation, and none faults. The targets are in the
  /// order of the lanes, and last until the next call.
  [[nodiscard]] std::optional<Targets> resolve_together(const Address& address, Lanes lanes);

  /// The arrays that were accessed more widely than their declared alignment allows.
  [[nodiscard]] const absl::flat_hash_set<AllocationId>& underaligned() const { return underaligned_; }

 private:
  /// An allocation, and the address at which this access sees its first byte.
  struct Home {
    AllocationId id{};
    std::uint64_t start = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] Home home_of(const Address& address, std::uint64_t bits, AllocationId origin) const;
  void report(const Address& address, const Target& target, const Home& home);
  Drift guard(const Address& address, const Home& home, Drift drift, std::int64_t least, std::int64_t most);
  void flush(const Address& address, const Home& home, Drift drift, Visit visit);
  void resolve_symbolic(const Address& address, Lane lane, const Value& base, Visit choose);

  Context& context_;
  const Layout& layout_;
  const Registers& registers_;
  std::vector<Target> targets_;
  std::vector<Target> together_;
  absl::flat_hash_set<AllocationId> underaligned_;
};

}  // namespace kerneq::exec
