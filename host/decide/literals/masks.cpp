#include "decide/literals/masks.h"

#include <cmath>

#include "decide/literals/literal.h"
#include "term/walk.h"

namespace kerneq::literals {

using term::Op;
using term::TermId;

void Masks::look_under(TermId root) {
  const auto finish = [&](TermId term) {
    budget_.poll();
    searched_.insert(term);
    if (store_.op(term) == Op::exp || store_.op(term) == Op::exp2) follow(term);
  };
  term::walk(
      store_, root, [&](TermId term) { return searched_.contains(term); }, finish);
}

void Masks::follow(TermId exponential) {
  // Below this, an exponential to either base is 0 in single precision.
  constexpr double kUnderflow = -150;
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
