#include "decide/literals/masks.h"

#include <algorithm>
#include <cmath>

#include "decide/literals/literal.h"
#include "term/walk.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

/// Below this, an exponential to either base is 0 in single precision.
constexpr double kUnderflow = -150;

/// Also as a choice between the two sides of a comparison.
bool is_extremum(const term::Store& store, TermId term) {
  if (store.op(term) != Op::select) return store.op(term) == Op::max || store.op(term) == Op::min;
  const term::Operands parts = store.operands(term);
  return std::ranges::is_permutation(store.operands(parts[0]), term::Operands{parts[1], parts[2]});
}

}  // namespace

void Masks::look_under(TermId root) {
  const auto finish = [&](TermId term) {
    budget_.poll();
    searched_.insert(term);
    weigh(term);
    if (store_.op(term) == Op::exp || store_.op(term) == Op::exp2) follow(term);
  };
  term::walk(
      store_, root, [&](TermId term) { return searched_.contains(term); }, finish);
}

bool Masks::is_other_use(TermId user, TermId operand) const {
  const auto load = loads_.find(operand);
  if (load == loads_.end() || !is_followed(operand)) return false;
  if (user.sort() == term::Sort::truth)
    return std::ranges::any_of(store_.operands(user), [&](TermId side) { return store_.op(side) == Op::constant; });
  if (store_.op(user) == Op::exp || store_.op(user) == Op::exp2) return false;
  return is_followed(user) ? shrunk_.contains({user, operand}) : load->second.direct;
}

void Masks::weigh(TermId term) {
  if (const auto value = store_.literal_value(term)) {
    if (std::isfinite(*value) && *value <= kMaskLimit) loads_.emplace(term, Load{-*value, true});
    return;
  }
  bool is_loaded = false;
  term::for_each_node_operand(store_, term, [&](TermId operand) { is_loaded |= loads_.contains(operand); });
  if (!is_loaded) return;
  std::vector<Way> ways;
  go_down({term, term}, ways);
  for (const Way& way : ways) {
    const auto below = loads_.find(way.term);
    if (below == loads_.end()) continue;
    const Load part{below->second.size * way.scale, below->second.direct && !is_extremum(store_, term)};
    if (part.size >= -kUnderflow) {
      Load& load = loads_.try_emplace(term, part).first->second;
      load = {std::min(load.size, part.size), load.direct || part.direct};
    } else {
      shrunk_.emplace(term, way.term);
    }
  }
}

void Masks::follow(TermId exponential) {
  const TermId argument = store_.operands(exponential)[0];
  if (ranges_.range(argument).low > kUnderflow) return;
  for (std::vector<Way> stack{{exponential, argument}}; !stack.empty();) {
    budget_.poll();
    const Way way = stack.back();
    stack.pop_back();
    if (way.term.is_variable() || !(way.scale > 0)) continue;
    if (const auto value = store_.literal_value(way.term)) {
      if (!std::isfinite(*value) || *value > kMaskLimit || *value * way.scale > kUnderflow) continue;
      uses_.emplace(way.user, way.term);
      all_.insert(way.term);
      if (way.direct) direct_.insert(way.term);
    } else if (followed_.emplace(way.term, way.direct).second) {
      go_down(way, stack);
    }
  }
}

void Masks::go_down(const Way& way, std::vector<Way>& stack) {
  const auto pass = [&](TermId operand, double scale = 1, bool direct = true) {
    stack.push_back({way.term, operand, way.scale * scale, way.direct && direct});
  };
  const auto pass_product = [&](TermId left, TermId right) {
    if (!left.is_variable()) pass(left, prove::magnitude(ranges_.range(right)).low);
    if (!right.is_variable()) pass(right, prove::magnitude(ranges_.range(left)).low);
  };
  const term::Operands operands = store_.operands(way.term);
  switch (const Op op = store_.op(way.term)) {
    case Op::select:
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::max:
    case Op::min:
      for (const TermId operand : operands) {
        if (operand.sort() == term::Sort::real) pass(operand, 1, op != Op::max && op != Op::min);
      }
      break;
    case Op::multiply: pass_product(operands[0], operands[1]); break;
    case Op::divide: pass(operands[0], 1 / prove::magnitude(ranges_.range(operands[1])).high); break;
    case Op::sum:
      for (const term::Run& run : store_.runs(way.term)) {
        if (run.left.is_variable() && run.right.is_variable()) continue;
        for (std::uint32_t i = 0; i < run.count; ++i) pass_product(run.left_at(i), run.right_at(i));
      }
      break;
    default: break;
  }
}

}  // namespace kerneq::literals
