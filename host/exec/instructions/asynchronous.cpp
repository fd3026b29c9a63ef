// PTX ISA, "cp.async" and "mbarrier".
#include <algorithm>
#include <map>

#include "exec/instructions/access.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

/// What is pending is kept for each thread, not for each of its paths.
Strand& only_strand(Cta& cta, Lane lane) {
  if (cta.strands[lane].path != Path::always) {
    cta.fail(Path::always,
             cta.fault(Trouble::unmodelled, lane, Deed::execute, "an asynchronous operation under a branch on data"));
  }
  return cta.strands[lane];
}

template <class Each>
void for_each_lane(Emitter& emit, Each each) {
  emit.add(action::Compute{[each](Cta& cta, Lanes lanes, Slot /*out*/) {
    for (const Lane lane : lanes) each(cta, lane);
  }});
}

struct AsyncCopy {
  Address target;
  Address source;
  Slot source_bytes;
  std::vector<Slot> words;
  Slot byte;

  /// Reads the first `bytes`, and takes the rest as zeros.
  void read(Cta& cta, Lanes lanes, unsigned bytes) const {
    if (bytes == source.bytes) return load(cta, lanes, source, words);
    for (unsigned i = 0; i < words.size(); ++i) {
      const auto part = [&](unsigned skip, unsigned size) {
        return Address{source.base, source.offset + 4 * i + skip,    source.space, size,
                       source.deed, i + skip == 0 ? source.bytes : 1};
      };
      if (4 * i + 4 <= bytes) {
        load(cta, lanes, part(0, 4), std::span(&words[i], 1));
        continue;
      }
      cta.registers.fill(words[i], lanes, [](Lane /*lane*/) { return Value{}; });
      for (unsigned at = std::max(bytes, 4 * i) - 4 * i; at-- > 0;) {
        load(cta, lanes, part(at, 1), std::span(&byte, 1));
        for (const Lane lane : lanes) {
          const Value upper = cta.values.extract(cta.registers[words[i]][lane], 32, 0, 24);
          cta.registers.set(words[i], lane, cta.values.concat(upper, 24, cta.registers[byte][lane], 8));
        }
      }
    }
  }

  void operator()(Cta& cta, Lanes lanes, Slot /*out*/) const {
    std::map<std::uint64_t, std::vector<Lane>> by_size;
    for (const Lane lane : lanes) {
      cta.copies.start(only_strand(cta, lane).thread);
      by_size[cta.concrete(lane, cta.registers[source_bytes][lane], 32, "the size of a copy")].push_back(lane);
    }
    for (const auto& [bytes, alike] : by_size) {
      if (bytes > source.bytes)
        cta.fail(Path::always, cta.fault(Trouble::unmodelled, alike[0], Deed::execute,
                                         "a copy whose source is larger than its target"));
      read(cta, alike, static_cast<unsigned>(bytes));
    }
    store(cta, lanes, target, words, {});
  }
};

void decode_async_copy(Decoder& d) {
  Emitter& emit = d.emit;
  if (!d.take("async")) throw NotModelled{};
  if (const std::string_view kind = d.take_any({"commit_group", "wait_group", "wait_all"}); !kind.empty()) {
    const std::uint64_t pending = kind == "wait_group" ? d.immediate(0) : 0;
    return for_each_lane(
        emit, [commits = kind != "wait_group", waits = kind != "commit_group", pending](Cta& cta, Lane lane) {
          if (commits) cta.copies.commit(only_strand(cta, lane).thread);
          if (waits) cta.copies.wait(only_strand(cta, lane), pending);
        });
  }
  const std::size_t policies = d.take("L2::cache_hint") ? 1 : 0;
  d.drop_with_prefix("L2::");
  if (d.take_any({"ca", "cg"}).empty() || !d.take("global") || d.take_space() != Space::shared) throw NotModelled{};
  d.expect_operands(3 + policies, 4 + policies);
  const auto bytes = static_cast<unsigned>(d.immediate(2));
  if (bytes != 4 && bytes != 8 && bytes != 16) d.malformed("copies 4, 8 or 16 bytes");
  AsyncCopy copy{d.address(0, Space::shared, bytes, Deed::copy),
                 d.address(1, Space::global, bytes, Deed::copy),
                 emit.constant(32, bytes),
                 {},
                 emit.temporary(8)};
  if (d.operand_count() == 4 + policies) {
    const bool is_predicate = d.operand(3).kind == ptx::Operand::Kind::reg && d.slot_of(d.operand(3)).width == 1;
    copy.source_bytes = is_predicate ? emit.select(d.source(3, kPredicate), emit.constant(32, 0), copy.source_bytes)
                                     : d.source(3, kWord);
  }
  for (unsigned i = 0; i < bytes / 4; ++i) copy.words.push_back(emit.temporary(32));
  emit.add(action::Compute{copy});
}

Mbarriers::Key mbarrier_at(Cta& cta, Lane lane, const Address& address) {
  only_strand(cta, lane);
  static_cast<void>(
      cta.concrete(lane, cta.registers[address.base][lane], address.base.width, "the address of an mbarrier"));
  Mbarriers::Key key;
  const auto note = [&](const Targets& targets) { key = {targets.allocation, targets.each.front().offset}; };
  cta.addressing.resolve(address, Lanes(&lane, 1), note, note);
  return key;
}

/// A wait may say "not yet" at any time. That can be ignored only if all that then happens is another try.
bool is_polled(const Decoder& d) {
  const std::span code(d.kernel.code);
  const auto here = static_cast<std::size_t>(&d.instruction - code.data());
  const auto is_idle = [&](const ptx::Instruction& instruction) {
    constexpr std::array kIdle{"mov", "selp", "setp", "not", "cvt", "cvta", "nanosleep", "bra"};
    return &instruction == &d.instruction || std::ranges::find(kIdle, instruction.opcode) != kIdle.end();
  };
  for (std::size_t last = here; last < code.size() && is_idle(code[last]); ++last) {
    if (code[last].opcode != "bra" || code[last].operands.empty()) continue;
    const auto first = static_cast<std::size_t>(code[last].operands[0].value);
    if (first <= here) return std::ranges::all_of(code.subspan(first, here - first), is_idle);
  }
  return false;
}

void decode_mbarrier(Decoder& d) {
  Emitter& emit = d.emit;
  const std::string_view operation = d.take_any({"init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"});
  d.take_any({"release", "acquire"});
  d.take_any({"cta", "cluster"});
  if (operation.empty() || !d.take("b64")) throw NotModelled{};
  const Address address = d.address(operation.starts_with("in") ? 0 : 1, d.take_space(), 8, Deed::wait);
  const auto number = [](Cta& cta, Lane lane, Slot slot) {
    return cta.concrete(lane, cta.registers[slot][lane], slot.width, "an operand of an mbarrier");
  };

  if (operation == "inval")
    return for_each_lane(emit, [=](Cta& cta, Lane lane) { cta.mbarriers.invalidate(mbarrier_at(cta, lane, address)); });
  if (operation == "init") {
    return for_each_lane(emit, [=, count = d.source(1, kWord)](Cta& cta, Lane lane) {
      cta.mbarriers.initialize(lane, mbarrier_at(cta, lane, address), number(cta, lane, count));
    });
  }
  if (operation.starts_with("arrive")) {
    d.take("noComplete");
    const Slot count = d.operand_count() > 2 ? d.source(2, kWord) : emit.constant(32, 1);
    return d.result(emit.compute(64, [=, drops_out = operation == "arrive_drop"](Cta& cta, Lanes lanes, Slot out) {
      for (const Lane lane : lanes)
        cta.registers.set(
            out, lane,
            {cta.mbarriers.arrive(lane, mbarrier_at(cta, lane, address), number(cta, lane, count), drops_out)});
    }));
  }
  if (!is_polled(d)) throw NotModelled{"a wait on an mbarrier that is not simply tried again until it succeeds"};
  const Slot phase = d.source(2, {.width = d.take("parity") ? 32U : 64U});
  emit.add(action::Wait{[=](Cta& cta, Lane lane) {
    return cta.mbarriers.test(lane, mbarrier_at(cta, lane, address), number(cta, lane, phase));
  }});
  d.result(emit.constant(1, 1));
}

}  // namespace

Family asynchronous_family() {
  return {"Asynchronous copies and mbarriers", {{"cp", decode_async_copy}, {"mbarrier", decode_mbarrier}}};
}

}  // namespace kerneq::exec
