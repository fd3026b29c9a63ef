// A value for each term of a store, for passes that visit millions of them.
//
// A pass meets terms whose ids are close together, so the table is made of pages, and a look-up seldom leaves the
// cache. A page is made when it is first written, so a small pass over a large store stays cheap.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "term/term.h"

namespace kerneq::term {

template <class Value>
class Table {
 public:
  /// `absent` is the value of every term that has been given none.
  explicit Table(Value absent = {}) : absent_(absent) {}

  [[nodiscard]] Value operator[](TermId term) const {
    std::uint32_t page = kNoPage;
    if (term.is_variable()) {
      if (const auto found = variable_pages_.find(term.bits() / kPage); found != variable_pages_.end())
        page = found->second;
    } else if (term.index() / kPage < node_pages_.size()) {
      page = node_pages_[term.index() / kPage];
    }
    return page == kNoPage ? absent_ : values_[place(page, term)];
  }
  [[nodiscard]] bool contains(TermId term) const { return (*this)[term] != absent_; }

  /// The reference lasts until the next call.
  Value& entry(TermId term) {
    if (!term.is_variable() && term.index() / kPage >= node_pages_.size()) node_pages_.resize(term.index() / kPage + 1);
    std::uint32_t& page = term.is_variable() ? variable_pages_[term.bits() / kPage] : node_pages_[term.index() / kPage];
    if (page == kNoPage) {
      values_.resize(values_.size() + kPage, absent_);
      page = static_cast<std::uint32_t>(values_.size() / kPage);
    }
    return values_[place(page, term)];
  }

 private:
  static constexpr std::size_t kPage = 32;
  static constexpr std::uint32_t kNoPage = 0;

  static std::size_t place(std::uint32_t page, TermId term) { return (page - 1) * kPage + term.bits() % kPage; }

  Value absent_;
  std::vector<Value> values_;
  std::vector<std::uint32_t> node_pages_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> variable_pages_;
};

}  // namespace kerneq::term
