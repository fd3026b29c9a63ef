// Generated loops, summarised and unrolled: the two must leave the same terms, and get the same verdicts.
#include <gtest/gtest.h>

#include <iostream>

#include "check/kernels.h"
#include "decide/decide.h"
#include "generated/random.h"
#include "generated/trial.h"
#include "reduce/pairing.h"

namespace kerneq::testing {
namespace {

enum class Staging : std::uint8_t { none, prefetched, shared, copied, looked_up };
enum class Carrying : std::uint8_t { sum, dot, horner, maximum, softmax, swap, branch, late, nothing };

/// for (i = first; i < end + end_per_cta * ctaid + ...; i += step), over values that it stages, masks and combines.
struct Looping {
  int ctas, threads, first, end, end_per_cta, end_per_warp, step;
  int per_turn, per_cta, per_thread, modulus;  ///< of the element that is read
  int mask, mask_per_cta;                      ///< the turns from which the value is 0
  int odd_turn, odd_cta;                       ///< where it is doubled
  Staging staging;
  int buffers, pending, barriers;
  Carrying carrying;
  int outer_turns;
  bool stores_in_loop, stores_in_place, has_second_launch;
  int store_stride;
  std::int64_t elements;
};

Looping random_looping(Random& random) {
  Looping p{};
  p.ctas = random.among({1, 3, 9});
  p.threads = random.among({1, 2, 4, 8});
  p.first = random.between(0, 2);
  p.step = random.among({1, 1, 2, 3});
  p.end = random.between(2, 24) * p.step;
  p.end_per_cta = random.among({0, 0, 1, 2, 3, -1});
  p.end_per_warp = random.one_in(8) ? 3 : 0;
  p.per_turn = random.among({p.threads, p.threads, 1, 0, 5});
  p.per_cta = random.among({0, 1, 100});
  p.per_thread = random.among({1, 1, 0, 40});
  p.modulus = random.one_in(5) ? random.among({7, 64, 310, 512}) : 0;
  p.mask = random.one_in(3) ? random.between(0, p.end) : 1000;
  p.mask_per_cta = random.between(0, 2);
  p.odd_turn = random.one_in(4) ? random.between(0, p.end) : -1;
  p.odd_cta = random.between(-1, p.ctas - 1);
  p.staging = static_cast<Staging>(random.below(5));
  if (p.staging == Staging::shared || p.staging == Staging::copied) p.end_per_warp = 0;
  p.buffers = random.between(p.staging == Staging::copied ? 2 : 1, 4);
  p.pending = p.buffers - (random.one_in(10) ? 0 : 1);
  p.barriers = random.among({3, 3, 3, 3, 3, 1, 2});
  p.carrying = random.one_in(4) ? Carrying::nothing : static_cast<Carrying>(random.below(8));
  p.outer_turns = random.one_in(4) ? random.between(5, 7) : 1;
  p.stores_in_loop = p.carrying == Carrying::nothing || random.one_in(3);
  p.stores_in_place = random.one_in(6);
  p.store_stride = random.one_in(10) ? random.between(0, 8) : 128;
  p.has_second_launch = random.one_in(4);
  p.elements = random.one_in(10) ? random.between(50, 900) : 4096;
  return p;
}

Looping mutated(Looping p, Random& random) {
  int* const numbers[] = {&p.end, &p.end_per_cta, &p.mask, &p.mask_per_cta, &p.per_cta, &p.per_turn, &p.odd_cta};
  if (random.one_in(3)) {
    p.odd_turn = p.odd_turn < 0 ? p.first + p.step * random.between(0, 30) : -1;
  } else if (!random.one_in(3)) {
    ++*numbers[random.below(std::ssize(numbers))];
  } else if (p.staging != Staging::looked_up) {
    p.staging = Staging::none;
  }
  return p;
}

class Writer {
 public:
  Writer(const Looping& p, std::string target) : p_(p), target_(std::move(target)) {
    code.declare(".shared .align 4 .b8 tile[256]");
    const Operand total = real("mov.f32", {0.0F});
    code.loop(0, p.outer_turns, 1, [&](const Operand& outer) {
      outer_ = outer;
      const Operand result = inner_loop();
      if (p.stores_in_place) code.add("add.f32", {total, total, result});
      if (!p.stores_in_place) store(120, result);
    });
    outer_ = 0;
    if (p.stores_in_place) store(120, total);
  }

  Assembly code;

 private:
  Operand real(std::string_view opcode, const Operands& operands) { return code.word(opcode, operands); }
  Operand plus(const Operand& base, const Operand& count, int each) {
    return code.word("mad.lo.s32", {count, each, base});
  }
  Operand index(const Operand& i) {
    const Operand at = plus(plus(plus(plus(0, i, p_.per_turn), cta_, p_.per_cta), thread_, p_.per_thread), outer_, 11);
    return p_.modulus != 0 ? code.word("rem.u32", {at, p_.modulus}) : at;
  }
  Operand load(const Operand& at) { return real("ld.global.f32", {code.element("x", at)}); }
  Operand place(const Operand& i) {
    return code.element(target_, plus(thread_, plus(i, plus(outer_, cta_, 7), p_.store_stride), p_.threads));
  }
  void store(const Operand& i, const Operand& value) { code.add("st.global.f32", {place(i), value}); }
  void barrier(int which) {
    if ((p_.barriers & which) != 0) code.add("bar.sync", {0});
  }
  Operand buffer(const Operand& number, const Operand& thread) {
    return code.shared("tile", plus(thread, number, p_.threads));
  }
  void rotate(const Operand& number) {
    const Operand next = code.word("add.s32", {number, 1});
    code.add("selp.b32", {number, next, 0, code.test("lt.s32", next, p_.buffers)});
  }
  void start_copy(const Operand& i, const Operand& number) {
    code.add("cp.async.ca.shared.global", {buffer(number, thread_), code.element("x", index(i)), 4});
    code.add("cp.async.commit_group");
  }

  Operand staged(const Operand& i) {
    switch (p_.staging) {
      case Staging::none: return load(index(i));
      case Staging::looked_up:
        return load(plus(thread_, code.word("ld.global.u32", {code.element("ids", index(i))}), 8));
      case Staging::prefetched: {
        Operand value = real("mov.f32", {ahead_});
        code.add("mul.f32", {ahead_, load(index(code.word("add.s32", {i, p_.step}))), 3.0F});
        return value;
      }
      case Staging::shared: code.add("st.shared.f32", {buffer(reading_, thread_), load(index(i))}); break;
      case Staging::copied:
        start_copy(code.word("add.s32", {i, (p_.buffers - 1) * p_.step}), writing_);
        rotate(writing_);
        code.add("cp.async.wait_group", {p_.pending});
    }
    barrier(1);
    Operand value = real("ld.shared.f32", {buffer(reading_, code.word("sub.s32", {p_.threads - 1, thread_}))});
    barrier(2);
    rotate(reading_);
    return value;
  }

  void carry(const Operand& i, const Operand& value, const Operand& a, const Operand& b) {
    const auto power = [&](const Operand& x, const Operand& y) {
      return real("ex2.approx.f32", {real("sub.f32", {x, y})});
    };
    switch (p_.carrying) {
      case Carrying::sum: return code.add("add.f32", {a, a, value});
      case Carrying::dot: return code.add("fma.rn.f32", {a, value, load(i), a});
      case Carrying::horner: return code.add("fma.rn.f32", {a, a, 0.5F, value});
      case Carrying::maximum: return code.add("max.f32", {a, a, value});
      case Carrying::softmax: {
        const Operand top = real("max.f32", {b, value});
        code.add("fma.rn.f32", {a, a, power(b, top), power(value, top)});
        return code.add("mov.f32", {b, top});
      }
      case Carrying::swap: {
        const Operand sum = real("add.f32", {a, value});
        code.add("mov.f32", {a, b});
        return code.add("mov.f32", {b, sum});
      }
      case Carrying::branch:
        return code.when(code.test("gt.f32", value, 0.0F), [&] { code.add("add.f32", {a, a, value}); });
      case Carrying::late: code.add("add.f32", {a, a, b}); return code.add("mul.f32", {b, value, value});
      case Carrying::nothing: return;
    }
  }

  Operand inner_loop() {
    const Operand a = real("mov.f32", {0.0F});
    const Operand b = load(thread_);
    reading_ = code.word("mov.u32", {0});
    writing_ = code.word("mov.u32", {p_.buffers - 1});
    ahead_ = real("mov.f32", {1.0F});
    for (int i = 0; p_.staging == Staging::copied && i + 1 < p_.buffers; ++i) start_copy(p_.first + i * p_.step, i);
    const Operand end = plus(plus(p_.end, cta_, p_.end_per_cta), code.word("shr.u32", {thread_, 1}), p_.end_per_warp);
    code.loop(p_.first, end, p_.step, [&](const Operand& i) {
      const Operand value =
          real("selp.f32", {staged(i), 0.0F, code.test("lt.s32", i, plus(p_.mask, cta_, p_.mask_per_cta))});
      if (p_.odd_turn >= 0) {
        code.when(code.test("eq.s32", i, p_.odd_turn), [&] {
          code.when(code.test(p_.odd_cta < 0 ? "ne.s32" : "eq.s32", cta_, p_.odd_cta), [&] {
            code.add("add.f32", {value, value, value});
          });
        });
      }
      carry(i, value, a, b);
      if (!p_.stores_in_loop) return;
      const Operand before = p_.stores_in_place ? real("ld.global.f32", {place(i)}) : a;
      store(i, real("add.f32", {before, value}));
    });
    if (p_.staging == Staging::copied) code.add("cp.async.wait_all");
    if (p_.staging == Staging::copied || p_.staging == Staging::shared) code.add("bar.sync", {0});
    return real("add.f32", {a, b});
  }

  const Looping& p_;
  std::string target_;
  Operand cta_ = code.special("ctaid.x");
  Operand thread_ = code.special("tid.x");
  Operand outer_;
  Operand reading_;
  Operand writing_;
  Operand ahead_;
};

void launch(Trial& trial, Side side, const Looping& p) {
  trial.launch(side, Writer(p, "out").code, p.ctas, p.threads);
  if (!p.has_second_launch) return;
  // Each CTA squares what one CTA of the first launch left after its loop.
  Assembly code;
  const Operand cta = code.special("ctaid.x");
  const Operand at = code.word("mad.lo.s32", {cta, 7 * p.store_stride * p.threads, 120 * p.threads});
  const Operand value = code.word("ld.global.f32", {code.element("out", at)});
  code.add("st.global.f32", {code.element("squares", cta), code.word("mul.f32", {value, value})});
  trial.launch(side, code, p.ctas, 1);
}

std::string summary_of(const Verdict& verdict) {
  if (const auto* unsafe = std::get_if<Unsafe>(&verdict))
    return fmt::format("unsafe {}", static_cast<int>(unsafe->kind));
  std::string text(verdict_name(verdict));
  if (const auto* different = std::get_if<Inequivalent>(&verdict)) {
    for (const DifferingCells& cells : different->cells) text += fmt::format(", {} of {}", cells.count, cells.tensor);
  }
  return text;
}

/// Runs the reference both ways. Returns whether summaries saved anything, having compared every cell.
bool expect_the_same_terms(const Spec& spec, Options options) {
  const Budget budget(options);
  const Kernels kernels = load_kernels(spec, options, budget);
  std::deque<exec::Program> programs;
  std::array<Report, 2> reports;
  for (const bool loops : {false, true}) {
    options.loops = loops;
    programs.emplace_back(kernels.tensors, kernels.reference.launches, kernels.reference.kernels)
        .run(options, 16, budget);
    programs.back().add_to(reports.at(loops ? 1 : 0));
  }
  const reduce::ProgramShapes unrolled(programs[0], budget);
  const reduce::ProgramShapes summarised(programs[1], budget);
  decide::Notes notes;
  options.tapes = false;
  const auto outcome = decide::compare(reduce::Pairing(unrolled, summarised, false, budget), options, budget, notes);
  EXPECT_TRUE(std::holds_alternative<decide::Proof>(outcome));
  return reports[1].stats.thread_instructions_run < reports[0].stats.thread_instructions_run;
}

TEST(GeneratedLoops, SummariesChangeNoTermAndNoVerdict) {
  const Seeds seeds{Seeds::setting("KERNEQ_PROGRAMS", 100)};
  std::map<std::string_view, int> verdicts;
  int shortened = 0;
  for (int seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SCOPED_TRACE(fmt::format("KERNEQ_FIRST_SEED={} KERNEQ_PROGRAMS=1", seed));
    Random random(seed);
    const Looping reference = random_looping(random);
    Trial trial;
    trial.tensor("x", Type::f32, Role::in, reference.elements);
    Tensor& ids = trial.tensor("ids", Type::i32, Role::in, 4096);
    ids.lower = Bound{0};
    ids.upper = Bound{static_cast<Number>(reference.elements == 4096 ? 500 : 4)};
    trial.tensor("out", Type::f32, Role::inout, 1 << 17);
    trial.tensor("squares", Type::f32, Role::inout, 16);
    launch(trial, Side::reference, reference);
    launch(trial, Side::candidate, mutated(reference, random));

    Options options = trial_options();
    options.eager = options.reals_only = true;
    const Report with = check(trial.spec, options);
    Options plain = options;
    plain.loops = plain.tapes = plain.eager = false;
    const Report without = check(trial.spec, plain);
    EXPECT_EQ(summary_of(with.verdict), summary_of(without.verdict)) << trial.keep(with) << trial.keep(without);
    ++verdicts[verdict_name(with.verdict)];
    const bool are_safe =
        std::holds_alternative<Equivalent>(without.verdict) || std::holds_alternative<Inequivalent>(without.verdict);
    if (are_safe && expect_the_same_terms(trial.spec, options)) ++shortened;
  }
  for (const auto& [verdict, count] : verdicts) std::cout << count << " " << verdict << ", ";
  std::cout << "and summaries shortened " << shortened << "\n";
  if (!seeds.are_many()) return;
  EXPECT_LE(verdicts["unknown"], seeds.count / 20);
  EXPECT_GE(shortened, seeds.count / 4);
  for (const char* verdict : {"equivalent", "inequivalent", "unsafe"})
    EXPECT_GE(verdicts[verdict], seeds.count / 10) << verdict;
}

}  // namespace
}  // namespace kerneq::testing
