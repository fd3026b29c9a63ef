#include "ptx/isa.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <span>

#include "base/microscaling.h"

namespace kerneq::ptx {
namespace {

#define KERNEQ_WORD(name) #name,
#define KERNEQ_SPELT(name, text) text,
constexpr std::string_view kOpcodeNames[] = {KERNEQ_PTX_OPCODES(KERNEQ_WORD, KERNEQ_SPELT)};
constexpr std::string_view kModifierNames[] = {KERNEQ_PTX_MODIFIERS(KERNEQ_WORD, KERNEQ_SPELT)};
#undef KERNEQ_WORD
#undef KERNEQ_SPELT

template <class Word>
Word look_up_word(std::span<const std::string_view> names, std::string_view text) {
  static const auto kWords = [&] {
    absl::flat_hash_map<std::string_view, Word> words;
    for (std::size_t i = 0; i < names.size(); ++i) words[names[i]] = static_cast<Word>(i);
    return words;
  }();
  const auto found = kWords.find(text);
  return found != kWords.end() ? found->second : Word::unknown;
}

absl::flat_hash_map<std::string, OperandType> types_by_name() {
  absl::flat_hash_map<std::string, OperandType> types;
  const auto add = [&](OperandType type, bool also_in_pairs = false) {
    for (; type.count <= (also_in_pairs ? 2 : 1); ++type.count) types[name_of(type)] = type;
  };
  for (const OperandType type : {kPredicate, kTf32, bit_type(1), bit_type(128)}) add(type);
  for (const unsigned width : {8U, 16U, 32U, 64U}) add(bit_type(width), width == 16);
  for (const unsigned width : {4U, 8U, 16U, 32U, 64U}) {
    for (const bool is_signed : {false, true}) add(integer_type(is_signed, width), width == 16);
  }
  for (const Type format : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::e4m3, Type::e5m2})
    add(float_type(format), format != Type::f64);
  // A float of 6 bits has a byte to itself.
  for (const Type format : {kE2m1, kE2m3, kE3m2, kUe8m0, kUe4m3})
    add({OperandType::Class::floating, format == kE2m1 ? 4U : 8U, 1, format}, true);
  return types;
}

}  // namespace

Opcode opcode_named(std::string_view word) { return look_up_word<Opcode>(kOpcodeNames, word); }

Modifier modifier_named(std::string_view word) {
  const auto modifier = look_up_word<Modifier>(kModifierNames, word);
  for (const Modifier policy : {Modifier::L1_policy, Modifier::L2_policy}) {
    if (modifier == Modifier::unknown && word.starts_with(name_of(policy))) return policy;
  }
  return modifier;
}

std::string_view name_of(Opcode opcode) { return kOpcodeNames[static_cast<std::size_t>(opcode)]; }
std::string_view name_of(Modifier modifier) { return kModifierNames[static_cast<std::size_t>(modifier)]; }

Type OperandType::element() const {
  if (is_float()) return format;
  const Type widest = is_signed() ? Type::i64 : Type::u64;
  return static_cast<Type>(static_cast<int>(widest) + std::countr_zero(64 / std::clamp(width, 8U, 64U)));
}

std::optional<OperandType> type_named(std::string_view word) {
  static const auto kTypes = types_by_name();
  const auto found = kTypes.find(absl::string_view(word.data(), word.size()));
  return found != kTypes.end() ? std::optional(found->second) : std::nullopt;
}

std::string name_of(OperandType type) {
  if (type == kPredicate) return "pred";
  if (type == kTf32) return "tf32";
  const std::string_view packing = type.count == 2 ? "x2" : "";
  if (type.is_float()) return fmt::format("{}{}", type_name(type.format), packing);
  return fmt::format("{}{}{}", "bus"[static_cast<std::size_t>(type.kind)], type.width, packing);
}

std::optional<MatrixShape> shape_named(std::string_view word) {
  const auto take = [&](char letter, unsigned& extent) {
    if (!word.starts_with(letter)) return false;
    word.remove_prefix(std::from_chars(word.data() + 1, word.data() + word.size(), extent).ptr - word.data());
    return extent != 0;
  };
  MatrixShape shape;
  const bool is_shape = take('m', shape.m) && take('n', shape.n) && (word.empty() || take('k', shape.k));
  return is_shape && word.empty() ? std::optional(shape) : std::nullopt;
}

std::optional<Space> space_of(Modifier modifier) {
  switch (modifier) {
    case Modifier::global: return Space::global;
    case Modifier::shared:
    case Modifier::shared_cta:
    case Modifier::shared_cluster: return Space::shared;
    case Modifier::local: return Space::local;
    case Modifier::const_: return Space::constant;
    case Modifier::param:
    case Modifier::param_entry:
    case Modifier::param_func: return Space::parameter;
    default: return std::nullopt;
  }
}

std::optional<Rounding> rounding_of(Modifier modifier) {
  using enum Modifier;
  if (modifier == rn || modifier == rni) return Rounding::nearest;
  if (modifier == rm || modifier == rmi) return Rounding::down;
  if (modifier == rp || modifier == rpi) return Rounding::up;
  if (modifier == rz || modifier == rzi) return Rounding::toward_zero;
  return std::nullopt;
}

Outcomes outcomes_of(Modifier modifier) {
  using enum Modifier;
  if (modifier >= lt && modifier <= geu) return static_cast<Outcomes>(modifier) - static_cast<Outcomes>(lt) + kLess;
  if (!compares_unsigned(modifier)) return 0;
  return (modifier == lo || modifier == ls ? kLess : kGreater) | (modifier == ls || modifier == hs ? kEqual : 0);
}

}  // namespace kerneq::ptx
