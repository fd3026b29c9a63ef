#include "exec/instructions/emitter.h"

#include "base/budget.h"

#include "exec/cta/cta.h"

namespace kerneq::exec {

Emitter::Emitter(Code& code, std::uint32_t register_slots) : code_(code), first_exchange_(register_slots + 1) {
  code_.slots = first_exchange_ + kExchangeSlots;
}

void Emitter::begin_instruction(std::uint32_t instruction, std::uint32_t location) {
  instruction_ = instruction;
  location_ = location;
  first_action_ = code_.actions.size();
  next_temporary_ = first_exchange_ + kExchangeSlots;
}

void Emitter::add(decltype(Action::what) what) {
  code_.actions.push_back({std::move(what), instruction_, location_, code_.actions.size() == first_action_});
}

void Emitter::start_stamping(std::uint32_t launch) {
  code_.is_stamped = true;
  launch_ = launch;
}

std::optional<term::Stamp> Emitter::placed(term::Stamp stamp) const {
  if (!code_.is_stamped) return std::nullopt;
  stamp.launch = launch_;
  stamp.location = location_;
  if (launch_ >= term::Stamp::kMostLaunches || location_ >= term::Stamp::kMostLocations)
    throw Undecided("there are too many launches to follow");
  return stamp;
}

Slot Emitter::temporary(unsigned width) {
  code_.slots = std::max(code_.slots, next_temporary_ + 1);
  return {next_temporary_++, static_cast<std::uint8_t>(width)};
}

Slot Emitter::exchange(unsigned number, unsigned width) const {
  return {first_exchange_ + number, static_cast<std::uint8_t>(width)};
}

Slot Emitter::carry() {
  if (code_.hidden_state.empty()) code_.hidden_state.push_back({first_exchange_ - 1, 1});
  return code_.hidden_state.front();
}

Slot Emitter::constant(unsigned width, const Value& value) {
  const auto [known, is_new] = constants_.try_emplace({value.bits, value.tag.allocation}, code_.constants.size());
  if (is_new) code_.constants.push_back(value);
  return {known->second, static_cast<std::uint8_t>(width), true};
}

std::optional<std::uint64_t> Emitter::constant_bits(Slot slot) const {
  if (!slot.is_constant || code_.constants[slot.index].tag != Tag{}) return std::nullopt;
  return code_.constants[slot.index].bits;
}

Slot Emitter::compute(unsigned width, Compute run) {
  const Slot out = temporary(width);
  add(action::Compute{std::move(run), out});
  return out;
}

void Emitter::copy(Slot to, Slot from) {
  const auto run = [from](Cta& cta, Strands strands, Slot out) {
    const View source = cta.registers[from];
    if (!source.has_one_tag()) return cta.registers.fill(out, strands, [&](Strand strand) { return source[strand]; });
    std::uint64_t* bits = cta.registers.open(out, strands, source.tag(0));
    for (const Strand strand : strands) bits[strand] = source.bits(strand);
  };
  add(action::Compute{run, to});
}

void Emitter::move(Slot to, Slot from) {
  auto* last =
      code_.actions.size() > first_action_ ? std::get_if<action::Compute>(&code_.actions.back().what) : nullptr;
  if (last != nullptr && !from.is_constant && from.index >= first_exchange_ + kExchangeSlots &&
      last->out.index == from.index) {
    last->out = to;
  } else {
    copy(to, from);
  }
}

}  // namespace kerneq::exec
