// What one run of a program asked of the GPU: steps on *buffers*, which are its allocations, variables, uploads and
// downloads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/executable.h"

namespace kerneq::whole {

/// Steps that may run at the same time as each other, and as no others. Most phases have one.
struct Steps {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// A copy or a memset of the first bytes of its buffers, which is all that its phase does.
struct Move {
  std::size_t target = 0;
  std::optional<std::size_t> source;
  std::uint64_t bytes = 0;
  std::uint8_t byte = 0;  ///< with no source
};

class Recording {
 public:
  Recording(Executable& executable, const capture::Main& main);

  [[nodiscard]] const capture::Captured& captured() const { return captured_; }
  [[nodiscard]] const std::vector<capture::Step>& steps() const { return captured_.steps.front(); }
  [[nodiscard]] std::span<const capture::Step> steps(Steps phase) const {
    return std::span(steps()).subspan(phase.begin, phase.end - phase.begin);
  }
  [[nodiscard]] std::vector<Steps> phases() const;

  /// Its name is one that a check file could have.
  [[nodiscard]] const Tensor& buffer(std::size_t number) const { return tensors_[number]; }
  [[nodiscard]] std::uint64_t bytes(std::size_t number) const;
  /// The buffer that a word points into, or close to.
  [[nodiscard]] std::optional<std::size_t> buffer_at(std::uint64_t word) const;
  /// The same for each aligned word.
  [[nodiscard]] std::vector<std::size_t> pointees_in(std::string_view bytes) const;

  /// The bytes of each of a step's parameters.
  [[nodiscard]] std::vector<std::string> parameters(const capture::Step& step) const;
  /// The buffers of the variables that its kernel names, by their symbols.
  [[nodiscard]] const std::map<std::string, std::size_t>& variables(const capture::Step& step) const;
  [[nodiscard]] std::optional<Move> move_in(Steps phase) const;
  /// The buffer that a copy reads, or that it or a memset writes.
  [[nodiscard]] std::optional<std::size_t> source_of(const capture::Step& step) const;
  [[nodiscard]] std::optional<std::size_t> target_of(const capture::Step& step) const;

 private:
  void add_variables(Executable& executable);
  void name_buffers();

  std::vector<Tensor> tensors_;
  capture::Captured captured_;
  std::map<std::pair<std::size_t, std::string>, std::map<std::string, std::size_t>>
      variables_;  ///< by module and kernel
};

}  // namespace kerneq::whole
