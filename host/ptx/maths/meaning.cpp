#include "ptx/maths/meaning.h"

#include <algorithm>
#include <span>

#include "ptx/instruction.h"

namespace kerneq::ptx::maths {
namespace {

class Interpreter {
 public:
  Interpreter(const Instruction& instruction, const Kernel& kernel, Values& values,
              const std::function<Value(RegisterId)>& read)
      : instruction_(instruction), kernel_(kernel), values_(values), read_(read), name_(instruction.opcode) {
    for (const std::string& modifier : instruction.modifiers) {
      if (modifier != "rn" && modifier != "ftz") name_.append(".").append(modifier);
    }
    if (!instruction.modifiers.empty()) type_ = instruction.modifiers.back();
    bits_ = type_bits(type_);
    stem_ = std::string_view(name_).substr(0, name_.rfind('.'));
  }

  Meaning run(Hidden before) {
    Meaning meaning{.after = before};
    const std::string& opcode = instruction_.opcode;
    if (uses_carry(instruction_) || is_pure(instruction_)) {
      compute(meaning);
    } else if ((opcode == "ld" || opcode == "st") && instruction_.operands.size() == 2) {
      access(meaning);
    } else if (opcode != "bra") {
      meaning.after.memory = values_.unknown(64);
    }
    return meaning;
  }

 private:
  using Kind = Operand::Kind;

  Value make(std::string_view op, Sources sources) { return values_.make(op, bits_, std::move(sources)); }

  /// The library's tables are known by their contents.
  Value address_of(VariableId id) {
    const Variable& variable = kernel_.variables[index(id)];
    if (variable.space != Space::global || !variable.symbol.starts_with("__cudart_"))
      return values_.intern({"variable", 64, {}, index(id)});
    return values_.intern(
        {"table " + std::string(variable.initial.begin(), variable.initial.end()), 64, {}, variable.bytes});
  }

  Value offset(Value address, std::int64_t bytes) {
    const unsigned bits = values_[address].bits;
    return values_.make("add", bits, {address, values_.constant(bits, bytes)});
  }

  Value value_of(const Operand& operand, unsigned bits) {
    const bool is_float = type_.find('f') != std::string_view::npos;
    if (operand.kind == Kind::reg) return read_(operand.reg).flipped(operand.negated);
    if (operand.kind == Kind::variable && bits == 64) return offset(address_of(operand.variable), operand.value);
    if (operand.kind == Kind::address && operand.elements.size() == 1)
      return offset(value_of(operand.elements[0], 64), operand.value);
    if (operand.kind == Kind::vector && operand.elements.size() == 2 && bits == 64 && stem_ == "mov") {
      const Sources halves = {value_of(operand.elements[0], 32), value_of(operand.elements[1], 32)};
      if (has_width(halves, 32)) return make("pack", halves);
    }
    if (operand.kind == Kind::integer && !is_float && bits != 0 && bits <= 64)
      return bits == 1 ? values_.constant(1, operand.value != 0 ? 1 : 0)
                       : values_.constant(std::max(bits, 32U), operand.value);
    if ((operand.kind == Kind::float32 && bits == 32) || (operand.kind == Kind::float64 && bits == 64))
      return values_.constant(bits, operand.value);
    return values_.unknown(64);
  }

  [[nodiscard]] bool has_width(std::span<const Value> sources, unsigned bits) const {
    return std::ranges::all_of(sources, [&](Value source) { return values_[source].bits == bits; });
  }

  /// A result for each part of the first operand, each an uninterpreted function of `sources`.
  void name_results(Meaning& meaning, const Sources& sources) {
    for_each_part(instruction_.operands[0], [&](const Operand& part) {
      if (!part.elements.empty()) return;
      const unsigned bits = part.kind == Kind::reg ? kernel_.registers[index(part.reg)].bits : 64;
      meaning.results.push_back(values_.make({name_, std::min(bits, 64U), sources, meaning.results.size()}));
    });
    meaning.is_understood = true;
  }

  [[nodiscard]] bool is_in_table(Value address, unsigned depth = 4) const {
    const Node& node = values_[address];
    if (node.op.starts_with("table ")) return true;
    return depth > 0 && (node.op == "add" || node.op == "carried") &&
           std::ranges::any_of(node.sources, [&](Value source) { return is_in_table(source, depth - 1); });
  }

  void access(Meaning& meaning) {
    const std::vector<Operand>& operands = instruction_.operands;
    if (instruction_.opcode == "st") {
      if (stem_ == "st.local") {
        const Sources sources = {meaning.after.memory, value_of(operands[0], 64), value_of(operands[1], bits_)};
        meaning.after.memory = values_.make(name_, 64, sources);
        meaning.is_understood = true;
      } else if (!name_.starts_with("st.global") && !name_.starts_with("st.shared")) {
        meaning.after.memory = values_.unknown(64);
      }
      return;
    }
    const Value address = value_of(operands[1], 64);
    const std::optional<VariableId> variable = variable_at(values_, address);
    const bool is_parameter = variable && kernel_.variables[index(*variable)].space == Space::parameter;
    if (stem_ == "ld.local") name_results(meaning, {meaning.after.memory, address});
    if ((stem_ == "ld.param" && is_parameter) || (name_.starts_with("ld.global.nc.") && is_in_table(address)))
      name_results(meaning, {address});
  }

  void compute(Meaning& meaning) {
    if (instruction_.operands.size() < 2) return;
    Sources& sources = meaning.sources;
    for (const Operand& operand : std::span(instruction_.operands).subspan(1)) {
      const bool is_shift = (stem_ == "shl" || stem_ == "shr") && sources.size() == 1;
      const bool is_wide = stem_ == "mad.wide" && sources.size() == 2;
      sources.push_back(value_of(operand, is_shift ? 32 : is_wide ? 2 * bits_ : bits_));
    }
    const Operand& target = instruction_.operands[0];
    if (uses_carry(instruction_)) {
      Sources all = sources;
      if (instruction_.opcode.ends_with('c')) all.push_back(meaning.after.carry);
      name_results(meaning, all);
      if (has_modifier(instruction_, "cc")) meaning.after.carry = values_.make(name_ + " carry", 32, all);
    } else if (name_ == "mov.b64" && target.elements.size() == 2 && has_width(sources, 64)) {
      meaning.results = {values_.make("low", 32, sources), values_.make("high", 32, sources)};
      meaning.is_understood = true;
    } else if (const auto result = target.kind == Kind::reg ? known(sources) : std::nullopt) {
      meaning.results = {*result};
      meaning.is_understood = true;
    } else {
      name_results(meaning, sources);
    }
  }

  std::optional<Value> known(const Sources& in) {
    if (bits_ != 1 && bits_ != 32 && bits_ != 64) return std::nullopt;
    if (stem_ == "selp" && in.size() == 3) return values_.choose(in[2], in[0], in[1]);
    if (!has_width(std::span(in).first(1), bits_) || type_.ends_with("x2")) return std::nullopt;
    if (stem_ == "mov" && in.size() == 1) return in[0];
    if (name_ == "cvt.u32.u64") return values_.make("low", 32, in);
    if ((stem_ == "shl" || stem_ == "shr") && in.size() == 2)
      return make(stem_ == "shl" ? "shl" : type_[0] == 's' ? "shr.s" : "shr.u", in);
    if (bits_ == 32 && ((stem_ == "mul.wide" && in.size() == 2) || (stem_ == "mad.wide" && in.size() == 3))) {
      const auto widen = [&](Value a) {
        return values_.make(type_[0] == 's' ? "cvt.s64.s32" : "cvt.u64.u32", 64, {a});
      };
      const Value product = values_.make("mul", 64, {widen(in[0]), widen(in[1])});
      return in.size() == 2 ? product : values_.make("add", 64, {product, in[2]});
    }
    if (!has_width(in, bits_)) return std::nullopt;
    if (bits_ == 1) return logic(in);
    if (stem_.starts_with("setp.") && in.size() == 2) return comparison(stem_.substr(5), in[0], in[1]);
    return type_[0] == 'f' ? on_floats(in) : on_words(in);
  }

  std::optional<Value> logic(const Sources& in) {
    if (in.size() == 1 && stem_ == "not") return in[0].flipped();
    if (in.size() != 2) return std::nullopt;
    if (stem_ == "and") return values_.choose(in[0], in[1], values_.constant(1, 0));
    if (stem_ == "or") return values_.choose(in[0], values_.constant(1, 1), in[1]);
    if (stem_ == "xor") return values_.choose(in[0], in[1].flipped(), in[1]);
    return std::nullopt;
  }

  std::optional<Value> comparison(std::string_view relation, Value a, Value b) {
    const auto holds = [&](std::string_view op, Value x, Value y) { return values_.make(op, 1, {x, y}); };
    if (relation.starts_with('g')) std::swap(a, b);
    const bool is_strict = relation.starts_with("lt") || relation.starts_with("gt");
    const bool is_order = is_strict || relation.starts_with("le") || relation.starts_with("ge");
    if (type_[0] == 'f') {
      if (relation == "eq" || relation == "neu") return holds("feq", a, b).flipped(relation == "neu");
      if (is_order && relation.size() == 2) return holds(is_strict ? "flt" : "fle", a, b);
      if (is_order && relation.substr(2) == "u") return holds(is_strict ? "fle" : "flt", b, a).flipped();
      return std::nullopt;
    }
    if (relation == "eq" || relation == "ne") return holds("eq", a, b).flipped(relation == "ne");
    if (!is_order || relation.size() != 2) return std::nullopt;
    const std::string_view less = type_[0] == 's' ? "lt.s" : "lt.u";
    return is_strict ? holds(less, a, b) : holds(less, b, a).flipped();
  }

  std::optional<Value> on_floats(const Sources& in) {
    if (in.size() == 1 && stem_ == "neg") return in[0].flipped();
    if (in.size() == 1 && stem_ == "abs") return make("abs", in);
    if (in.size() == 3 && stem_ == "fma") return make("fadd", {make("fmul", {in[0], in[1]}), in[2]});
    if (in.size() != 2) return std::nullopt;
    if (stem_ == "add" || stem_ == "sub") return make("fadd", {in[0], in[1].flipped(stem_ == "sub")});
    if (stem_ == "mul") return make("fmul", in);
    if (stem_ == "copysign") return make("copysign", in);
    return std::nullopt;
  }

  std::optional<Value> on_words(const Sources& in) {
    if (in.size() == 1 && stem_ == "neg") return make("neg", in);
    if (in.size() == 1 && stem_ == "not") return make("xor", {in[0], values_.constant(bits_, all_bits(bits_))});
    if (in.size() != 2) return std::nullopt;
    if (stem_ == "sub") return make("add", {in[0], make("neg", {in[1]})});
    if (stem_ == "mul.lo") return make("mul", in);
    if (stem_ == "add" || stem_ == "and" || stem_ == "or" || stem_ == "xor") return make(stem_, in);
    return std::nullopt;
  }

  const Instruction& instruction_;
  const Kernel& kernel_;
  Values& values_;
  const std::function<Value(RegisterId)>& read_;
  std::string name_;       ///< its spelling without `.rn` and `.ftz`
  std::string_view stem_;  ///< `name_` without its type
  std::string_view type_;
  unsigned bits_ = 0;
};

}  // namespace

Meaning meaning_of(const Instruction& instruction, const Kernel& kernel, Values& values, Hidden before,
                   const std::function<Value(RegisterId)>& read) {
  // An operation with no type is malformed, and its bare name could be taken for one of the graph's own.
  if (instruction.opcode != "bra" && (instruction.modifiers.empty() || type_bits(instruction.modifiers.back()) == 0))
    return {.after = {values.unknown(64), values.unknown(32)}};
  return Interpreter(instruction, kernel, values, read).run(before);
}

std::optional<VariableId> variable_at(const Values& values, Value address) {
  if (address.is_flipped()) return std::nullopt;
  const Node& node = values[address];
  if (node.op == "add" && values.as_constant(node.sources[1])) return variable_at(values, node.sources[0]);
  return node.op == "variable" ? std::optional(static_cast<VariableId>(node.number)) : std::nullopt;
}

bool uses_carry(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode;
  return opcode == "addc" || opcode == "subc" || opcode == "madc" || has_modifier(instruction, "cc");
}

}  // namespace kerneq::ptx::maths
