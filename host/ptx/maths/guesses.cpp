// A value is tried as an argument if the kernel combines it with constants as the model does its parameter. The other
// argument of a function of two, which may be a constant, is among what the first is combined with.

#include "ptx/maths/guesses.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ptx/maths/meaning.h"

namespace kerneq::ptx::maths {
namespace {

constexpr std::size_t most_partners = 48;

/// An operation and the constant that it takes.
using Clue = std::tuple<Op, std::string, Value>;

class Guesser {
 public:
  Guesser(const Numbering& numbering, Value end, Values& values, const Budget& budget)
      : numbering_(numbering), end_(end), values_(values), budget_(budget) {
    for (Value value; value < end; value.id += 2) {
      budget.poll();
      for_each_pair(value, [&](Value subject, Value other) {
        if (values.as_constant(other))
          subjects_[Clue(values[value].op, values[value].identity, other.plain())].push_back(subject);
        partners_[subject].push_back(other);
      });
    }
  }

  void guess(const Model& model) {
    std::set<Sources> guesses;
    for (std::size_t at = 0; at < model.parameters.size(); ++at) {
      for (const Value subject : suspects(model, model.parameters[at])) {
        for (const Value argument : {subject, subject.flipped()}) {
          if (model.parameters.size() == 1) guesses.insert({argument});
          if (model.parameters.size() != 2) continue;
          for (const Value partner : partners(subject))
            guesses.insert(at == 0 ? Sources{argument, partner} : Sources{partner, argument});
        }
      }
    }
    const std::vector<Value> joints = joints_of(model);
    for (const Sources& arguments : guesses) {
      if (!joints.empty() && !has_any(joints, model, arguments)) continue;
      for (const Sources& scratch : scratches(model, arguments[0])) attempt({&model, arguments, scratch});
    }
  }

  Calls calls;

 private:
  /// The value, and those that it is a magnitude, a half or a conversion of.
  [[nodiscard]] Sources origins(Value value) const {
    Sources found = {value.plain()};
    while (found.size() < 4 && values_[found.back()].sources.size() == 1)
      found.push_back(values_[found.back()].sources[0].plain());
    return found;
  }

  /// For an operation on two values, visits the origins of each with the other.
  template <class Visit>
  void for_each_pair(Value value, const Visit& visit) const {
    const Sources& sources = values_[value].sources;
    for (std::size_t at = 0; at < 2 && sources.size() == 2; ++at) {
      if (values_.as_constant(sources[at])) continue;
      for (const Value subject : origins(sources[at])) visit(subject, sources[1 - at]);
    }
  }

  std::vector<Value> suspects(const Model& model, Value parameter) {
    std::set<Clue> clues;
    for (const Value part : cone_of(values_, model.result, model.parameters)) {
      for_each_pair(part, [&](Value subject, Value other) {
        if (subject == parameter && values_.as_constant(other))
          clues.emplace(values_[part].op, values_[part].identity, other.plain());
      });
    }
    std::map<Value, std::set<const Clue*>> votes;
    for (const Clue& clue : clues) {
      for (const Value subject : subjects_[clue]) votes[subject].insert(&clue);
    }
    // A function of one argument keeps most of its clues; one of two loses those that a constant decides.
    const std::size_t enough = std::min(clues.size(), model.parameters.size() == 1 ? clues.size() / 2 + 1 : 2);
    std::vector<Value> found;
    for (const auto& [subject, voters] : votes) {
      if (voters.size() < enough) continue;
      if (values_[subject].bits == values_[parameter].bits) found.push_back(subject);
      // A compiler does what it can of a widened float's steps on the float.
      if (values_[subject].bits != 32 || values_[parameter].bits != 64) continue;
      if (const Value widened = values_.make(Op::widen, 64, {subject}); widened < end_) found.push_back(widened);
    }
    return found;
  }

  /// The steps that take both of a model's parameters. A wrong guess seldom finds one in the kernel.
  [[nodiscard]] std::vector<Value> joints_of(const Model& model) const {
    std::vector<Value> joints;
    if (model.parameters.size() != 2) return joints;
    for (const Value part : cone_of(values_, model.result, model.parameters)) {
      for_each_pair(part, [&](Value subject, Value other) {
        if (subject == model.parameters[0] && std::ranges::count(origins(other), model.parameters[1]) != 0)
          joints.push_back(part);
      });
    }
    return joints;
  }

  bool has_any(const std::vector<Value>& steps, const Model& model, const Sources& arguments) {
    Substitution substitution = {{model.parameters[0], arguments[0]}, {model.parameters[1], arguments[1]}};
    return std::ranges::any_of(steps, [&](Value step) { return values_.substitute(step, substitution) < end_; });
  }

  std::set<Value> partners(Value subject) {
    std::set<Value> found;
    const unsigned bits = values_[subject].bits;
    for (const Value other : partners_[subject]) {
      for (const Value origin : origins(other)) {
        if (values_[origin].bits == bits && found.size() < 2 * most_partners) found.insert({origin, origin.flipped()});
      }
    }
    return found;
  }

  [[nodiscard]] bool is_near(Value value, Value argument, unsigned depth) const {
    return value.plain() == argument.plain() ||
           (depth > 0 && std::ranges::any_of(values_[value].sources,
                                             [&](Value from) { return is_near(from, argument, depth - 1); }));
  }

  [[nodiscard]] std::set<Sources> scratches(const Model& model, Value argument) const {
    if (model.scratch.empty()) return {Sources()};
    std::set<Sources> found;
    if (model.scratch.size() == 1) {
      for (const Value unset : numbering_.unset) found.insert({unset});
      return found;
    }
    for (const Scratch& scratch : numbering_.scratches) {
      if (std::ranges::none_of(scratch.inputs, [&](Value input) { return is_near(input, argument, 3); })) continue;
      for (const Value input : scratch.inputs) {
        if (variable_at(values_, input)) found.insert({scratch.memory, input});
      }
    }
    return found;
  }

  void attempt(Call call) {
    budget_.poll();
    Substitution substitution;
    for (std::size_t at = 0; at < call.arguments.size(); ++at)
      substitution[call.model->parameters[at]] = call.arguments[at];
    for (std::size_t at = 0; at < call.scratch.size(); ++at) substitution[call.model->scratch[at]] = call.scratch[at];
    const Value result = values_.substitute(call.model->result, substitution);
    const auto is_result = [&](Value argument) { return argument.plain() == result.plain(); };
    if (!values_.as_constant(result) && std::ranges::none_of(call.arguments, is_result))
      calls[result].push_back(std::move(call));
  }

  const Numbering& numbering_;
  Value end_;
  Values& values_;
  const Budget& budget_;
  absl::flat_hash_map<Clue, std::vector<Value>> subjects_;
  absl::flat_hash_map<Value, std::vector<Value>> partners_;
};

}  // namespace

Calls guess_calls(const std::vector<Model>& models, const Numbering& numbering, Value end, Values& values,
                  const Budget& budget) {
  Guesser guesser(numbering, end, values, budget);
  for (const Model& model : models) guesser.guess(model);
  return std::move(guesser.calls);
}

}  // namespace kerneq::ptx::maths
