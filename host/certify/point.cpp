#include "certify/point.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/masks.h"
#include "base/types.h"

namespace kerneq::certify {
namespace {

enum class Style : std::uint8_t {
  plain,
  small,
  zero,
  edges,
  sparse,
  constants,
  positive,
  zeros,
  powers,
  tied,
  wide,
  halves
};
constexpr unsigned kStyles = 12;
constexpr std::size_t kChoices = 32;
/// The size of an ordinary input that has no bounds.
constexpr Number kOrdinary = 100;

std::optional<Number> admitted(const Tensor& tensor, Number value) {
  value = round_to(tensor.type, value);
  const auto is_within = [](const std::optional<Bound>& bound, Number beyond) {
    return !bound || beyond < 0 || (beyond == 0 && !bound->exclusive);
  };
  const bool fits = std::isfinite(value) && is_within(tensor.lower, tensor.lower.value_or(Bound{}).value - value) &&
                    is_within(tensor.upper, value - tensor.upper.value_or(Bound{}).value);
  return fits ? std::optional(value) : std::nullopt;
}

/// The least value that a tensor admits, for a `sign` of -1, or the greatest.
Number edge_of(const Tensor& tensor, int sign) {
  const std::optional<Bound>& bound = sign < 0 ? tensor.lower : tensor.upper;
  if (!bound) return sign < 0 ? lowest(tensor.type) : highest(tensor.type);
  const Number inside = bound->exclusive ? std::nextafter(bound->value, Number(-sign) * INFINITY) : bound->value;
  return round_to(tensor.type, std::clamp(inside, lowest(tensor.type), highest(tensor.type)),
                  sign < 0 ? Rounding::up : Rounding::down);
}

/// At most points no element is flagged; at every fourth some are, and at a few all are.
std::vector<Number> flag_choices(const Tensor& tensor, unsigned number) {
  const auto last = static_cast<Number>(flagged_values(tensor).size());
  if (number % 4 == 1) return {0, 0, 0, 0, 1, last};
  return {number % kStyles == 10 ? 1.0L : 0.0L};
}

class Chooser {
 public:
  Chooser(const Tensor& tensor, std::span<const Number> constants, std::mt19937_64& random)
      : tensor_(tensor),
        constants_(constants),
        random_(random),
        least_(edge_of(tensor, -1)),
        most_(edge_of(tensor, 1)) {
    if (!is_float(tensor.type)) return;
    if (!tensor.lower) least_ = std::max(least_, round_to(tensor.type, 2 * std::min(most_, 0.0L) - kOrdinary));
    if (!tensor.upper) most_ = std::min(most_, round_to(tensor.type, 2 * std::max(least_, 0.0L) + kOrdinary));
  }

  std::vector<Number> choices(Style style) {
    std::vector<Number> values(style == Style::zero || style == Style::tied ? 1 : kChoices);
    for (Number& value : values) {
      const std::optional<Number> wanted = admitted(tensor_, draw(style));
      value = wanted ? *wanted : admitted(tensor_, anywhere()).value_or(least_);
    }
    return values;
  }

 private:
  Number between(std::int64_t low, std::int64_t high) {
    return static_cast<Number>(low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1)));
  }
  Number either_sign(Number value) { return between(0, 1) == 0 ? value : -value; }
  Number anywhere() { return least_ + (most_ - least_) * (static_cast<Number>(random_()) * 0x1p-64L); }

  Number near_a_constant() {
    const Number constant = constants_.empty() ? 0 : constants_[random_() % constants_.size()];
    const Number step = is_float(tensor_.type) ? std::ldexp(constant, 1 - precision(tensor_.type)) : 1;
    if (between(0, 1) == 0) return constant;
    const Number near = constant + between(-1, 1) * step;
    return either_sign(near);
  }

  Number draw(Style style) {
    const bool is_real = is_float(tensor_.type);
    switch (style) {
      case Style::plain: return is_real ? between(-96, 96) / 32 : anywhere();
      case Style::small: return between(-3, 3);
      case Style::zero: return 0;
      case Style::edges: return between(0, 1) == 0 ? least_ : most_;
      case Style::sparse: return between(0, 7) == 0 ? either_sign(between(1, 2)) : 0;
      case Style::constants: return near_a_constant();
      case Style::positive: return between(1, 96) / (is_real ? 32 : 1);
      case Style::zeros: return either_sign(between(0, 3) == 0 ? 1 : 0);
      case Style::powers: {
        const Number power = std::exp2(is_real ? between(-12, 25) : between(0, bit_size(tensor_.type) - 1));
        return either_sign(is_real ? power : power + between(-1, 1));
      }
      case Style::tied: return 1;
      case Style::wide: return anywhere();
      case Style::halves: return is_real ? between(-9, 9) / 2 : between(-70, 70);
    }
    return 0;
  }

  const Tensor& tensor_;
  std::span<const Number> constants_;
  std::mt19937_64& random_;
  Number least_;
  Number most_;
};

}  // namespace

Point::Point(std::span<const Tensor> tensors, unsigned number, std::span<const Number> constants,
             std::mt19937_64& random)
    : tensors_(tensors), seed_(random()), choices_(tensors.size()), hidden_(tensors.size()) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].symbolic()) continue;
    const auto style = static_cast<Style>(number < kStyles ? number : random() % kStyles);
    choices_[i] = Chooser(tensors[i], constants, random).choices(style);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].symbolic() || !is_float(tensors[i].type)) continue;
    if (has_flags(tensors[i]))
      choices_[hidden_[i].flags.emplace(flags_of(tensors, tensors[i]))] = flag_choices(tensors[i], number);
    if (const std::size_t signs = signs_of(tensors, tensors[i]); signs < tensors.size()) {
      choices_[hidden_[i].signs.emplace(signs)] = {0, 1};
      std::ranges::replace(choices_[i], -0.0L, 0.0L);
    }
  }
}

Number Point::value(exec::Element element) const {
  if (const auto listed = listed_.find({element.tensor, element.position}); listed != listed_.end())
    return listed->second;
  const std::vector<Number>& choices = choices_[element.tensor];
  std::uint64_t hash = seed_ + (element.tensor << 40U) + static_cast<std::uint64_t>(element.position);
  for (int round = 0; round < 2; ++round) hash = (hash ^ hash >> 32U) * 0xd6e8feb86659fd93U;
  return choices.empty() ? 0 : choices[(hash >> 32U) * choices.size() >> 32U];
}

Number Point::contents(exec::Element element) const {
  const auto& [flags, signs] = hidden_[element.tensor];
  if (const Number flag = flags ? value({*flags, element.position}) : 0; flag != 0)
    return flagged_values(tensors_[element.tensor]).at(static_cast<std::size_t>(flag) - 1);
  const Number number = value(element);
  return number == 0 && signs && value({*signs, element.position}) == 1 ? -0.0L : number;
}

Point Point::with_other_zeros() const {
  Point other = *this;
  const auto turn = [&](std::size_t tensor, Number& value) {
    if (is_float(tensors_[tensor].type) && !hidden_[tensor].signs && value == 0) value = -value;
    if (std::ranges::any_of(hidden_, [&](const Hidden& each) { return each.signs == tensor; })) value = 1 - value;
  };
  for (std::size_t tensor = 0; tensor < choices_.size(); ++tensor) {
    for (Number& value : other.choices_[tensor]) turn(tensor, value);
  }
  for (auto& [element, value] : other.listed_) turn(element.first, value);
  return other;
}

bool Point::is_uniform() const {
  return std::ranges::all_of(choices_, [](const std::vector<Number>& choices) { return choices.size() <= 1; });
}

bool Point::set(exec::Element element, Number value) {
  const std::optional<Number> held = admitted(tensors_[element.tensor], value);
  if (held) listed_[{element.tensor, element.position}] = *held == 0 ? 0 : *held;
  return held.has_value();
}

Point Point::only_at(std::span<const exec::Element> elements) const {
  Point point = *this;
  point.listed_.clear();
  for (const auto [tensor, position] : elements) {
    for (const std::size_t each : {tensor, hidden_[tensor].signs.value_or(tensor)})
      point.listed_[{each, position}] = value({each, position});
  }
  for (std::vector<Number>& choices : point.choices_) choices.resize(std::min<std::size_t>(choices.size(), 1));
  return point;
}

Inputs Point::as_inputs() const {
  Inputs inputs;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    if (!choices_[i].empty()) inputs.tensors[tensors_[i].name].rest = choices_[i].front();
  }
  for (const auto& [element, value] : listed_)
    inputs.tensors[tensors_[element.first].name].elements[element.second] = value;
  return inputs;
}

}  // namespace kerneq::certify
