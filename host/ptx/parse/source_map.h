// From `.loc` and `.file` directives to the line that the user would look at, and the calls that lead to it.
//
// A line in a header of the toolkit or the system gives way to the line that calls it.
//
// Compilers write `.file` last, so lines are numbered as they are met and are named only at the end.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ptx/module.h"
#include "ptx/parse/lexer.h"

namespace kerneq::ptx {

class SourceMap {
 public:
  /// Each reads what follows its directive.
  void parse_file(Lexer& lexer);
  void parse_loc(Lexer& lexer);

  void start_function() { current_.reset(); }
  /// The position in `lines()` for an instruction on this line of PTX.
  [[nodiscard]] std::uint32_t locate(int ptx_line);

  [[nodiscard]] std::vector<SourceLine> lines(const std::string& ptx_name) const;

 private:
  using Place = std::array<std::uint32_t, 3>;  ///< file, line, column
  struct Entry {
    std::optional<Place> place;
    std::optional<std::uint32_t> inlined_at;  ///< an earlier entry
    int ptx_line = 0;
  };

  std::uint32_t add(const Entry& entry);

  std::map<std::uint32_t, SourceLine> files_;
  std::map<Place, std::uint32_t> latest_;
  std::vector<Entry> entries_;
  std::optional<std::uint32_t> current_;
};

}  // namespace kerneq::ptx
