#include "generated/schedule.h"

#include <cmath>
#include <utility>

namespace kerneq::testing {
namespace {

class Scheduler {
  using Op = Expression::Op;

 public:
  Scheduler(Trial& trial, Side side, const Formula& formula, Planted planted, Random& random)
      : trial_(trial),
        side_(side),
        formula_(formula),
        planted_(planted),
        random_(random),
        cells_(formula.rows * formula.columns),
        missed_(random.below(cells_)) {}

  void run() {
    if (formula_.reduction == Op::add && random_.one_in(5)) {
      add_up_in_global_memory();
    } else if (formula_.reduction) {
      const bool fused = (planted_ == Planted::nothing || planted_ == Planted::missed_cell) && random_.one_in(2);
      reduce_rows(fused);
      if (fused) return;
    }
    const int kind = planted_ == Planted::dropped_barrier ? 0 : planted_ == Planted::overrun ? 1 : random_.below(4);
    if (kind == 0) return map_through_shared_memory();
    if (kind == 2 && formula_.columns % 2 == 0 && planted_ == Planted::nothing) return map_by_vectors();
    map_by_grid_stride();
  }

 private:
  struct Leaves {
    Operand x, y, w, total;
  };

  static const char* opcode(Op op) {
    constexpr std::array kOpcodes{"neg.f32", "abs.f32",    "ex2.approx.f32", "add.f32", "sub.f32",
                                  "mul.f32", "div.rn.f32", "min.f32",        "max.f32", "fma.rn.f32"};
    return kOpcodes.at(static_cast<int>(op) - static_cast<int>(Op::negate));
  }

  Operand write(const Expression& e, const Leaves& leaves) {
    if (e.op == Op::constant) return code_.word("mov.f32", {e.value});
    if (e.operands.empty())
      return e.op == Op::x ? leaves.x : e.op == Op::y ? leaves.y : e.op == Op::w ? leaves.w : leaves.total;
    const auto in = [&](int i) { return write(e.operands[i], leaves); };
    if (e.op < Op::if_less) {
      Operands operands;
      operands.reserve(e.operands.size());
      for (const Expression& operand : e.operands) operands.push_back(write(operand, leaves));
      return code_.word(opcode(e.op), operands);
    }
    const Operand condition = code_.make(1, e.op == Op::if_less ? "setp.lt.f32" : "setp.le.f32", {in(0), in(1)});
    if (random_.one_in(2)) return code_.word("selp.f32", {in(2), in(3), condition});
    Operand result = code_.fresh(32);
    code_.when(
        condition,
        [&] {
          code_.add("mov.f32", {result, in(2)});
        },
        [&] {
          code_.add("mov.f32", {result, in(3)});
        });
    return result;
  }

  Operand load(const char* tensor, const Operand& index) {
    return code_.word("ld.global.f32", {code_.element(tensor, index)});
  }
  Operand cell_at(const Operand& row, const Operand& column) {
    return code_.word("mad.lo.u32", {row, formula_.columns, column});
  }
  Operand row_of(const Operand& cell) { return code_.word("div.u32", {cell, formula_.columns}); }
  Operand column_of(const Operand& cell) { return code_.word("rem.u32", {cell, formula_.columns}); }
  Operand total_of(const Operand& cell) { return formula_.reduction ? load("totals", row_of(cell)) : Operand(); }
  Operand value_of(const Expression& e, const Operand& cell, const Operand& total = {}) {
    return write(e, {load("x", cell), load("y", cell), load("w", column_of(cell)), total});
  }
  void store(const Operand& cell, const Operand& value) {
    const auto write_cell = [&] { code_.add("st.global.f32", {code_.element("out", cell), value}); };
    if (planted_ != Planted::missed_cell) return write_cell();
    code_.when(code_.test("ne.u32", cell, missed_), write_cell);
  }
  void barrier() { code_.add("bar.sync", {0}); }
  void finish_launch(int ctas, int threads) { trial_.launch(side_, std::exchange(code_, {}), ctas, threads); }

  void accumulate(const Operand& total, const Operand& next) {
    code_.add(opcode(*formula_.reduction), {total, total, next});
  }

  /// Of the columns `first`, `first + step` and so on.
  Operand partial_total(const Operand& row, const Operand& first, int step) {
    const Op op = *formula_.reduction;
    Operand total = code_.word("mov.f32", {op == Op::add ? 0.0F : op == Op::min ? INFINITY : -INFINITY});
    const bool backwards = random_.one_in(2);
    code_.loop(first, formula_.reduced_columns, step, [&](const Operand& i) {
      const Operand column = backwards ? code_.word("sub.u32", {formula_.reduced_columns - 1, i}) : i;
      accumulate(total, value_of(formula_.summand, cell_at(row, column)));
    });
    return total;
  }

  /// Each of these leaves the team's total in all of its threads.
  void combine_by_shuffles(const Operand& total, int team) {
    const bool butterfly = random_.one_in(2);
    const int clamp = (32 - team) << 8 | 31;
    for (int distance = team / 2; distance > 0; distance /= 2) {
      accumulate(total,
                 code_.word(butterfly ? "shfl.sync.bfly.b32" : "shfl.sync.down.b32", {total, distance, clamp, -1}));
    }
    if (!butterfly) code_.add("shfl.sync.idx.b32", {total, total, 0, clamp, -1});
  }
  void combine_by_tree(const Operand& total, const Operand& thread, int team) {
    code_.add("st.shared.f32", {code_.shared("partial", thread), total});
    for (int distance = team / 2; distance > 0; distance /= 2) {
      barrier();
      code_.when(code_.test("lt.u32", thread, distance), [&] {
        accumulate(total,
                   code_.word("ld.shared.f32", {code_.shared("partial", code_.word("add.u32", {thread, distance}))}));
        code_.add("st.shared.f32", {code_.shared("partial", thread), total});
      });
    }
    barrier();
    code_.add("ld.shared.f32", {total, "[partial]"});
  }
  void combine_by_atomics(const Operand& total, const Operand& thread) {
    code_.when(code_.test("eq.u32", thread, 0), [&] { code_.add("st.shared.f32", {"[partial]", 0.0F}); });
    barrier();
    code_.word("atom.shared.add.f32", {"[partial]", total});
    barrier();
    code_.add("ld.shared.f32", {total, "[partial]"});
  }

  /// A team of threads takes each row: one thread, part of a warp, or a CTA.
  void reduce_rows(bool fused) {
    enum Kind : std::uint8_t { alone, shuffles, tree, atomics };
    const Kind kind = random_.among({alone, shuffles, tree, formula_.reduction == Op::add ? atomics : tree});
    const int team = kind == alone ? 1 : kind == shuffles ? random_.among({4, 8, 32}) : random_.among({2, 4, 8, 64});
    const int threads = kind == alone ? random_.between(1, 4) : kind == shuffles ? 32 : team;
    code_.declare(fmt::format(".shared .align 4 .b8 partial[{}]", 4 * team));
    const Operand member = code_.word("rem.u32", {code_.special("tid.x"), team});
    const Operand row = code_.word("div.u32", {code_.global_thread(), team});
    const Operand total = partial_total(code_.word("min.u32", {row, formula_.rows - 1}), member, team);
    if (kind == shuffles) combine_by_shuffles(total, team);
    if (kind == tree) combine_by_tree(total, member, team);
    if (kind == atomics) combine_by_atomics(total, member);
    code_.when(code_.test("lt.u32", row, formula_.rows), [&] {
      if (!fused) {
        return code_.when(code_.test("eq.u32", member, 0), [&] {
          code_.add("st.global.f32", {code_.element("totals", row), total});
        });
      }
      code_.loop(member, formula_.columns, team, [&](const Operand& column) {
        const Operand cell = cell_at(row, column);
        store(cell, value_of(formula_.cell, cell, total));
      });
    });
    finish_launch((formula_.rows * team + threads - 1) / threads, threads);
  }

  void add_up_in_global_memory() {
    code_.add("st.global.f32", {code_.element("totals", code_.global_thread()), 0.0F});
    finish_launch(1, formula_.rows);
    for_each_cell(cells_, [&](const Operand& cell) {
      code_.when(code_.test("lt.u32", column_of(cell), formula_.reduced_columns), [&] {
        code_.add("red.global.add.f32", {code_.element("totals", row_of(cell)), value_of(formula_.summand, cell)});
      });
    });
  }

  /// A whole launch.
  void for_each_cell(int end, const std::function<void(const Operand&)>& body) {
    const int threads = random_.among({1, 2, 4, 5, 8, 32});
    const int ctas = random_.one_in(2) ? (end + threads - 1) / threads : random_.between(1, 3);
    code_.loop(code_.global_thread(), end, ctas * threads, body);
    finish_launch(ctas, threads);
  }

  void map_by_grid_stride() {
    const bool by_columns = planted_ != Planted::overrun && random_.one_in(2);
    for_each_cell(planted_ == Planted::overrun ? cells_ + 1 : cells_, [&](Operand cell) {
      if (by_columns)
        cell = cell_at(code_.word("rem.u32", {cell, formula_.rows}), code_.word("div.u32", {cell, formula_.rows}));
      store(cell, value_of(formula_.cell, cell, total_of(cell)));
    });
  }

  void map_by_vectors() {
    const int size = formula_.columns % 4 == 0 ? 4 : 2;
    const auto load_vector = [&](const char* tensor, const Operand& index) {
      Operands parts(size);
      for (Operand& part : parts) part = code_.fresh(32);
      code_.add(fmt::format("ld.global.v{}.f32", size), {vector_of(parts), code_.element(tensor, index)});
      return parts;
    };
    for_each_cell(cells_ / size, [&](const Operand& vector) {
      const Operand cell = code_.word("mul.lo.u32", {vector, size});
      const std::array in{load_vector("x", cell), load_vector("y", cell), load_vector("w", column_of(cell))};
      Operands results(size);
      for (int i = 0; i < size; ++i) results[i] = write(formula_.cell, {in[0][i], in[1][i], in[2][i], total_of(cell)});
      code_.add(fmt::format("st.global.v{}.f32", size), {code_.element("out", cell), vector_of(results)});
    });
  }

  /// A CTA takes a row, and each thread stores the cell that its mirror image computed.
  void map_through_shared_memory() {
    code_.declare(fmt::format(".shared .align 4 .b8 staged[{}]", 4 * formula_.columns));
    const Operand cell = code_.global_thread();
    const Operand thread = code_.special("tid.x");
    code_.add("st.shared.f32", {code_.shared("staged", thread), value_of(formula_.cell, cell, total_of(cell))});
    if (planted_ != Planted::dropped_barrier) barrier();
    const Operand mirror = code_.word("sub.u32", {formula_.columns - 1, thread});
    store(cell_at(code_.special("ctaid.x"), mirror), code_.word("ld.shared.f32", {code_.shared("staged", mirror)}));
    finish_launch(formula_.rows, formula_.columns);
  }

  Trial& trial_;
  Side side_;
  const Formula& formula_;
  Planted planted_;
  Random& random_;
  int cells_;
  int missed_;
  Assembly code_;
};

}  // namespace

void add_tensors(Trial& trial, const Formula& formula) {
  const int cells = formula.rows * formula.columns;
  trial.tensor("x", Type::f32, Role::in, cells);
  trial.tensor("y", Type::f32, Role::in, cells);
  trial.tensor("w", Type::f32, Role::in, formula.columns);
  trial.tensor("totals", Type::f32, Role::scratch, formula.rows);
  trial.tensor("out", Type::f32, Role::out, cells);
}

void schedule(Trial& trial, Side side, const Formula& formula, Planted planted, Random& random) {
  Scheduler(trial, side, formula, planted, random).run();
}

}  // namespace kerneq::testing
