#include "ptx/parse/source_map.h"

#include <algorithm>
#include <limits>

#include "ptx/parse/constant.h"

namespace kerneq::ptx {
namespace {

/// Of inlined calls. A longer chain loses its innermost calls.
constexpr unsigned kLongestChain = 64;

bool is_library(std::string_view path) {
  static constexpr std::string_view marks[] = {"/usr/include/",      "/usr/lib/gcc/",
                                               "/usr/local/cuda",    "-linux/include/",
                                               "/bin/../include/",   "/cuda/include/",
                                               "/include/c++/",      "/include/cccl/",
                                               "/include/crt/",      "-packages/nvidia/",
                                               "-packages/ziglang/", "/triton/language/",
                                               "-packages/triton/",  "/torch/_inductor/runtime/"};
  return std::ranges::any_of(marks, [&](std::string_view mark) { return path.find(mark) != std::string_view::npos; });
}

std::string parse_string(Lexer& lexer) {
  const std::string_view text = lexer.expect(Token::Kind::string, "a file name in quotes").text;
  const auto is_octal = [&](std::size_t at) { return text[at] >= '0' && text[at] <= '7'; };
  constexpr std::string_view kLetters = "bfnrt";
  std::string result;
  for (std::size_t at = 1; at + 1 < text.size();) {
    const bool is_escape = text[at] == '\\';
    if (is_escape && is_octal(++at)) {
      unsigned byte = 0;
      for (const std::size_t end = at + 3; at < end && is_octal(at); ++at) byte = 8 * byte + (text[at] - '0');
      result += static_cast<char>(byte);
    } else if (const std::size_t letter = kLetters.find(text[at]); is_escape && letter != std::string_view::npos) {
      result += "\b\f\n\r\t"[letter];
      ++at;
    } else {
      result += text[at++];
    }
  }
  return result;
}

std::uint32_t parse_number(Lexer& lexer, std::string_view what) {
  return static_cast<std::uint32_t>(parse_count(lexer, what, std::numeric_limits<int>::max()));
}

std::array<std::uint32_t, 3> parse_place(Lexer& lexer) {
  return {parse_number(lexer, "a file number"), parse_number(lexer, "a line number"), parse_number(lexer, "a column")};
}

}  // namespace

void SourceMap::parse_file(Lexer& lexer) {
  const std::uint32_t number = parse_number(lexer, "a file number");
  std::string path = parse_string(lexer);
  if (lexer.at(Token::Kind::string)) {
    const std::string name = parse_string(lexer);
    path = name.starts_with('/') ? name : path + "/" + name;
  }
  while (lexer.accept(",")) lexer.expect(Token::Kind::number, "the file's time or size");
  files_[number] = {{path}, is_library(path)};
}

void SourceMap::parse_loc(Lexer& lexer) {
  Entry entry{.ptx_line = lexer.peek().line};
  const Place place = parse_place(lexer);
  entry.place = place;
  while (lexer.accept(",")) {
    if (lexer.accept("inlined_at")) {
      const Place caller = parse_place(lexer);
      const auto known = latest_.find(caller);
      entry.inlined_at = known != latest_.end() ? known->second : add({caller, std::nullopt, entry.ptx_line});
    } else {
      lexer.expect("function_name");
      if (!lexer.accept(".debug_str")) lexer.expect(Token::Kind::name, "a label");
      static_cast<void>(parse_offset(lexer));
    }
  }
  // Line 0 marks code that belongs to no one line. The line before is then the best guess.
  if (place[1] == 0 && !entry.inlined_at) entry.inlined_at = current_;
  current_ = latest_[place] = add(entry);
}

std::uint32_t SourceMap::add(const Entry& entry) {
  entries_.push_back(entry);
  return static_cast<std::uint32_t>(entries_.size() - 1);
}

std::uint32_t SourceMap::locate(int ptx_line) { return current_ ? *current_ : add({.ptx_line = ptx_line}); }

std::vector<SourceLine> SourceMap::lines(const std::string& ptx_name) const {
  std::vector<SourceLine> lines;
  std::vector<unsigned> depths;
  lines.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const auto file = entry.place && (*entry.place)[1] != 0 ? files_.find((*entry.place)[0]) : files_.end();
    const bool is_known = file != files_.end();
    SourceLine line = is_known ? file->second : SourceLine{{ptx_name}};
    line.location.line = is_known ? static_cast<int>((*entry.place)[1]) : entry.ptx_line;
    line.caller = entry.inlined_at;
    if (line.caller && (!is_known || line.is_library)) line = lines[*line.caller];
    if (line.caller && depths[*line.caller] == kLongestChain) line.caller = lines[*line.caller].caller;
    depths.push_back(line.caller ? depths[*line.caller] + 1 : 0);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace kerneq::ptx
