// Gives retry loops, tickets and fences their meaning in a launch whose protocols are understood.
#include <algorithm>

#include "exec/instructions/access.h"
#include "exec/instructions/groups.h"
#include "exec/protocol/protocol.h"

namespace kerneq::exec {
namespace {

// The exchange slots that carry values from one instruction of a loop to a later one.
constexpr unsigned kAddressSlot = 5;
constexpr unsigned kFirstValueSlot = 6;

std::uint64_t known(Cta& cta, Strand strand, Slot slot) {
  return cta.number_in(strand, slot, "an operand of a flag, a lock or a counter");
}

void emit_wait(Emitter& emit) {
  emit.add(action::Wait{[](Cta& cta, Strand strand) { return cta.protocol->signals.may_go_on(strand); }});
}

/// An atomic, or an atomic load, whose modifiers have all been taken.
struct Attempt {
  explicit Attempt(Decoder& d) : semantics(take_ordering(d)) {
    const auto space = d.take_space();
    d.take_any({Modifier::cas, Modifier::exch, Modifier::add, Modifier::or_, Modifier::inc});
    type = d.take_type();
    if (type.integer_width() == 0 || d.slot_of(d.operand(0)).width != type.width) throw NotModelled{};
    address = d.address(1, space, type.width / 8, AccessKind::atomic);
  }

  Semantics semantics;
  OperandType type;
  Address address;
};

bool is_ticket(const ptx::Instruction& instruction) {
  return instruction.opcode == Opcode::atom && !instruction.result_is_dead &&
         instruction.has_any({Modifier::add, Modifier::inc}) && instruction.type().integer_width() >= 32 &&
         instruction.space() != Space::shared && Semantics(instruction).scope == Scope::gpu;
}

void decode_ticket(Decoder& d) {
  const Attempt attempt(d);
  const bool wraps = d.instruction.has(Modifier::inc);
  const Slot operand = d.source(2, attempt.type);
  const Slot step = wraps ? d.emit.constant(operand.width, 1) : operand;
  const Slot zero = d.emit.constant(operand.width, 0);
  const Update addition{Update::Op::add, bit_type(operand.width).element()};
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
    const Journal::Ticket ticket{known(cta, strand, step),
                                 wraps ? std::optional(known(cta, strand, operand)) : std::nullopt};
    cta.protocol->signals.park(strand, attempt.address, {.ticket = ticket});
    store_directly(cta, Strands(&strand, 1), attempt.address, std::span(&step, 1), addition);
  });
  emit_wait(d.emit);
  d.result(d.emit.compute(operand.width, [=](Cta& cta, Strands strands, Slot out) {
    for (const Strand& strand : strands) {
      cta.protocol->signals.go_on(strand, attempt.semantics);
      const Value ticket = cta.protocol->signals.ticket(strand, out.width);
      if (wraps && ticket.tag.drift == Drift::none && ticket.bits == known(cta, strand, operand))
        store_directly(cta, Strands(&strand, 1), attempt.address, std::span(&zero, 1), {Update::Op::exchange});
      cta.registers.set(out, strand, ticket);
    }
  }));
}

/// Decodes the retry loops of one kernel. A wait or a lock takes effect at its test, where all its operands are known.
class RetryDecoder {
 public:
  RetryDecoder(std::vector<Retry> retries, bool has_tickets)
      : retries_(std::move(retries)), has_tickets_(has_tickets) {}

  bool operator()(Decoder& d) {
    const std::uint32_t position = d.position();
    for (const Retry& retry : retries_) {
      if (retry.kind >= Retry::Kind::update) {
        if (decode_update(d, retry)) return true;
      } else if (position == retry.attempt || position == retry.test) {
        return position == retry.attempt ? put_off(d) : succeed(d, retry);
      }
    }
    if (!has_tickets_ || !is_ticket(d.instruction)) return false;
    decode_ticket(d);
    return true;
  }

 private:
  bool put_off(Decoder& d) {
    attempt_.reset();
    Attempt attempt(d);
    const Slot base = d.emit.exchange(kAddressSlot, attempt.address.base.width);
    d.emit.copy(base, std::exchange(attempt.address.base, base));
    for (unsigned i = 2; i < std::min<std::size_t>(d.operand_count(), 4); ++i)
      d.emit.copy(d.emit.exchange(kFirstValueSlot + i - 2, attempt.type.width), d.source(i, attempt.type));
    attempt_ = attempt;
    return true;
  }

  /// Leaves the test itself to be decoded as usual.
  bool succeed(Decoder& d, const Retry& retry) {
    if (!attempt_) throw NotModelled{};
    const Attempt attempt = *attempt_;
    const ptx::Instruction& instruction = d.kernel.code[retry.attempt];
    const Slot result = d.slot_of(instruction.operands[0]);
    const Slot other = d.source(retry.other_operand, attempt.type);
    if (retry.kind == Retry::Kind::wait) {
      if (attempt.semantics.scope != Scope::gpu) throw NotModelled{"a wait for a flag within one CTA"};
      for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
        cta.protocol->signals.park(strand, attempt.address,
                                   {.relation = retry.success, .other = known(cta, strand, other)});
      });
      emit_wait(d.emit);
      for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
        cta.protocol->signals.go_on(strand, attempt.semantics);
        load_directly(cta, Strands(&strand, 1), attempt.address, std::span(&result, 1));
        if (!retry.success.holds(known(cta, strand, result), known(cta, strand, other)))
          cta.give_up(strand, "a flag that changes again while a thread waits for it");
      });
      return false;
    }
    const bool compares = instruction.has(Modifier::cas);
    const Slot first = d.emit.exchange(kFirstValueSlot, result.width);
    const Slot held = d.emit.exchange(kFirstValueSlot + (compares ? 1 : 0), result.width);
    Address lock = attempt.address;
    lock.access_kind = AccessKind::lock;
    for_each_strand(d.emit, [=](Cta& cta, Strand strand) {
      const std::uint64_t free =
          cta.protocol->locks.take(strand, lock, known(cta, strand, held), attempt.semantics, result);
      const auto succeeds = [&](std::uint64_t state) { return retry.success.holds(state, known(cta, strand, other)); };
      if (!succeeds(free) || succeeds(known(cta, strand, held)) || (compares && free != known(cta, strand, first)))
        cta.give_up(strand, "a lock that does not start out free");
    });
    return false;
  }

  std::vector<Retry> retries_;
  bool has_tickets_;
  std::optional<Attempt> attempt_;
};

/// Notes fences, and the places where a thread waits for others.
void decode_order(Decoder& d) {
  const ptx::Instruction& instruction = d.instruction;
  if (ptx::is_memory_fence(instruction)) {
    for_each_strand(d.emit, [semantics = Semantics(instruction)](Cta& cta, Strand strand) {
      cta.sole_state(strand, "a fence");
      cta.protocol->fences.add({cta.protocol->fences.now(cta, strand), semantics});
    });
  } else if (instruction.has(Modifier::sync) ||
             instruction.is_any({Opcode::bar, Opcode::barrier, Opcode::mbarrier, Opcode::wgmma})) {
    for_each_strand(d.emit, [](Cta& cta, Strand strand) { cta.protocol->locks.note_meeting(strand); });
  }
}

}  // namespace

std::optional<ProtocolCode> find_protocols(const ptx::Kernel& kernel) {
  const auto is_attempt = [](const ptx::Instruction& each) {
    return each.opcode == Opcode::atom || (each.opcode == Opcode::ld && Semantics(each).is_strong);
  };
  if (std::ranges::none_of(kernel.code, is_attempt)) return std::nullopt;
  std::vector<Retry> retries = find_retries(kernel);
  const auto is_wait = [](const Retry& retry) { return retry.kind == Retry::Kind::wait; };
  const bool has_signals = std::ranges::any_of(kernel.code, is_ticket) || std::ranges::any_of(retries, is_wait);
  const Cuts cuts = has_grid_barrier(kernel) ? Cuts::at_grid_barriers : has_signals ? Cuts::at_signals : Cuts::none;
  if (retries.empty() && cuts == Cuts::none) return std::nullopt;
  if (cuts == Cuts::at_grid_barriers) std::erase_if(retries, is_wait);
  const auto instead = [decode_retry = RetryDecoder(retries, cuts == Cuts::at_signals)](Decoder& d) mutable {
    decode_order(d);
    return decode_retry(d);
  };
  return ProtocolCode{{.instead = instead}, cuts};
}

}  // namespace kerneq::exec
