#include "exec/instructions/access.h"

namespace kerneq::exec {

namespace {

void load_together(Cta& cta, Strands strands, const Targets& targets, AccessKind access_kind,
                   std::span<const Slot> results) {
  std::int64_t skip = 0;
  for (const Slot result : results) {
    if (!cta.memory.load_quickly(targets, skip, access_kind, cta.registers, result, strands)) {
      cta.loaded.resize(strands.size());
      cta.memory.load(targets, skip, result.width / 8, access_kind, cta.loaded);
      cta.registers.fill(result, strands, [next = cta.loaded.data()](Strand /*strand*/) mutable { return *next++; });
    }
    skip += result.width / 8;
  }
}

}  // namespace

void load(Cta& cta, Strands strands, const Address& address, std::span<const Slot> results) {
  if (!cta.before_load) return load_directly(cta, strands, address, results);
  if (const auto rest = cta.before_load(strands, address, results); !rest.empty())
    load_directly(cta, rest, address, results);
}

void store(Cta& cta, Strands strands, const Address& address, std::span<const Slot> values, const Update& update) {
  if (!cta.before_store) return store_directly(cta, strands, address, values, update);
  if (const auto rest = cta.before_store(strands, address, values, update); !rest.empty())
    store_directly(cta, rest, address, values, update);
}

void load_directly(Cta& cta, Strands strands, const Address& address, std::span<const Slot> results) {
  if (const auto targets = cta.addressing.resolve_together(address, strands))
    return load_together(cta, strands, *targets, address.access_kind, results);

  if (const unsigned rank = cta.rank_of(strands.front()); rank != cta.rank_of(strands.back())) {
    // Each CTA of a cluster mostly reads its own shared memory, which is quick.
    const auto others = std::ranges::find_if(strands, [&](Strand strand) { return cta.rank_of(strand) != rank; });
    load_directly(cta, {strands.begin(), others}, address, results);
    return load_directly(cta, {others, strands.end()}, address, results);
  }

  // A strand that faults reads 0, on a path that is then either excluded or reported.
  std::vector<Value>& loaded = cta.loaded;
  const std::size_t stride = cta.states.size();
  loaded.assign(stride * (results.size() + 1), {});
  const auto each_result = [&](const Targets& targets, auto keep) {
    const std::span fresh = std::span(loaded).last(stride).first(targets.each.size());
    std::int64_t skip = 0;
    for (std::size_t r = 0; r < results.size(); skip += results[r++].width / 8) {
      cta.memory.load(targets, skip, results[r].width / 8, address.access_kind, fresh);
      for (std::size_t i = 0; i < fresh.size(); ++i)
        keep(loaded[r * stride + targets.each[i].strand], fresh[i], results[r]);
    }
  };
  const auto visit = [&](const Targets& targets) {
    each_result(targets, [](Value& result, const Value& value, Slot /*slot*/) { result = value; });
  };
  const auto choose = [&](const Targets& targets) {
    const Target& target = targets.each.front();
    const term::TermId here = cta.paths.condition(cta.paths.given(target.path, cta.states[target.strand].path));
    each_result(targets, [&](Value& result, const Value& value, Slot slot) {
      result = cta.values.select(here, value, result, slot.width);
    });
  };
  cta.addressing.resolve(address, strands, visit, choose);
  for (std::size_t r = 0; r < results.size(); ++r) {
    cta.registers.fill(results[r], strands, [&](Strand strand) { return loaded[r * stride + strand]; });
  }
}

void store_directly(Cta& cta, Strands strands, const Address& address, std::span<const Slot> values,
                    const Update& update) {
  Update scoped = update;
  scoped.within_rank =
      update.within_cta && cta.cluster.size > 1 && cta.plan.kernel->code[cta.instruction].has(Modifier::cta);
  const auto visit = [&](const Targets& targets) {
    std::int64_t skip = 0;
    for (const Slot slot : values) {
      const View view = cta.registers[slot];
      for (const Target& target : targets.each)
        cta.memory.store(targets, target, skip, slot.width / 8, view[target.strand], scoped, address.access_kind);
      skip += slot.width / 8;
    }
  };
  cta.addressing.resolve(address, strands, visit, visit);
}

Slot emit_load(Emitter& emit, const Address& address) {
  return emit.compute(8 * address.bytes, [address](Cta& cta, Strands strands, Slot out) {
    load(cta, strands, address, std::span(&out, 1));
  });
}

void emit_store(Emitter& emit, const Address& address, std::vector<Slot> values, const Update& update) {
  emit.add(action::Compute{[address, values = std::move(values), update](Cta& cta, Strands strands, Slot /*out*/) {
    store(cta, strands, address, values, update);
  }});
}

ptx::Semantics take_ordering(Decoder& d) {
  using enum Modifier;
  d.take_any({ca, cg, cs, lu, cv, wb, wt});
  d.drop({L1_policy, L2_policy, L2_cache_hint});
  d.take_any({weak, volatile_, relaxed, acquire, release, acq_rel});
  d.take_scope();
  return ptx::Semantics(d.instruction);
}

Update::Op take_reduction(Decoder& d) {
  using enum Modifier;
  using Op = Update::Op;
  const auto op = d.take_from<Op>(
      {{add, Op::add}, {min, Op::min}, {max, Op::max}, {and_, Op::bit_and}, {or_, Op::bit_or}, {xor_, Op::bit_xor}});
  if (!op) throw NotModelled{};
  return *op;
}

Update reduction_of(Update::Op op, Type element) {
  const bool sign_matters = is_float(element) || op == Update::Op::min || op == Update::Op::max;
  return {op, sign_matters ? element : bit_type(bit_size(element)).element()};
}

}  // namespace kerneq::exec
