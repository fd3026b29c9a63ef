#include "plain/tokens.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <string>

namespace kerneq::plain {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_of_word(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || !absl::ascii_isascii(c); }

/// nvcc finds the toolkit's headers as it does the user's, so the preprocessor does not mark them.
bool is_of_toolkit(const std::filesystem::path& header) {
  if (header.filename() == "cuda_fp8.h") return true;
  std::error_code ignored;
  for (auto folder = header.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (exists(folder / "crt/host_defines.h", ignored)) return true;
  }
  return false;
}

std::size_t end_of_quotation(std::string_view text, std::size_t open) {
  if (open > 0 && text[open - 1] == 'R' && text[open] == '"') {
    const std::string close = ")" + std::string(text.substr(open + 1, text.find('(', open) - open - 1)) + '"';
    return std::min(text.find(close, open), text.size()) + close.size();
  }
  std::size_t at = open + 1;
  while (at < text.size() && text[at] != text[open] && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

std::size_t length_of_token(std::string_view text) {
  const bool is_number = is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]));
  std::size_t end = 0;
  while (end < text.size() && (is_of_word(text[end]) || (is_number && (text[end] == '.' || text[end] == '\'')))) ++end;
  const bool is_quoted = end < text.size() && (text[end] == '"' || text[end] == '\'');
  if (is_quoted && (end == 0 || text[end - 1] == 'R')) return std::min(end_of_quotation(text, end), text.size());
  return end > 0 ? end : text.starts_with("::") ? 2 : 1;
}

class Reader {
 public:
  UserCode read(std::string_view text) {
    bool starts_line = true;
    for (bool follows_space = true; !text.empty();) {
      std::size_t length = 1;
      const bool is_space = absl::ascii_isspace(text[0]);
      if (text[0] == '\n') {
        ++line_;
      } else if ((starts_line && text[0] == '#') || is_in_library()) {
        length = std::min(text.find('\n'), text.size());
        if (text[0] == '#') take_directive(text.substr(0, length));
      } else if (!is_space) {
        length = length_of_token(text);
        code_.tokens.push_back({text.substr(0, length), file_, line_, follows_space});
      }
      starts_line = text[0] == '\n';
      follows_space = is_space;
      text.remove_prefix(length);
    }
    return std::move(code_);
  }

 private:
  [[nodiscard]] bool is_in_library() const { return depth_in_library_ > 0; }

  void take_directive(std::string_view directive) {
    if (directive.size() > 2 && is_digit(directive[2])) return take_marker(directive);
    if (is_in_library()) return;
    if (directive.starts_with("#include")) include_ = directive;
    if (directive.starts_with("#pragma pack")) code_.tokens.push_back({directive, file_, line_, true});
  }

  /// GCC's manual, "Preprocessor Output": in `# 12 "a.h" 1 3`, 1 enters a file, 2 returns to one, and 3 is the
  /// system's.
  void take_marker(std::string_view marker) {
    const std::size_t open = marker.find('"');
    const std::size_t close = marker.rfind('"');
    if (open == close) return;
    const std::string_view flags = marker.substr(close + 1);
    const std::string_view path = marker.substr(open + 1, close - open - 1);
    if (flags.starts_with(" 1")) {
      const bool wraps_c =
          path.find("/c++/") != std::string_view::npos || path.find("/libcxx/") != std::string_view::npos;
      code_.has_global_overloads |= wraps_c && (path.ends_with("/math.h") || path.ends_with("/stdlib.h"));
      // What the command line includes, it will include again.
      const bool is_implicit = file_.starts_with("\"<") || path.starts_with('<');
      if (is_in_library() || is_implicit) {
        ++depth_in_library_;
      } else if (flags.find('3') != std::string_view::npos || is_of_toolkit(path)) {
        ++depth_in_library_;
        code_.includes.push_back(include_);
      }
    } else if (flags.starts_with(" 2") && is_in_library()) {
      --depth_in_library_;
    }
    file_ = marker.substr(open, close + 1 - open);
    std::from_chars(&marker[2], &marker[open], line_);
    --line_;
  }

  UserCode code_;
  std::string_view file_;
  int line_ = 0;
  int depth_in_library_ = 0;
  std::string_view include_;  ///< the user's latest
};

}  // namespace

bool Token::is_word() const { return !text.empty() && is_of_word(text[0]) && !is_digit(text[0]); }

UserCode read_user_code(std::string_view text) { return Reader().read(text); }

}  // namespace kerneq::plain
