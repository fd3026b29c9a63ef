#include "run/uploads.h"

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "capture/transfers.h"

namespace kerneq::whole {
namespace {

using Kind = Content::Kind;

constexpr std::string_view kAny = "any ";
constexpr std::string_view kZeros = "filled 0";

bool has_minus_inf(std::string_view bytes, Type type) {
  if (!has_infinity(type)) return false;
  const std::uint64_t wanted = encode(type, -std::numeric_limits<Number>::infinity());
  const std::string_view pattern(reinterpret_cast<const char*>(&wanted), byte_size(type));
  std::size_t at = bytes.find(pattern);
  while (at != std::string_view::npos && at % pattern.size() != 0) at = bytes.find(pattern, at + 1);
  return at != std::string_view::npos;
}

bool is_all_extreme(std::string_view bytes, Type type) {
  const unsigned size = byte_size(type);
  if (!has_infinity(type) || bytes.substr(size) != bytes.substr(0, bytes.size() - size)) return false;
  const std::uint64_t bits = capture::word_in(bytes, 0, size);
  return std::isinf(decode(type, bits)) || std::isinf(decode(type, bits + 1));
}

void retype(Tensor& tensor, Type type) {
  tensor.shape = {tensor.elements() * byte_size(tensor.type) / byte_size(type)};
  tensor.type = type;
}

void fill(Tensor& tensor, std::size_t byte) {
  const std::uint64_t bits = byte * 0x0101010101010101U;
  // A number would lose the payload of a NaN.
  if (std::isnan(decode(tensor.type, bits)) || tensor.type == Type::boolean)
    retype(tensor, capture::unsigned_type(byte_size(tensor.type)));
  tensor.values = {decode(tensor.type, bits)};
}

}  // namespace

Uploads::Uploads(const Recording& recording) : recording_(recording) {
  std::map<std::pair<const std::string*, Type>, Facts> by_data;
  std::map<std::string, std::vector<std::uint64_t>> targets;
  for (const capture::Step& step : recording.steps()) {
    const auto source = recording.source_of(step);
    if (!source || !recording.captured().uploads.contains(*source) || facts_.contains(*source)) continue;
    const std::string& bytes = *upload(*source).bytes;
    const Type type = recording.buffer(*source).type;
    const auto [known, is_new] = by_data.try_emplace({&bytes, type});
    if (is_new)
      known->second = {
          recording.pointees_in(bytes), fmt::format("{:x} {}", upload(*source).digest, recording.bytes(*source)),
          has_minus_inf(bytes, type), upload(*source).is_zero || (is_known(*source) && is_all_extreme(bytes, type))};
    // Two buffers that get the same data are still two inputs.
    Facts& facts = facts_[*source] = known->second;
    std::vector<std::uint64_t>& seen = targets[facts.identity];
    const auto place = std::ranges::find(seen, step.request->numbers[3]) - seen.begin();
    if (place == std::ssize(seen)) seen.push_back(step.request->numbers[3]);
    facts.identity += fmt::format(" {}", place);
  }
}

Content Uploads::content_of(std::size_t number) const {
  return {Kind::uploaded, number,
          is_known(number) || upload(number).is_zero || is_float(recording_.buffer(number).type)};
}

bool Uploads::is_symbolic(std::size_t number) const {
  if (facts_.at(number).is_neutral) return neutral_inputs_.contains(identity(number));
  return !is_known(number) || (is_float(recording_.buffer(number).type) && pointees(number).empty());
}

bool Uploads::can_be_loosened(const Content& content) const {
  return content.kind == Kind::uploaded && !is_symbolic(content.which) && !facts_.at(content.which).is_neutral &&
         pointees(content.which).empty();
}

bool Uploads::has(const std::string& identity) const {
  return std::ranges::any_of(facts_, [&](const auto& each) { return each.second.identity == identity; });
}

bool Uploads::take_as_input(const Content& content) {
  return content.kind == Kind::uploaded && facts_.at(content.which).is_neutral &&
         is_float(recording_.buffer(content.which).type) && neutral_inputs_.insert(identity(content.which)).second;
}

std::string Uploads::form(std::size_t buffer, const Content& content) const {
  const auto any = [&](std::size_t number) {
    return fmt::format("{}{}", kAny, type_name(recording_.buffer(number).type));
  };
  switch (content.kind) {
    case Kind::unset: return "";
    case Kind::initial: return fmt::format("initial {:x}", absl::HashOf(recording_.buffer(buffer).values));
    case Kind::filled: return fmt::format("filled {}", content.which);
    case Kind::anything: return any(buffer);
    case Kind::uploaded: break;
  }
  if (is_symbolic(content.which))
    return any(content.which) + (facts_.at(content.which).has_minus_inf ? " or -inf" : "");
  return upload(content.which).is_zero ? std::string(kZeros) : fmt::format("data {:x}", upload(content.which).digest);
}

std::vector<std::string> Uploads::forms(const Slice& slice) const {
  std::vector<std::string> all;
  for (const auto& [buffer, start] : slice.starts) {
    all.push_back(form(buffer, start));
    if (start.kind != Kind::uploaded) continue;
    for (const std::size_t pointee : pointees(start.which)) {
      const auto place = std::ranges::find(slice.starts, pointee, &std::pair<std::size_t, Content>::first);
      all.back() += fmt::format(" {}", place - slice.starts.begin());
    }
  }
  return all;
}

bool Uploads::covers(std::string_view wide, std::string_view narrow) {
  return wide.empty() || wide == narrow || (wide.starts_with(kAny) && narrow == kZeros);
}

Tensor Uploads::declare(std::size_t buffer, const Content& content, bool loosely,
                        const std::function<std::string(std::string)>& move) const {
  Tensor tensor = recording_.buffer(buffer);
  if (content.prefix != 0) tensor.shape = {static_cast<std::int64_t>(content.prefix / byte_size(tensor.type))};
  if (content.rows > 1) {
    tensor.shape.insert(tensor.shape.begin(), static_cast<std::int64_t>(content.rows));
    tensor.strides = {static_cast<std::int64_t>(content.pitch / byte_size(tensor.type)), 1};
  }
  tensor.role = content.kind == Kind::unset ? Role::scratch : Role::consumed;
  if (content.kind != Kind::initial) tensor.values.clear();
  if (content.kind == Kind::filled) fill(tensor, content.which);
  if (content.kind != Kind::uploaded) return tensor;

  const std::size_t number = content.which;
  retype(tensor, recording_.buffer(number).type);
  if (is_symbolic(number)) {
    tensor.may_be_minus_inf = facts_.at(number).has_minus_inf;
    return tensor;
  }
  if (upload(number).is_zero) return fill(tensor, 0), tensor;
  const std::string bytes = move(*upload(number).bytes);
  if (!pointees(number).empty())
    retype(tensor, capture::unsigned_type(std::size_t{1} << std::countr_zero(bytes.size() | 8U)));
  const unsigned size = byte_size(tensor.type);
  for (std::size_t at = 0; at < bytes.size(); at += size)
    tensor.values.push_back(decode(tensor.type, capture::word_in(bytes, at, size)));
  if (const auto [least, most] = std::ranges::minmax(tensor.values); least == most) {
    tensor.values = {least};
  } else if (loosely && can_be_loosened(content)) {
    tensor.values.clear();
    tensor.lower = Bound{least};
    tensor.upper = Bound{most};
  }
  return tensor;
}

}  // namespace kerneq::whole
