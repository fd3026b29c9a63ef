// Templates survive linear arithmetic on `ctaid` and give up on most of what mixes it with `tid`. The faults are in
// between, so each expression is regular but for a few steps, and its constants put a boundary inside the grid.
#include <bit>

#include "generated/movement.h"

namespace kerneq::testing {
namespace {

class MovementMaker {
  using Op = Indices::Op;

 public:
  MovementMaker(Random& random, Movement& movement)
      : random_(random),
        movement_(movement),
        indices_(movement.indices),
        ctas_(static_cast<int>(movement.grid[0] * movement.grid[1] * movement.grid[2])),
        threads_(static_cast<int>(movement.threads)),
        thread_(indices_.coordinate(Indices::kThread)),
        counter_(indices_.coordinate(Indices::kCounter)),
        cta_(scaled(scaled(indices_.coordinate(2), movement.grid[1], indices_.coordinate(1)), movement.grid[0],
                    indices_.coordinate(0))),
        global_(scaled(cta_, threads_, thread_)) {}

  void fill(std::int64_t source_elements) {
    movement_.enabled = random_.one_in(3) ? condition() : indices_.constant(1);
    const bool loops = random_.one_in(3);
    movement_.trips = loops ? indices_.apply(Op::add, confined(any(), 3), 1) : indices_.constant(1);
    movement_.stores_in_loop = loops && random_.one_in(2);
    movement_.bias = random_.one_in(8) ? confined(any(), 100) : indices_.constant(0);
    movement_.vector_size = source_elements >= 4 && random_.one_in(5) ? random_.among({2, 4}) : 1;

    Index load = random_.one_in(4) ? tiling() : any();
    if (loops) load = scaled(counter_, random_.among({1, threads_, 37}), load);
    if (!random_.one_in(20)) load = confined(load, source_elements / movement_.vector_size);
    load = indices_.apply(Op::multiply, load, movement_.vector_size);
    movement_.load = bytes(movement_.vector_size > 1 && random_.one_in(3) ? disturbed(load) : load);

    const bool collides = random_.one_in(movement_.write == Movement::Write::atomic_add ? 2 : 30);
    Index store = collides ? confined(any(), random_.between(2, ctas_ * threads_)) : tiling();
    if (movement_.stores_in_loop) store = scaled(counter_, ctas_ * threads_, store);
    movement_.store = bytes(random_.one_in(6) ? disturbed(store) : store);
    movement_.updated = random_.one_in(2) ? movement_.store : bytes(disturbed(store));
  }

 private:
  Index scaled(Index x, std::int64_t factor, Index plus) {
    return indices_.apply(Op::add, indices_.apply(Op::multiply, x, factor), plus);
  }
  Index free_constant(std::int64_t value, unsigned width = 32) {
    return indices_.free_constants.emplace_back(indices_.constant(value, width));
  }
  int divisor() { return random_.among({2, 3, 4, 7, 8, 16, 24, 64, 100, 256, 768, threads_, 3 * threads_, ctas_}); }

  /// A number that `cta_` or `global_` reaches, or one that they take across a power of two.
  std::int64_t boundary(unsigned width) {
    const std::uint64_t inside = random_.below(random_.among({8, ctas_, ctas_ * threads_}));
    const std::uint64_t power = std::uint64_t{1} << random_.among({width - 1, 31U, 32U, 16U, width - 3});
    return static_cast<std::int64_t>(random_.among({inside, inside, -inside, power - inside, power + inside}));
  }

  /// The same in all of a CTA's threads, unless `per_thread`.
  Index expression(int depth, bool per_thread) {
    if (depth == 0) {
      if (per_thread) return random_.among({global_, global_, global_, thread_});
      return random_.one_in(2) ? cta_ : indices_.coordinate(random_.below(3));
    }
    const Index x = expression(depth - 1, per_thread);
    return random_.one_in(4) ? joined(x, expression(random_.below(depth), per_thread && random_.one_in(2)))
                             : changed(x);
  }

  Index joined(Index x, Index y) {
    const bool is_signed = random_.one_in(2);
    const Op op =
        random_.among({Op::add, Op::add, Op::subtract, Op::multiply, Op::min, Op::max, Op::bit_and, Op::bit_or,
                       Op::bit_xor, Op::select_less, Op::select_equal, Op::divide, Op::remainder, Op::shift_left});
    if (op == Op::select_less || op == Op::select_equal) return indices_.select(op, is_signed, {x, y, changed(x), x});
    if (op == Op::divide || op == Op::remainder || op == Op::shift_left)
      y = indices_.apply(Op::add, confined(y, 40), 1);
    return indices_.apply(op, x, y, is_signed);
  }

  Index changed(Index x) {
    const bool is_signed = random_.one_in(2);
    const unsigned width = indices_.width(x);
    const auto with = [&](Op op, std::int64_t y) { return indices_.apply(op, x, free_constant(y, width), is_signed); };
    switch (random_.below(14)) {
      case 0:
      case 1: return with(Op::add, boundary(width));
      case 2: return indices_.apply(Op::subtract, free_constant(boundary(width), width), x);
      case 3: {
        const std::int64_t wraps = (std::int64_t{1} << (width == 64 ? 62 : 32)) / random_.between(1, ctas_);
        return with(random_.one_in(3) ? Op::multiply_wide : Op::multiply,
                    random_.among<std::int64_t>({-1, 3, 6, 64, -8, wraps}));
      }
      case 4:
      case 5: {
        const Op op = random_.among({Op::divide, Op::remainder});
        return indices_.apply(op, x, divisor(), is_signed);
      }
      case 6: {
        const Op op = random_.among({Op::shift_left, Op::shift_right, Op::shift_right});
        return with(op, random_.among<unsigned>({1, 2, 3, 5, 8, 16, 24, width - 6, width - 2, width - 1, width}));
      }
      case 7:
      case 8: {
        const Op op = random_.among({Op::bit_and, Op::bit_and, Op::bit_or, Op::bit_xor});
        const std::int64_t ones = (std::int64_t{1} << random_.between(1, 10)) - 1;
        const std::int64_t field = ones << random_.among({0, 0, 1, 4, 28});
        return with(op, random_.among({field, field, ~field, boundary(width)}));
      }
      case 9: {
        const Op op = random_.among({Op::min, Op::max, Op::abs, Op::negate});
        return with(op, boundary(width));
      }
      case 10: return indices_.resize(random_.one_in(2) ? with(Op::add, boundary(width)) : x, 96 - width, is_signed);
      case 11: return multiplied_high(x, is_signed);
      case 12: return indices_.look_up(confined(x, std::ssize(indices_.table)));
      default: return disturbed(x);
    }
  }

  /// As a compiler divides by a constant, or nearly so.
  Index multiplied_high(Index x, bool is_signed) {
    const int by = random_.among({3, 5, 6, 7, 24, 100, 768});
    const unsigned shift = std::bit_width(static_cast<unsigned>(by)) - (is_signed ? 2 : 1);
    const auto magic = static_cast<std::int64_t>((__uint128_t{1} << (indices_.width(x) + shift)) / by +
                                                 random_.among({1, 1, 1, 0, 9999}));
    if (indices_.width(x) == 32 && random_.one_in(2)) {
      const Index product = indices_.apply(Op::multiply_wide, x, magic, is_signed);
      return indices_.resize(indices_.apply(Op::shift_right, product, 32 + shift, is_signed), 32, false);
    }
    const Index quotient =
        indices_.apply(Op::shift_right, indices_.apply(Op::multiply_high, x, magic, is_signed), shift, is_signed);
    return is_signed ? indices_.apply(Op::add, quotient, indices_.apply(Op::shift_right, x, indices_.width(x) - 1))
                     : quotient;
  }

  /// An operation that is linear on either side of a wrap, of a number that wraps part of the way through the grid.
  Index across_a_wrap() {
    const bool per_thread = random_.one_in(2);
    const bool is_signed = random_.one_in(2);
    const unsigned width = random_.among({32, 32, 64});
    const std::uint64_t edge = random_.one_in(2) ? 0 : std::uint64_t{1} << (width - 1);
    const std::uint64_t steps = random_.between(1, (per_thread ? ctas_ * threads_ : ctas_) - 1);
    const bool rises = random_.one_in(2);
    const Index start = free_constant(static_cast<std::int64_t>(rises ? edge - steps : edge + steps), width);
    const Index x = indices_.apply(rises ? Op::add : Op::subtract, start, per_thread ? global_ : cta_);
    const Op op = random_.among({Op::resize, Op::resize, Op::multiply_wide, Op::divide, Op::divide, Op::remainder,
                                 Op::shift_right, Op::min, Op::multiply_high});
    const Index result = op == Op::resize ? indices_.resize(x, 96 - width, is_signed)
                                          : indices_.apply(op, x, random_.among({1, 3, 7, 24}), is_signed);
    // An odd divisor keeps what the wrap did to the high bits.
    return indices_.apply(Op::remainder, result, 997);
  }

  Index any() {
    if (random_.one_in(4)) return across_a_wrap();
    if (random_.one_in(2)) return expression(random_.between(1, 4), true);
    const Index tile = expression(random_.between(1, 4), false);
    const Index whole = scaled(tile, random_.among({1, threads_, threads_, 64}), thread_);
    return random_.one_in(3) ? changed(whole) : whole;
  }

  /// In [0, end), in 32 bits.
  Index confined(Index x, std::int64_t end) {
    if (indices_.width(x) == 64 && random_.one_in(2))
      x = indices_.apply(Op::add, x, indices_.apply(Op::shift_right, x, 32));
    switch (random_.below(5)) {
      case 0: x = indices_.apply(Op::min, indices_.apply(Op::max, x, 0, true), end - 1, true); break;
      case 1:
        x = indices_.apply(Op::bit_and, x, static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(end)) - 1);
        break;
      default: x = indices_.apply(Op::remainder, x, end);
    }
    return indices_.resize(x, 32, false);
  }

  /// 1 for most threads, and 0 for the others.
  Index condition() {
    const Index yes = indices_.constant(1);
    const Index no = indices_.constant(0);
    const bool is_signed = random_.one_in(2);
    switch (random_.below(3)) {
      case 0:
        return indices_.select(Op::select_less, is_signed,
                               {global_, free_constant(ctas_ * threads_ - random_.below(3 * threads_)), yes, no});
      case 1: return indices_.select(Op::select_equal, false, {any(), free_constant(random_.below(ctas_)), no, yes});
      default: return indices_.select(Op::select_less, is_signed, {any(), free_constant(boundary(32)), no, yes});
    }
  }

  /// `x`, but in one CTA or a few; or `x` plus a step that is 0 in the first CTA.
  Index disturbed(Index x) {
    const int special = random_.below(ctas_);
    const Index other =
        indices_.apply(Op::add, x, free_constant(random_.among({1, -1, 2, threads_, -threads_, 5 * threads_})), true);
    switch (random_.below(6)) {
      case 0: return indices_.select(Op::select_equal, false, {global_, free_constant(special * threads_), other, x});
      case 1: return indices_.select(Op::select_equal, false, {expression(1, false), free_constant(special), other, x});
      case 2: return indices_.apply(Op::add, x, indices_.apply(Op::divide, cta_, special + 1));
      case 3:
        return scaled(indices_.apply(Op::subtract, free_constant(special), cta_), random_.among({1, 2, 2 * threads_}),
                      indices_.apply(Op::add, x, 2 * threads_ * ctas_));
      default: return indices_.select(Op::select_equal, false, {cta_, free_constant(special), other, x});
    }
  }

  /// A different number for each CTA.
  Index block_order(bool without_gaps) {
    int group = random_.among({2, 3, 4, 8});
    if (without_gaps && ctas_ % group != 0) group = 1;
    switch (random_.below(7)) {
      case 0: return indices_.apply(Op::subtract, indices_.constant(ctas_ - 1), cta_);
      case 1:
        return indices_.apply(Op::remainder, indices_.apply(Op::add, cta_, free_constant(random_.below(ctas_))), ctas_);
      case 2:
        return scaled(indices_.apply(Op::remainder, cta_, group), (ctas_ + group - 1) / group,
                      indices_.apply(Op::divide, cta_, group));
      case 3:
        return indices_.apply(Op::bit_xor, cta_,
                              indices_.apply(Op::bit_and, indices_.apply(Op::shift_right, cta_, 2), group - 1));
      case 4:
        return scaled(scaled(indices_.coordinate(0), movement_.grid[1], indices_.coordinate(1)), movement_.grid[2],
                      indices_.coordinate(2));
      default: return cta_;
    }
  }

  /// A different number for each thread.
  Index tiling() {
    // Most others leave gaps, which the next launch would read.
    if (movement_.target != "out" && !random_.one_in(4)) {
      return random_.one_in(3) ? scaled(thread_, ctas_, block_order(true))
                               : scaled(block_order(true), threads_, thread_);
    }
    const Index order = block_order(false);
    switch (random_.below(6)) {
      case 0: return scaled(thread_, ctas_ + random_.among({0, 8, 8}), order);
      case 1:
        return scaled(order, threads_, indices_.apply(Op::remainder, indices_.apply(Op::add, thread_, cta_), threads_));
      case 2: return indices_.apply(Op::bit_xor, scaled(order, threads_, thread_), free_constant(random_.below(20)));
      default: return scaled(order, threads_, thread_);
    }
  }

  Index bytes(Index element) {
    const bool is_signed = random_.one_in(2);
    switch (random_.below(3)) {
      case 0: return indices_.apply(Op::shift_left, indices_.resize(element, 64, is_signed), 2);
      case 1: return indices_.resize(indices_.apply(Op::shift_left, element, 2), 64, is_signed);
      default: return indices_.apply(Op::multiply_wide, element, 4, is_signed);
    }
  }

  Random& random_;
  Movement& movement_;
  Indices& indices_;
  int ctas_;
  int threads_;
  Index thread_;
  Index counter_;
  Index cta_;
  Index global_;
};

Dim3 random_grid(Random& random) {
  const auto between = [&](int low, int high) { return static_cast<std::uint32_t>(random.between(low, high)); };
  if (random.one_in(50)) return {between(1000, 3000), 1, 1};
  if (random.one_in(2)) return {between(20, 150), 1, 1};
  return {between(3, 9), between(3, 6), between(1, 4)};
}

}  // namespace

Movement random_movement(Random& random, std::string source, std::string target, const std::vector<std::int32_t>& table,
                         std::int64_t source_elements) {
  using enum Movement::Write;
  Movement movement{.grid = random_grid(random), .source = std::move(source), .target = std::move(target)};
  movement.threads = movement.grid[0] > 500 ? 2 : random.among({1, 2, 3, 4, 4, 6, 8});
  if (movement.target == "out") movement.write = random.among({store, store, store, atomic_add, update});
  movement.indices.table = table;
  MovementMaker(random, movement).fill(source_elements);
  return movement;
}

}  // namespace kerneq::testing
