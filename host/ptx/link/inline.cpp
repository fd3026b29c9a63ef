// Copies an entry into a kernel, with the body of each function in the place of each call to it.
//
// A callee's `.param` variables become the very variables that its caller passes. That is sound because a caller must
// store its arguments anew just before each call.

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "ptx/instruction.h"
#include "ptx/link/passes.h"
#include "ptx/maths/bodies.h"
#include "ptx/size_limits.h"

namespace kerneq::ptx {
namespace {

using Kind = Operand::Kind;

class Inliner {
 public:
  /// At most `reentries` of the calls in any chain may be to a function that is already in it.
  Inliner(const Module& module, unsigned reentries, std::uint64_t most_instructions, const Budget& budget)
      : module_(module), budget_(budget), reentries_left_(reentries), most_instructions_(most_instructions) {}

  /// Nothing, if the kernel would have too many instructions.
  std::optional<Kernel> run(const Function& entry) {
    Frame frame = open_frame(entry, std::nullopt);
    for (const Operand& parameter : entry.parameters)
      kernel_.parameters.push_back(variable_for(parameter.variable, frame));
    copy_body(frame);
    if (is_too_large()) return std::nullopt;
    link_pointers(frame);
    return std::move(kernel_);
  }

  [[nodiscard]] bool cut_recursion() const { return cut_recursion_; }

 private:
  using Variables = absl::flat_hash_map<VariableId, VariableId>;
  using CalledLine = std::tuple<std::string_view, int, std::optional<std::uint32_t>>;
  struct Frame {
    const Function& function;
    std::uint32_t first_register = 0;
    std::optional<std::uint32_t> call_location;  ///< none in the entry
    Variables variables;
  };

  [[nodiscard]] bool is_too_large() const { return kernel_.code.size() > most_instructions_; }

  Frame open_frame(const Function& function, std::optional<std::uint32_t> call_location) {
    const auto first = static_cast<std::uint32_t>(kernel_.registers.size());
    kernel_.registers.insert(kernel_.registers.end(), function.registers.begin(), function.registers.end());
    return {function, first, call_location};
  }

  VariableId variable_for(VariableId id, Frame& frame) {
    const auto& [variable, is_per_call] = module_.variables[index(id)];
    const auto [entry, is_new] =
        (is_per_call ? frame.variables : statics_).emplace(id, static_cast<VariableId>(kernel_.variables.size()));
    if (is_new) kernel_.variables.emplace_back(variable).rank = index(id);
    return entry->second;
  }

  /// Initialisers may point at variables that the code never names, and those at more.
  void link_pointers(Frame& frame) {
    for (std::size_t at = 0; at < kernel_.variables.size(); ++at) {
      auto pointers = std::move(kernel_.variables[at].pointers);
      for (Variable::Pointer& pointer : pointers) {
        if (pointer.target) pointer.target = variable_for(*pointer.target, frame);
      }
      kernel_.variables[at].pointers = std::move(pointers);
    }
  }

  std::uint32_t location_for(std::uint32_t line, const Frame& frame) {
    if (is_supplied(frame.function)) return *frame.call_location;
    const auto& [location, is_library, inlined_at] = module_.lines[line];
    if (is_library && frame.call_location) return *frame.call_location;
    const std::optional<std::uint32_t> caller = inlined_at ? location_for(*inlined_at, frame) : frame.call_location;
    const auto [entry, is_new] =
        locations_.emplace(CalledLine(location.file, location.line, caller), kernel_.locations.size());
    if (is_new) {
      kernel_.locations.push_back(location);
      kernel_.callers.push_back(caller);
    }
    return entry->second;
  }

  void rename(Operand& operand, Frame& frame) {
    for_each_part(operand, [&](Operand& part) {
      if (part.kind == Kind::reg) part.reg = static_cast<RegisterId>(index(part.reg) + frame.first_register);
      if (part.kind == Kind::variable) part.variable = variable_for(part.variable, frame);
    });
  }

  void copy_body(Frame& frame) {
    const std::vector<Instruction>& body = frame.function.code;
    std::vector<std::int64_t> moved_to;
    std::vector<std::size_t> branches;
    chain_.push_back(&frame.function);
    for (Instruction instruction : body) {
      budget_.poll();
      if (is_too_large()) return;
      moved_to.push_back(std::ssize(kernel_.code));
      instruction.location = location_for(instruction.location, frame);
      if (instruction.guard) rename(*instruction.guard, frame);
      for (Operand& operand : instruction.operands) rename(operand, frame);
      if (instruction.opcode == Opcode::call && try_to_inline(instruction)) continue;
      if (instruction.opcode == Opcode::ret) {
        Instruction leave = frame.call_location
                                ? make_instruction("bra", {label_operand(body.size())}, instruction.location)
                                : make_instruction("exit", {}, instruction.location);
        leave.guard = std::move(instruction.guard);
        instruction = std::move(leave);
      }
      if (instruction.opcode == Opcode::bra || instruction.opcode == Opcode::brx)
        branches.push_back(kernel_.code.size());
      kernel_.code.push_back(std::move(instruction));
    }
    chain_.pop_back();
    moved_to.push_back(std::ssize(kernel_.code));
    for (const std::size_t branch : branches) {
      for_each_operand(kernel_.code[branch], Kind::label, [&](Operand& label) { label.value = moved_to[label.value]; });
    }
  }

  [[nodiscard]] bool is_supplied(const Function& function) const {
    const auto found = supplied_.find(function.symbol);
    return found != supplied_.end() && &found->second == &function;
  }

  /// The module's own, or else the maths library's, if the module declares it as the library does. Null if neither.
  const Function* body_of(const std::string& symbol) {
    const Function* declared =
        is_supplied(*chain_.back()) ? nullptr : &module_.functions[module_.function_named.at(symbol)];
    if (declared != nullptr && !declared->code.empty()) return declared;
    auto found = supplied_.find(symbol);
    if (found == supplied_.end()) {
      std::optional<Function> body = maths::library_body(symbol, budget_);
      if (!body) return nullptr;
      found = supplied_.emplace(symbol, std::move(*body)).first;
    }
    const Function& body = found->second;
    // What is narrower than 32 bits may be passed in 32.
    const auto agree = [&](const Operand& theirs, const Operand& ours) {
      return std::max(scalar_bits(theirs, *declared), 32U) == std::max(scalar_bits(ours, body), 32U) &&
             scalar_bits(theirs, *declared) >= scalar_bits(ours, body);
    };
    return declared == nullptr || (std::ranges::equal(declared->results, body.results, agree) &&
                                   std::ranges::equal(declared->parameters, body.parameters, agree))
               ? &body
               : nullptr;
  }

  bool try_to_inline(const Instruction& call) {
    const Function* body = call.operands[1].kind == Kind::function ? body_of(call.operands[1].name) : nullptr;
    if (body == nullptr) return false;
    const Function& callee = *body;
    if (callee.is_entry || chain_.size() > limits::call_depth || !can_bind(call, callee)) return false;
    const unsigned reentries = std::ranges::find(chain_, &callee) != chain_.end() ? 1 : 0;
    if (reentries > reentries_left_) {
      cut_recursion_ = true;
      return false;
    }
    reentries_left_ -= reentries;
    inline_call(call, callee);
    reentries_left_ += reentries;
    return true;
  }

  /// The width of a scalar parameter, and otherwise 0.
  [[nodiscard]] unsigned scalar_bits(const Operand& formal, const Function& callee) const {
    if (formal.kind == Kind::reg) return callee.registers[index(formal.reg)].bits;
    if (formal.kind != Kind::variable) return 0;
    const Variable& variable = module_.variables[index(formal.variable)].variable;
    return variable.bytes * 8 == variable.type.total_width() ? variable.type.total_width() : 0;
  }

  [[nodiscard]] bool can_bind(const Operand& actual, const Operand& formal, const Function& callee) const {
    if (actual.kind == Kind::variable) {
      const Space space = kernel_.variables[index(actual.variable)].space;
      return (space == Space::local || space == Space::parameter) && actual.value == 0 && formal.kind != Kind::vector;
    }
    if (formal.kind == Kind::vector)
      return actual.kind == Kind::vector && actual.elements.size() == formal.elements.size();
    return actual.kind != Kind::vector && scalar_bits(formal, callee) != 0;
  }

  [[nodiscard]] bool can_bind(const Instruction& call, const Function& callee) const {
    const std::vector<Operand>& results = call.operands[0].elements;
    const std::vector<Operand>& arguments = call.operands[2].elements;
    const auto fits = [&](const Operand& actual, const Operand& formal) { return can_bind(actual, formal, callee); };
    const auto is_also_argument = [&](const Operand& result) {
      return result.kind == Kind::variable && std::ranges::any_of(arguments, [&](const Operand& argument) {
               return argument.kind == Kind::variable && argument.variable == result.variable;
             });
    };
    return std::ranges::equal(results, callee.results, fits) &&
           std::ranges::equal(arguments, callee.parameters, fits) && std::ranges::none_of(results, is_also_argument);
  }

  void inline_call(const Instruction& call, const Function& callee) {
    const std::size_t skip = kernel_.code.size();
    if (call.guard) {
      kernel_.code.push_back(make_instruction("bra", {label_operand(0)}, call.location));
      kernel_.code[skip].guard = call.guard;
      kernel_.code[skip].guard->negated = !call.guard->negated;
    }
    Frame frame = open_frame(callee, call.location);
    const auto for_each_pair = [&](const Operand& actuals, const std::vector<Operand>& formals, const auto& visit) {
      for (std::size_t at = 0; at < formals.size(); ++at) {
        const Operand& actual = actuals.elements[at];
        if (actual.kind == Kind::variable && formals[at].kind == Kind::variable) {
          frame.variables[formals[at].variable] = actual.variable;
        } else if (actual.kind != Kind::sink) {
          Operand formal = formals[at];
          rename(formal, frame);
          visit(actual, formal);
        }
      }
    };
    std::vector<std::pair<Operand, Operand>> results;
    for_each_pair(call.operands[0], callee.results,
                  [&](const Operand& actual, const Operand& formal) { results.emplace_back(actual, formal); });
    for_each_pair(call.operands[2], callee.parameters,
                  [&](const Operand& actual, const Operand& formal) { copy(formal, actual, formal, call.location); });
    copy_body(frame);
    for (const auto& [actual, formal] : results) copy(actual, formal, formal, call.location);
    if (call.guard) kernel_.code[skip].operands[0] = label_operand(kernel_.code.size());
  }

  /// Copies between registers, or between a register and a scalar variable. `formal` is one of the two.
  void copy(const Operand& to, const Operand& from, const Operand& formal, std::uint32_t location) {
    if (formal.kind == Kind::vector) {
      for (std::size_t lane = 0; lane < formal.elements.size(); ++lane) {
        copy(to.elements[lane], from.elements[lane], formal.elements[lane], location);
      }
      return;
    }
    const std::uint64_t bits = formal.kind == Kind::reg ? kernel_.registers[index(formal.reg)].bits
                                                        : 8 * kernel_.variables[index(formal.variable)].bytes;
    const bool is_float = from.kind == Kind::float32 || from.kind == Kind::float64;
    const std::string type = bits == 1 ? "pred" : fmt::format("{}{}", is_float ? 'f' : 'b', bits);
    const auto place = [](const Operand& operand) {
      return operand.kind == Kind::variable ? compound_operand(Kind::address, {operand}) : operand;
    };
    const std::string opcode = to.kind == Kind::variable     ? "st.param."
                               : from.kind == Kind::variable ? "ld.param."
                                                             : "mov.";
    kernel_.code.push_back(make_instruction(opcode + type, {place(to), place(from)}, location));
  }

  const Module& module_;
  const Budget& budget_;
  unsigned reentries_left_;
  std::uint64_t most_instructions_;
  bool cut_recursion_ = false;
  Kernel kernel_;
  Variables statics_;
  absl::flat_hash_map<CalledLine, std::uint32_t> locations_;
  std::vector<const Function*> chain_;
  std::map<std::string, Function> supplied_;  ///< bodies from the maths library
};

}  // namespace

Kernel inline_calls(const Module& module, const Function& entry, const Budget& budget) {
  Inliner first(module, 0, limits::kernel_instructions, budget);
  std::optional<Kernel> kernel = first.run(entry);
  if (!kernel) {
    throw Undecided(fmt::format("{}: {} has more than {} instructions once its calls are inlined", module.name,
                                entry.symbol, limits::kernel_instructions));
  }
  // Deepening in steps unrolls all the recursive calls of a function equally far, and not only the first.
  const std::uint64_t most_instructions = kernel->code.size() + limits::recursion_instructions;
  for (unsigned depth = 1; first.cut_recursion() && depth <= limits::recursion_depth; depth *= 2) {
    std::optional<Kernel> deeper = Inliner(module, depth, most_instructions, budget).run(entry);
    if (!deeper) break;
    kernel = std::move(deeper);
  }
  return std::move(*kernel);
}

}  // namespace kerneq::ptx
