// Generated kernels that write and read a table at indices from data, with each index as a term and with its values
// listed.
#include <gtest/gtest.h>

#include <iostream>
#include <map>

#include "generated/random.h"
#include "generated/trial.h"

namespace kerneq::testing {
namespace {

/// Each token writes `columns` cells of the row of a table that its id names.
struct Scattering {
  enum class Write : std::uint8_t { add, maximum, store, store_one, increase, nothing };
  enum class Mask : std::uint8_t { none, above, other_than, positive_value };
  enum class Row : std::uint8_t { id, id_less_one, remainder, half, pages };
  enum class Tiling : std::uint8_t { cta_per_token, cta_per_cell, one_cta, loop, loop_with_barriers };
  /// How the table is filled first.
  enum class Fill : std::uint8_t { not_at_all, earlier, in_cta, in_cta_without_barrier };
  /// What is copied from it to `out`.
  enum class Read : std::uint8_t { nothing, later_by_id, later_whole, first_by_id, last_by_id };

  int rows = 0;
  int columns = 0;
  int stride = 0;
  int tokens = 0;
  bool is_private = false;  ///< whether each token has a table of its own
  bool of_integers = false;
  Write write{};
  Mask mask{};
  int masked = 0;
  Row row{};
  bool is_weighted = false;  ///< whether the value depends on the id
  Tiling tiling{};
  Fill fill{};
  int filling_threads = 1;
  Read read{};

  [[nodiscard]] int cells() const { return (is_private ? tokens : 1) * rows * stride; }
};

template <class Enum>
Enum up_to(Random& random, Enum last) {
  return Enum(random.below(static_cast<int>(last) + 1));
}

Scattering random_scattering(Random& random) {
  using enum Scattering::Write;
  Scattering s{.rows = random.between(3, 9), .columns = random.among({1, 1, 2, 3}), .tokens = random.between(1, 4)};
  s.stride = s.columns + (random.one_in(4) ? 1 : 0);
  s.write = random.among({add, add, add, maximum, store, store_one, increase, increase, nothing});
  s.is_private = random.one_in(s.write == store || s.write == increase ? 2 : 5);
  s.of_integers = s.write == maximum || random.one_in(6);
  s.mask = random.one_in(2) ? Scattering::Mask::none : up_to(random, Scattering::Mask::positive_value);
  s.masked = random.below(s.rows);
  s.row = random.one_in(3) ? up_to(random, Scattering::Row::pages) : Scattering::Row::id;
  s.is_weighted = random.one_in(6);
  s.tiling = up_to(random, Scattering::Tiling::loop_with_barriers);
  s.fill = random.one_in(2) ? Scattering::Fill::not_at_all : up_to(random, Scattering::Fill::in_cta_without_barrier);
  s.filling_threads = random.among({1, 2, s.stride, s.rows * s.stride});
  s.read =
      s.write == nothing || random.one_in(3) ? up_to(random, Scattering::Read::last_by_id) : Scattering::Read::nothing;
  return s;
}

Scattering changed(Scattering s, Random& random) {
  if (random.one_in(2)) s.tiling = up_to(random, Scattering::Tiling::loop_with_barriers);
  s.filling_threads = random.among({1, 2, s.stride, s.rows * s.stride});
  switch (random.below(9)) {
    case 0: s.mask = up_to(random, Scattering::Mask::positive_value); break;
    case 1: s.masked = random.below(s.rows); break;
    case 2: s.row = up_to(random, Scattering::Row::pages); break;
    case 3: s.write = s.write == Scattering::Write::add ? Scattering::Write::increase : Scattering::Write::add; break;
    case 4: s.is_weighted = !s.is_weighted; break;
    default: break;
  }
  return s;
}

class Kernels {
 public:
  Kernels(Trial& trial, Side side, const Scattering& s) : trial_(trial), side_(side), s_(s) {}

  void launch() {
    using enum Scattering::Read;
    if (s_.fill == Scattering::Fill::earlier) for_each_cell(s_.cells(), [&](const Operand& cell) { fill(cell); });
    scatter();
    if (s_.read == later_whole) {
      for_each_cell(s_.tokens * s_.columns, [&](const Operand& cell) {
        const Operand far = code_.word("rem.u32", {code_.word("mul.lo.u32", {cell, 5}), s_.cells()});
        code_.add("st.global.b32", {code_.element("out", cell), plus(load("table", far), load("x", cell))});
      });
    } else if (s_.read == later_by_id) {
      gather(code_.special("ctaid.x"), code_.special("tid.x"));
      finish(s_.tokens, s_.columns);
    }
  }

 private:
  void finish(int ctas, int threads) { trial_.launch(side_, std::exchange(code_, {}), ctas, threads); }
  void for_each_cell(int cells, const std::function<void(const Operand&)>& body) {
    const Operand cell = code_.global_thread();
    code_.when(code_.test("lt.s32", cell, cells), [&] { body(cell); });
    finish((cells + s_.filling_threads - 1) / s_.filling_threads, s_.filling_threads);
  }
  Operand load(const char* tensor, const Operand& at) {
    return code_.word("ld.global.b32", {code_.element(tensor, at)});
  }
  Operand plus(const Operand& a, const Operand& b) {
    return code_.word(s_.of_integers ? "add.s32" : "add.f32", {a, b});
  }
  Operand in_table(const Operand& token, const Operand& row, const Operand& column) {
    const Operand own = code_.word("mad.lo.s32", {token, s_.is_private ? s_.rows : 0, row});
    return code_.element("table", code_.word("mad.lo.s32", {own, s_.stride, column}));
  }
  Operand cell_of(const Operand& token, const Operand& column) {
    return code_.word("mad.lo.s32", {token, s_.columns, column});
  }

  void fill(const Operand& cell) {
    code_.add("st.global.b32", {code_.element("table", cell), plus(load("start", cell), load("x", 0))});
  }
  void gather(const Operand& token, const Operand& column) {
    const Operand value = code_.word("ld.global.b32", {in_table(token, load("picks", token), column)});
    code_.add("st.global.b32", {code_.element("out", cell_of(token, column)), value});
  }

  Operand row_of(const Operand& id) {
    switch (s_.row) {
      case Scattering::Row::id: return id;
      case Scattering::Row::id_less_one: return code_.word("sub.s32", {id, 1});
      case Scattering::Row::remainder: return code_.word("rem.s32", {id, s_.rows - 1});
      case Scattering::Row::half: return code_.word("shr.s32", {id, 1});
      case Scattering::Row::pages:
        return code_.word("mad.lo.s32", {code_.word("div.s32", {id, 3}), 3, code_.word("rem.s32", {id, 3})});
    }
    return id;
  }

  void write(const Operand& token, const Operand& column) {
    using enum Scattering::Write;
    if (s_.read == Scattering::Read::first_by_id) gather(token, column);
    const Operand id = load("ids", token);
    Operand value = load("x", cell_of(token, column));
    if (s_.is_weighted) value = plus(value, load("start", id));
    const Operand is_wanted = s_.mask == Scattering::Mask::positive_value
                                  ? s_.of_integers ? code_.test("gt.s32", value, 0) : code_.test("gt.f32", value, 0.0F)
                              : s_.mask == Scattering::Mask::above ? code_.test("gt.s32", id, s_.masked)
                              : s_.mask == Scattering::Mask::other_than
                                  ? code_.test("ne.s32", id, s_.masked)
                                  : code_.test("ge.s32", id, s_.row == Scattering::Row::id_less_one ? 1 : 0);
    code_.when(is_wanted, [&] {
      const Operand to = in_table(token, row_of(id), column);
      if (s_.write == add) code_.add(s_.of_integers ? "red.global.add.u32" : "red.global.add.f32", {to, value});
      if (s_.write == maximum) code_.add("red.global.max.s32", {to, value});
      if (s_.write == store) code_.add("st.global.b32", {to, value});
      if (s_.write == store_one) code_.add("st.global.f32", {to, 1.0F});
      if (s_.write == increase) code_.add("st.global.b32", {to, plus(code_.word("ld.global.b32", {to}), value)});
    });
    if (s_.read == Scattering::Read::last_by_id) gather(token, column);
  }

  void scatter() {
    using enum Scattering::Tiling;
    const Operand cta = code_.special("ctaid.x");
    const Operand thread = code_.special("tid.x");
    const int ctas = s_.tiling == cta_per_token ? s_.tokens : s_.tiling == cta_per_cell ? s_.tokens * s_.columns : 1;
    const int threads = s_.tiling == cta_per_cell ? 1 : s_.tiling == one_cta ? s_.tokens * s_.columns : s_.columns;
    if (s_.fill >= Scattering::Fill::in_cta) {
      const int share = (s_.cells() + ctas - 1) / ctas;
      const Operand first = code_.word("mul.lo.s32", {cta, share});
      code_.loop(code_.word("add.s32", {first, thread}),
                 code_.word("min.s32", {code_.word("add.s32", {first, share}), s_.cells()}), threads,
                 [&](const Operand& cell) { fill(cell); });
      if (s_.fill == Scattering::Fill::in_cta) code_.add("bar.sync", {0});
    }
    if (s_.tiling == cta_per_token) {
      write(cta, thread);
    } else if (s_.tiling < loop) {
      const Operand cell = code_.global_thread();
      write(code_.word("div.u32", {cell, s_.columns}), code_.word("rem.u32", {cell, s_.columns}));
    } else {
      code_.loop(0, s_.tokens, 1, [&](const Operand& token) {
        if (s_.tiling == loop) return write(token, thread);
        write(token, code_.word("rem.u32", {code_.word("add.u32", {thread, token}), s_.columns}));
        code_.add("bar.sync", {0});
      });
    }
    finish(ctas, threads);
  }

  Trial& trial_;
  Side side_;
  const Scattering& s_;
  Assembly code_;
};

void draw(Trial& trial, int seed) {
  Random random(seed);
  const Scattering s = random_scattering(random);
  const Type type = s.of_integers ? Type::i32 : Type::f32;
  Tensor& table = trial.tensor("table", type, random.one_in(4) ? Role::out : Role::inout, s.cells());
  if (table.role == Role::out && !random.one_in(3)) table.values = {0};
  if (table.role == Role::inout && random.one_in(8)) {
    for (int i = 0; i < s.cells(); ++i) table.values.push_back(random.below(4));
  }
  trial.tensor("x", type, Role::in, std::int64_t{s.tokens} * s.columns);
  trial.tensor("start", type, Role::in, s.cells() + 1);
  trial.tensor("out", type, Role::inout, std::int64_t{s.tokens} * s.columns);
  for (const char* name : {"ids", "picks"}) {
    Tensor& indices = trial.tensor(name, Type::i32, Role::in, s.tokens);
    indices.lower = {random.one_in(10) ? -1.0L : random.one_in(5) ? 1.0L : 0.0L};
    indices.upper = {static_cast<Number>(s.rows - (random.one_in(16) ? 0 : 1))};
  }
  Kernels(trial, Side::reference, s).launch();
  Kernels(trial, Side::candidate, changed(s, random)).launch();
}

/// What must not depend on how an index is treated.
std::string outcome_of(const Verdict& verdict) {
  if (const auto* unsafe = std::get_if<Unsafe>(&verdict))
    return fmt::format("a fault of side {}", static_cast<int>(unsafe->program));
  return std::string(verdict_name(verdict));
}

/// Of each tensor, if they are exact.
std::optional<std::map<std::string, std::uint64_t>> differing_cells(const Verdict& verdict) {
  const auto* different = std::get_if<Inequivalent>(&verdict);
  if (different == nullptr || !different->count_is_exact) return std::nullopt;
  std::map<std::string, std::uint64_t> counts;
  for (const DifferingCells& cells : different->cells) counts[cells.tensor] = cells.count;
  return counts;
}

TEST(GeneratedScatters, AnIndexAsATermGivesTheVerdictOfListingItsValues) {
  const Seeds seeds;
  std::map<std::string_view, int> verdicts;
  for (int seed = seeds.first; seed < seeds.first + seeds.count / 4 + 1; ++seed) {
    SCOPED_TRACE(fmt::format("KERNEQ_FIRST_SEED={} KERNEQ_PROGRAMS=1", seed));
    Trial trial;
    draw(trial, seed);
    Options options = trial_options();
    options.eager = true;
    const Report as_term = check(trial.spec, options);
    options.eager = options.templates = options.classes = false;
    const Report listed = check(trial.spec, options);

    ++verdicts[verdict_name(as_term.verdict)];
    if (std::holds_alternative<Unknown>(listed.verdict)) continue;
    EXPECT_EQ(outcome_of(as_term.verdict), outcome_of(listed.verdict)) << trial.keep(as_term) << trial.keep(listed);
    const auto counts = differing_cells(as_term.verdict);
    if (const auto wanted = differing_cells(listed.verdict); counts && wanted) {
      EXPECT_EQ(counts, wanted) << trial.keep(as_term) << trial.keep(listed);
    }
  }
  for (const auto& [verdict, count] : verdicts) std::cout << count << " " << verdict << "\n";
  if (!seeds.are_many()) return;
  for (const char* verdict : {"equivalent", "inequivalent", "unsafe"})
    EXPECT_GE(verdicts[verdict], seeds.count / 36) << verdict;
}

}  // namespace
}  // namespace kerneq::testing
