#include "reduce/names.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace kerneq::reduce {

Name Names::of(std::span<const std::int64_t> words) {
  // Long keys mostly differ in a few words, so naming their parts keeps the table small.
  constexpr std::size_t kPart = 64;
  if (words.size() <= kPart) return of(&Names::short_, words);
  std::vector<Name> parts;
  for (std::size_t at = 0; at < words.size(); at += kPart)
    parts.push_back(of(&Names::short_, words.subspan(at, std::min(kPart, words.size() - at))));
  return of(&Names::long_, parts);
}

Name Names::of(Table Names::*table, std::span<const std::int64_t> words) {
  return std::bit_cast<Name>(kept(table, {reinterpret_cast<const char*>(words.data()), words.size_bytes()}).data());
}

std::string_view Names::kept(Table Names::*table, std::string_view bytes) {
  const auto copy = [&]() -> std::string_view {
    if (shared_ != nullptr) {
      const std::scoped_lock lock(shared_->mutex_);
      return shared_->kept(table, bytes);
    }
    auto* place = static_cast<char*>(arena_.allocate(std::max<std::size_t>(bytes.size(), 1), alignof(std::int64_t)));
    std::ranges::copy(bytes, place);
    return {place, bytes.size()};
  };
  Table& known = this->*table;
  const auto found = known.find(bytes);
  return found != known.end() ? *found : *known.insert(copy()).first;
}

}  // namespace kerneq::reduce
