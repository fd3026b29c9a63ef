#include "lower/slice.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <utility>

namespace kerneq::lower {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_in_word(char c) {
  return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '.';
}

/// Removes the next word, string, comment or other character from `text`.
std::string_view take_token(std::string_view& text) {
  std::size_t end = 1;
  if (text.starts_with("//")) {
    end = text.find('\n');
  } else if (text.starts_with("/*")) {
    end = std::min(text.find("*/", 2), text.size()) + 2;
  } else if (text.front() == '"') {
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (is_in_word(text.front())) {
    while (end < text.size() && is_in_word(text[end])) ++end;
  }
  const std::string_view token = text.substr(0, end);
  text.remove_prefix(token.size());
  return token;
}

/// A function, or what lies between two.
struct Part {
  std::string text;
  std::string_view function;
  bool is_entry = false;
  bool has_body = false;
  std::vector<std::string_view> names;  ///< that it mentions, and that could be functions
};

bool is_linkage(std::string_view token) { return token == ".visible" || token == ".weak" || token == ".extern"; }

class Splitter {
 public:
  explicit Splitter(std::string_view ptx) : rest_(ptx) {
    while (!rest_.empty()) take(take_token(rest_));
  }

  std::vector<Part> parts{1};

 private:
  void take(std::string_view token) {
    if (token.starts_with("//") || token.starts_with("/*")) return void(parts.back().text += ' ');
    if (token == ".loc" || token == ".file") return skip_location();
    if (token == ".section") return skip_section();
    if (token == ".target") return take_target();
    if (depth_ == 0 && is_linkage(token)) return void(linkage_ = std::string(token) + ' ');
    if (depth_ == 0 && (token == ".entry" || token == ".func")) {
      parts.push_back({.is_entry = token == ".entry"});
      in_function_ = true;
    }
    Part& part = parts.back();
    if (token.starts_with('.')) part.text += std::exchange(linkage_, {});
    part.text += token;
    if (is_in_word(token.front()) && token.find('.') == kNowhere) {
      const bool is_own = in_function_ && depth_ == 0 && part.function.empty();
      (is_own ? part.function : part.names.emplace_back()) = token;
    }
    depth_ += static_cast<int>(token == "{" || token == "(") - static_cast<int>(token == "}" || token == ")");
    if (token == ".pragma") in_pragma_ = true;
    const bool ends = token == "}" || (token == ";" && !std::exchange(in_pragma_, false));
    if (!in_function_ || depth_ != 0 || !ends) return;
    part.has_body = token == "}";
    parts.emplace_back();
    in_function_ = false;
  }

  /// Its operands are numbers, strings and a few keywords, and an instruction may follow on the same line.
  void skip_location() {
    for (bool takes_name = false; !rest_.empty();) {
      std::string_view after = rest_;
      const std::string_view token = take_token(after);
      const auto first = static_cast<unsigned char>(token.front());
      const bool is_filler = absl::ascii_isspace(first) || first == ',' || first == '+';
      if (!is_filler && !takes_name && !absl::ascii_isdigit(first) && first != '"' && token != "function_name" &&
          token != "inlined_at") {
        return;
      }
      if (!is_filler) takes_name = token == "function_name";
      rest_ = after;
    }
  }

  void skip_section() {
    while (!rest_.empty() && take_token(rest_) != "}") {
    }
  }

  /// `debug` would ask for the sections.
  void take_target() {
    parts.back().text += ".target";
    while (!rest_.empty() && (rest_.front() == ',' || absl::ascii_isspace(static_cast<unsigned char>(rest_.front())) ||
                              (is_in_word(rest_.front()) && rest_.front() != '.'))) {
      const std::string_view token = take_token(rest_);
      if (token.starts_with("sm_") || token.starts_with("compute_")) parts.back().text.append(" ").append(token);
    }
    parts.back().text += '\n';
  }

  std::string_view rest_;
  std::string linkage_;
  int depth_ = 0;
  bool in_function_ = false;
  bool in_pragma_ = false;
};

}  // namespace

std::vector<std::string> entries_in(std::string_view ptx) {
  std::vector<std::string> entries;
  for (const Splitter splitter(ptx); const Part& part : splitter.parts) {
    if (part.is_entry && part.has_body) entries.emplace_back(part.function);
  }
  return entries;
}

std::string slice(std::string_view ptx, std::string_view entry) {
  const std::vector<Part> parts = Splitter(ptx).parts;
  std::multimap<std::string_view, const Part*> unreached;
  for (const Part& part : parts) unreached.emplace(part.function, &part);
  for (std::vector<std::string_view> wanted{"", entry}; !wanted.empty();) {
    const auto [first, last] = unreached.equal_range(wanted.back());
    wanted.pop_back();
    for (auto each = first; each != last; ++each) std::ranges::copy(each->second->names, std::back_inserter(wanted));
    unreached.erase(first, last);
  }
  std::string text;
  for (const Part& part : parts) {
    if (!unreached.contains(part.function)) text += part.text;
  }
  return text;
}

}  // namespace kerneq::lower
