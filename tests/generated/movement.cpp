#include "generated/movement.h"

#include <algorithm>

namespace kerneq::testing {

void launch(Trial& trial, Side side, const Movement& movement) {
  Assembly code;
  const Indices& indices = movement.indices;
  std::vector<Operand> written = indices.nothing_written(0);
  const auto index = [&](Index x) { return indices.write(x, code, written); };
  const Operand sum = code.fresh(32);
  const auto store = [&] {
    Operand value = sum;
    if (movement.write == Movement::Write::update) {
      value = code.word("add.f32",
                        {sum, code.word("ld.global.f32", {code.byte(movement.target, index(movement.updated))})});
    }
    code.add(movement.write == Movement::Write::atomic_add ? "red.global.add.f32" : "st.global.f32",
             {code.byte(movement.target, index(movement.store)), value});
  };
  const auto step = [&](const Operand& counter) {
    written = indices.nothing_written(counter);
    Operands parts(movement.vector_size);
    for (Operand& part : parts) part = code.fresh(32);
    const Operand address = code.byte(movement.source, index(movement.load));
    if (parts.size() == 1) code.add("ld.global.f32", {parts[0], address});
    if (parts.size() > 1) code.add(fmt::format("ld.global.v{}.f32", parts.size()), {vector_of(parts), address});
    for (const Operand& part : parts) code.add("add.f32", {sum, sum, part});
    if (movement.stores_in_loop) store();
  };
  code.when(code.test("ne.u32", index(movement.enabled), 0), [&] {
    code.add("cvt.rn.f32.s32", {sum, index(movement.bias)});
    code.loop(0, index(movement.trips), 1, step);
    written = indices.nothing_written(0);
    if (!movement.stores_in_loop) store();
  });
  trial.launch(side, code, movement.grid, {movement.threads, 1, 1});
}

Sum& Sum::operator+=(const Sum& other) {
  for (const std::int32_t term : other.terms) terms.insert(std::ranges::upper_bound(terms, term), term);
  bias += other.bias;
  uninitialized |= other.uninitialized;
  return *this;
}

Sum Oracle::value(const std::string& tensor, std::int64_t element) const {
  const auto term = static_cast<std::int32_t>(element);
  if (tensor == "x") return {{term}};
  if (const auto cells = written.find(tensor); cells != written.end()) {
    if (const auto cell = cells->second.find(element); cell != cells->second.end()) return cell->second;
  }
  return tensor == "out" && out_is_input_ ? Sum{{~term}} : Sum{.uninitialized = true};
}

void Oracle::fault(FaultKind kind, bool is_sure) {
  possible_faults.insert(kind);
  surely_faults |= is_sure;
}

std::optional<std::int64_t> Oracle::element_at(const std::string& tensor, Index offset, int count) {
  const auto byte = static_cast<std::int64_t>(value(offset));
  if (byte < 0 || byte > 4 * (sizes_.at(tensor) - count)) {
    fault(FaultKind::out_of_bounds, true);
    return std::nullopt;
  }
  reached[tensor] = std::max(reached[tensor], (byte + 3) / 4 + count);
  if (byte % (4 * count) != 0) fault(FaultKind::misaligned, true);
  return byte / 4;
}

void Oracle::write(const Movement& movement, std::int64_t thread, Sum sum) {
  if (movement.write == Movement::Write::update) {
    if (const auto read = element_at(movement.target, movement.updated, 1)) {
      sum = value(movement.target, *read) += sum;
      touches_[*read].push_back({thread});
    }
  }
  const auto element = element_at(movement.target, movement.store, 1);
  if (!element) return;
  std::map<std::int64_t, Sum>& cells = written[movement.target];
  if (movement.write == Movement::Write::atomic_add) {
    if (!cells.contains(*element)) cells.emplace(*element, value(movement.target, *element));
    cells[*element] += sum;
    return;
  }
  touches_[*element].push_back({thread, sum});
  cells[*element] = std::move(sum);
}

void Oracle::run_thread(const Movement& movement, Position position, std::int64_t thread) {
  movement.indices.evaluate(position, values_);
  if (value(movement.enabled) == 0) return;
  Sum sum{.bias = static_cast<std::int32_t>(value(movement.bias))};
  const std::uint64_t trips = value(movement.trips);
  for (std::uint32_t& counter = position[Indices::kCounter]; counter < trips; ++counter) {
    if (counter > 0) movement.indices.evaluate(position, values_);
    if (const auto first = element_at(movement.source, movement.load, movement.vector_size)) {
      for (int part = 0; part < movement.vector_size; ++part) sum += value(movement.source, *first + part);
    }
    if (movement.stores_in_loop) write(movement, thread, sum);
  }
  // Such a store's address does not depend on the counter.
  if (!movement.stores_in_loop) write(movement, thread, sum);
}

void Oracle::find_races(const Movement& movement) {
  const bool shows = movement.target == "out" && !movement.stores_in_loop;
  for (const auto& [element, touches] : touches_) {
    const auto writer = std::ranges::find_if(touches, [](const Touch& touch) { return touch.stored.has_value(); });
    if (writer == touches.end()) continue;
    const bool is_shared =
        std::ranges::any_of(touches, [&](const Touch& touch) { return touch.thread != writer->thread; });
    for (const Touch& touch : touches) {
      const bool differs = touch.stored != writer->stored || writer->stored->uninitialized;
      if (is_shared && differs) fault(FaultKind::race, shows && touch.thread != writer->thread);
    }
  }
  touches_.clear();
}

void Oracle::run(const Movement& movement) {
  std::int64_t thread = 0;
  for (std::uint32_t z = 0; z < movement.grid[2]; ++z) {
    for (std::uint32_t y = 0; y < movement.grid[1]; ++y) {
      for (std::uint32_t x = 0; x < movement.grid[0]; ++x) {
        for (std::uint32_t t = 0; t < movement.threads; ++t) run_thread(movement, {x, y, z, t, 0}, thread++);
      }
    }
  }
  find_races(movement);
}

}  // namespace kerneq::testing
