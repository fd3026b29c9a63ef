// The user's own code in a preprocessed source, as tokens. The headers of the system and the toolkit stay `#include`s.
//
// Each mark of punctuation but `::` is a token of its own, so `>>` closes two lists of template arguments.
#pragma once

#include <string_view>
#include <vector>

namespace kerneq::plain {

struct Token {
  std::string_view text;
  std::string_view file;  ///< as a string literal
  int line = 0;
  bool follows_space = false;

  [[nodiscard]] bool is_word() const;
};

/// It points into the text that it was read from.
struct UserCode {
  std::vector<Token> tokens;
  std::vector<std::string_view> includes;
  /// Whether C++'s <math.h> or <stdlib.h> was read, without which `::abs` takes an `int` and `::sqrt` a `double`.
  bool has_global_overloads = false;
};

/// `text` is from `lower::to_host_text`. `#pragma pack` is one token, and other pragmas, such as OpenMP's, are dropped.
[[nodiscard]] UserCode read_user_code(std::string_view text);

}  // namespace kerneq::plain
