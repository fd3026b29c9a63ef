#include "ptx/maths/meaning.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <span>

#include "ptx/instruction.h"

namespace kerneq::ptx::maths {
namespace {

class Interpreter {
 public:
  Interpreter(const Instruction& instruction, const Kernel& kernel, Values& values,
              const std::function<Value(RegisterId)>& read)
      : instruction_(instruction),
        kernel_(kernel),
        values_(values),
        read_(read),
        modifiers_(modifiers_over_reals(instruction)),
        type_(instruction.type()),
        bits_(type_.total_width()) {}

  Meaning run(Hidden before) {
    Meaning meaning{.after = before};
    const Opcode opcode = instruction_.opcode;
    if (uses_carry(instruction_) || is_pure(instruction_)) {
      compute(meaning);
    } else if ((opcode == Opcode::ld || opcode == Opcode::st) && instruction_.operands.size() == 2) {
      access(meaning);
    } else if (opcode != Opcode::bra) {
      meaning.after.memory = values_.unknown(64);
    }
    return meaning;
  }

 private:
  using Kind = Operand::Kind;

  Value make(Op op, Sources sources) { return values_.make(op, bits_, std::move(sources)); }

  /// Whether the instruction has one type, and just these modifiers besides `.rn` and `.ftz`.
  [[nodiscard]] bool is(Opcode opcode, std::initializer_list<Modifier> modifiers = {}) const {
    return instruction_.opcode == opcode && instruction_.types.size() == 1 && std::ranges::equal(modifiers_, modifiers);
  }

  /// A function of which nothing is known but that instructions that are spelt alike compute it.
  Value uninterpreted(Op op, unsigned bits, const Sources& sources, std::uint64_t number = 0) {
    std::string identity = absl::StrReplaceAll(instruction_.spelling + ".", {{".rn.", "."}});
    absl::StrReplaceAll({{".ftz.", "."}}, &identity);
    return values_.make({op, bits, sources, number, std::move(identity)});
  }

  /// The library's tables are known by their contents.
  Value address_of(VariableId id) {
    const Variable& variable = kernel_.variables[index(id)];
    if (variable.space != Space::global || !variable.symbol.starts_with("__cudart_"))
      return values_.intern({Op::variable, 64, {}, index(id)});
    return values_.intern(
        {Op::table, 64, {}, variable.bytes, std::string(variable.initial.begin(), variable.initial.end())});
  }

  Value offset(Value address, std::int64_t bytes) {
    const unsigned bits = values_[address].bits;
    return values_.make(Op::add, bits, {address, values_.constant(bits, bytes)});
  }

  Value value_of(const Operand& operand, unsigned bits) {
    if (operand.kind == Kind::reg) return read_(operand.reg).flipped(operand.negated);
    if (operand.kind == Kind::variable && bits == 64) return offset(address_of(operand.variable), operand.value);
    if (operand.kind == Kind::address && operand.elements.size() == 1)
      return offset(value_of(operand.elements[0], 64), operand.value);
    if (operand.kind == Kind::vector && operand.elements.size() == 2 && bits == 64 && is(Opcode::mov)) {
      const Sources halves = {value_of(operand.elements[0], 32), value_of(operand.elements[1], 32)};
      if (has_width(halves, 32)) return make(Op::pack, halves);
    }
    if (operand.kind == Kind::integer && !type_.is_float() && bits != 0 && bits <= 64)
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
      meaning.results.push_back(uninterpreted(Op::result, std::min(bits, 64U), sources, meaning.results.size()));
    });
    meaning.is_understood = true;
  }

  [[nodiscard]] bool is_in_table(Value address, unsigned depth = 4) const {
    const Node& node = values_[address];
    if (node.op == Op::table) return true;
    return depth > 0 && (node.op == Op::add || node.op == Op::carried) &&
           std::ranges::any_of(node.sources, [&](Value source) { return is_in_table(source, depth - 1); });
  }

  void access(Meaning& meaning) {
    const std::vector<Operand>& operands = instruction_.operands;
    if (instruction_.opcode == Opcode::st) {
      if (is(Opcode::st, {Modifier::local})) {
        const Sources sources = {meaning.after.memory, value_of(operands[0], 64), value_of(operands[1], bits_)};
        meaning.after.memory = uninterpreted(Op::result, 64, sources);
        meaning.is_understood = true;
      } else if (instruction_.space() != Space::global && instruction_.space() != Space::shared) {
        meaning.after.memory = values_.unknown(64);
      }
      return;
    }
    const Value address = value_of(operands[1], 64);
    const std::optional<VariableId> variable = variable_at(values_, address);
    const bool is_parameter = variable && kernel_.variables[index(*variable)].space == Space::parameter;
    if (is(Opcode::ld, {Modifier::local})) name_results(meaning, {meaning.after.memory, address});
    if ((is(Opcode::ld, {Modifier::param}) && is_parameter) ||
        (instruction_.space() == Space::global && instruction_.has(Modifier::nc) && is_in_table(address)))
      name_results(meaning, {address});
  }

  void compute(Meaning& meaning) {
    if (instruction_.operands.size() < 2) return;
    Sources& sources = meaning.sources;
    for (const Operand& operand : std::span(instruction_.operands).subspan(1)) {
      const bool is_shift = (is(Opcode::shl) || is(Opcode::shr)) && sources.size() == 1;
      const bool is_wide = is(Opcode::mad, {Modifier::wide}) && sources.size() == 2;
      sources.push_back(value_of(operand, is_shift ? 32 : is_wide ? 2 * bits_ : bits_));
    }
    const Operand& target = instruction_.operands[0];
    if (uses_carry(instruction_)) {
      Sources all = sources;
      if (reads_carry(instruction_)) all.push_back(meaning.after.carry);
      name_results(meaning, all);
      if (instruction_.has(Modifier::cc)) meaning.after.carry = uninterpreted(Op::carry, 32, all);
    } else if (is(Opcode::mov) && type_ == bit_type(64) && target.elements.size() == 2 && has_width(sources, 64)) {
      meaning.results = {values_.make(Op::low, 32, sources), values_.make(Op::high, 32, sources)};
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
    if (is(Opcode::selp) && in.size() == 3) return values_.choose(in[2], in[0], in[1]);
    if (!has_width(std::span(in).first(1), bits_) || type_.count > 1) return std::nullopt;
    if (is(Opcode::mov) && in.size() == 1) return in[0];
    if (instruction_.opcode == Opcode::cvt && instruction_.types.size() == 2 && in.size() == 1) return conversion(in);
    if ((is(Opcode::shl) || is(Opcode::shr)) && in.size() == 2)
      return make(is(Opcode::shl) ? Op::shl : type_.is_signed() ? Op::shr_signed : Op::shr_unsigned, in);
    if (bits_ == 32 && ((is(Opcode::mul, {Modifier::wide}) && in.size() == 2) ||
                        (is(Opcode::mad, {Modifier::wide}) && in.size() == 3))) {
      const auto widen = [&](Value a) {
        return values_.make(type_.is_signed() ? Op::sign_extend : Op::zero_extend, 64, {a});
      };
      const Value product = values_.make(Op::mul, 64, {widen(in[0]), widen(in[1])});
      return in.size() == 2 ? product : values_.make(Op::add, 64, {product, in[2]});
    }
    if (!has_width(in, bits_)) return std::nullopt;
    if (bits_ == 1) return logic(in);
    if (instruction_.opcode == Opcode::setp && modifiers_.size() == 1 && in.size() == 2)
      return comparison(modifiers_[0], in[0], in[1]);
    return type_.is_float() ? on_floats(in) : on_words(in);
  }

  std::optional<Value> logic(const Sources& in) {
    if (in.size() == 1 && is(Opcode::not_)) return in[0].flipped();
    if (in.size() != 2) return std::nullopt;
    if (is(Opcode::and_)) return values_.choose(in[0], in[1], values_.constant(1, 0));
    if (is(Opcode::or_)) return values_.choose(in[0], values_.constant(1, 1), in[1]);
    if (is(Opcode::xor_)) return values_.choose(in[0], in[1].flipped(), in[1]);
    return std::nullopt;
  }

  /// Those that compilers fold, or move other steps across.
  std::optional<Value> conversion(const Sources& in) {
    struct Conversion {
      OperandType to;
      OperandType from;
      Op op;
    };
    constexpr OperandType kSingle = float_type(Type::f32);
    constexpr OperandType kDouble = float_type(Type::f64);
    const OperandType to = instruction_.types[0];
    if (to == type_ && to.is_float() && modifiers_.size() == 1) {
      if (modifiers_[0] == Modifier::rzi) return make(Op::trunc, in);
      if (modifiers_[0] == Modifier::rmi) return make(Op::floor, in);
      if (modifiers_[0] == Modifier::rni) return make(Op::rint, in);
    }
    for (const Conversion& known : {Conversion{kWord, integer_type(false, 64), Op::low},
                                    {integer_type(false, 64), kWord, Op::zero_extend},
                                    {integer_type(true, 64), integer_type(true, 32), Op::sign_extend},
                                    {kDouble, kSingle, Op::widen},
                                    {kSingle, kDouble, Op::narrow},
                                    {kSingle, integer_type(true, 32), Op::from_signed}}) {
      if (modifiers_.empty() && to == known.to && type_ == known.from) return values_.make(known.op, to.width, in);
    }
    return std::nullopt;
  }

  std::optional<Value> comparison(Modifier relation, Value a, Value b) {
    const auto holds = [&](Op op, Value x, Value y) { return values_.make(op, 1, {x, y}); };
    const Outcomes outcomes = outcomes_of(relation);
    const bool is_order = ((outcomes & kLess) != 0) != ((outcomes & kGreater) != 0) && !compares_unsigned(relation);
    const bool is_strict = (outcomes & kEqual) == 0;
    const bool is_unordered = (outcomes & kUnordered) != 0;
    const Modifier unequal = type_.is_float() ? Modifier::neu : Modifier::ne;
    if (relation == Modifier::eq || relation == unequal)
      return holds(type_.is_float() ? Op::feq : Op::eq, a, b).flipped(relation == unequal);
    if (!is_order || (is_unordered && !type_.is_float())) return std::nullopt;
    if ((outcomes & kGreater) != 0) std::swap(a, b);
    if (type_.is_float())
      return is_unordered ? holds(is_strict ? Op::fle : Op::flt, b, a).flipped()
                          : holds(is_strict ? Op::flt : Op::fle, a, b);
    const Op less = type_.is_signed() ? Op::lt_signed : Op::lt_unsigned;
    return is_strict ? holds(less, a, b) : holds(less, b, a).flipped();
  }

  std::optional<Value> on_floats(const Sources& in) {
    if (in.size() == 1 && is(Opcode::neg)) return in[0].flipped();
    if (in.size() == 1 && is(Opcode::abs)) return make(Op::abs, in);
    if (in.size() == 1 && is(Opcode::rcp)) return make(Op::rcp, in);
    if (in.size() == 3 && is(Opcode::fma)) return make(Op::fadd, {make(Op::fmul, {in[0], in[1]}), in[2]});
    if (in.size() != 2) return std::nullopt;
    if (is(Opcode::add) || is(Opcode::sub)) return make(Op::fadd, {in[0], in[1].flipped(is(Opcode::sub))});
    if (is(Opcode::mul)) return make(Op::fmul, in);
    if (is(Opcode::div)) return make(Op::fdiv, in);
    if (is(Opcode::copysign)) return make(Op::copysign, in);
    return std::nullopt;
  }

  std::optional<Value> on_words(const Sources& in) {
    if (in.size() == 1 && is(Opcode::neg)) return make(Op::neg, in);
    if (in.size() == 1 && is(Opcode::not_)) return make(Op::xor_, {in[0], values_.constant(bits_, low_mask(bits_))});
    if (in.size() != 2) return std::nullopt;
    if (is(Opcode::sub)) return make(Op::add, {in[0], make(Op::neg, {in[1]})});
    if (is(Opcode::mul, {Modifier::lo})) return make(Op::mul, in);
    if (is(Opcode::add)) return make(Op::add, in);
    if (is(Opcode::and_)) return make(Op::and_, in);
    if (is(Opcode::or_)) return make(Op::or_, in);
    if (is(Opcode::xor_)) return make(Op::xor_, in);
    return std::nullopt;
  }

  const Instruction& instruction_;
  const Kernel& kernel_;
  Values& values_;
  const std::function<Value(RegisterId)>& read_;
  Modifiers modifiers_;  ///< without `.rn` and `.ftz`
  OperandType type_;
  unsigned bits_;
};

}  // namespace

Meaning meaning_of(const Instruction& instruction, const Kernel& kernel, Values& values, Hidden before,
                   const std::function<Value(RegisterId)>& read) {
  // An instruction with no type computes nothing, but may do anything else.
  if (instruction.opcode != Opcode::bra && instruction.types.empty())
    return {.after = {values.unknown(64), values.unknown(32)}};
  return Interpreter(instruction, kernel, values, read).run(before);
}

std::optional<VariableId> variable_at(const Values& values, Value address) {
  if (address.is_flipped()) return std::nullopt;
  const Node& node = values[address];
  if (node.op == Op::add && values.as_constant(node.sources[1])) return variable_at(values, node.sources[0]);
  return node.op == Op::variable ? std::optional(static_cast<VariableId>(node.number)) : std::nullopt;
}

bool reads_carry(const Instruction& instruction) {
  return instruction.is_any({Opcode::addc, Opcode::subc, Opcode::madc});
}

bool uses_carry(const Instruction& instruction) { return reads_carry(instruction) || instruction.has(Modifier::cc); }

}  // namespace kerneq::ptx::maths
