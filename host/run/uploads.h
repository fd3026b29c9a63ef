// Declares what a buffer holds as a tensor of a check.
//
// Floats from the host are symbolic. Integers keep their values, since indices, lengths and flags seldom may be just
// anything. So do *neutral* floats that are not known to be an input: all zero, as a sum starts, or all at one end of
// their range, as a maximum does.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "run/history.h"

namespace kerneq::whole {

class Uploads {
 public:
  explicit Uploads(const Recording& recording);

  /// What an upload gives a buffer.
  [[nodiscard]] Content content_of(std::size_t number) const;
  [[nodiscard]] const std::vector<std::size_t>& pointees(std::size_t upload) const {
    return facts_.at(upload).pointees;
  }
  /// The same in any run that uploads the same data in the same way.
  [[nodiscard]] const std::string& identity(std::size_t upload) const { return facts_.at(upload).identity; }
  /// Whether it keeps values that could be left open, within their range. A pass then says more, and often comes
  /// sooner.
  [[nodiscard]] bool can_be_loosened(const Content& content) const;
  [[nodiscard]] bool is_symbolic(std::size_t number) const;
  [[nodiscard]] bool has(const std::string& identity) const;
  /// Makes neutral floats symbolic from now on. Returns false for any other content.
  bool take_as_input(const Content& content);
  void take_back(const Content& content) { neutral_inputs_.erase(identity(content.which)); }

  /// Equal for contents that `declare` declares alike.
  [[nodiscard]] std::string form(std::size_t buffer, const Content& content) const;
  /// Those of a slice's starts. A table's also tells which of them it points to.
  [[nodiscard]] std::vector<std::string> forms(const Slice& slice) const;
  /// Whether a pass with one form holds for the other.
  [[nodiscard]] static bool covers(std::string_view wide, std::string_view narrow);

  /// `move` gives the addresses among some bytes their places in the check.
  [[nodiscard]] Tensor declare(std::size_t buffer, const Content& content, bool loosely,
                               const std::function<std::string(std::string)>& move) const;

 private:
  struct Facts {
    std::vector<std::size_t> pointees;
    std::string identity;
    bool has_minus_inf = false;
    bool is_neutral = false;
  };

  [[nodiscard]] const capture::Upload& upload(std::size_t number) const {
    return recording_.captured().uploads.at(number);
  }
  [[nodiscard]] bool is_known(std::size_t number) const {
    return upload(number).bytes->size() == recording_.bytes(number);
  }

  const Recording& recording_;
  std::map<std::size_t, Facts> facts_;
  std::set<std::string> neutral_inputs_;  ///< by identity
};

}  // namespace kerneq::whole
