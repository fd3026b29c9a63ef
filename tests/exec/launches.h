// Checks kernels from one-line descriptions.
#pragma once

#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kerneq/check.h"
#include "lower/nvcc.h"

namespace kerneq::testing {

class Launches : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!lower::find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }

  /// `more` is further TOML keys.
  void tensor(std::string_view name, std::string_view role, std::int64_t elements, std::string_view type = "f32",
              std::string_view more = "") {
    tensors_ += fmt::format("{} = {{ type = '{}', shape = [{}], role = '{}'{}{} }}\n", name, type, elements, role,
                            more.empty() ? "" : ", ", more);
  }

  /// A program is launches such as "kernel grid block argument...", with ";" between them.
  [[nodiscard]] Spec spec_of(std::string_view reference, std::string_view candidate) const {
    const std::string text = "[tensors]\n" + tensors_ + tables("reference", reference) + tables("candidate", candidate);
    return parse_spec(text, KERNEQ_SOURCE_DIR "/tests/exec/check.toml");
  }
  const Report& run(std::string_view reference, std::string_view candidate) {
    return report = check(spec_of(reference, candidate), options);
  }
  /// The verdict, with the kind of fault or the reason.
  std::string verdict(std::string_view reference, std::string_view candidate) {
    constexpr std::array kKinds{"race", "out-of-bounds", "misaligned", "uninitialized", "deadlock"};
    const Verdict& found = run(reference, candidate).verdict;
    if (const auto* unsafe = std::get_if<Unsafe>(&found)) return kKinds.at(static_cast<std::size_t>(unsafe->kind));
    if (const auto* unknown = std::get_if<Unknown>(&found)) return "unknown: " + unknown->reason;
    return std::string(verdict_name(found));
  }
  std::string verdict(std::string_view candidate) { return verdict("", candidate); }
  [[nodiscard]] const std::string& fault_message() const { return std::get<Unsafe>(report.verdict).message; }

  Options options{.timeout = 120, .cache = KERNEQ_TEST_CACHE};
  Report report;
  std::string source = "kernels.cu";  ///< beside this file
  std::string keys;                   ///< further lines of TOML for every launch

 private:
  [[nodiscard]] std::string tables(std::string_view side, std::string_view program) const {
    std::string text;
    const std::vector<std::string> launches = absl::StrSplit(std::string(program), ';', absl::SkipWhitespace());
    for (const std::string& launch : launches) {
      const std::vector<std::string> words = absl::StrSplit(launch, ' ', absl::SkipEmpty());
      text += fmt::format("[[{}]]\nsource = '{}'\nkernel = '{}'\ngrid = [{}]\nblock = [{}]\nargs = [", side, source,
                          words[0], words[1], words[2]);
      for (std::size_t i = 3; i < words.size(); ++i)
        text += fmt::format(std::isalpha(words[i][0]) != 0 ? fmt::runtime("'{}', ") : fmt::runtime("{}, "), words[i]);
      text += "]\n" + keys + "\n";
    }
    return text;
  }

  std::string tensors_;
};

}  // namespace kerneq::testing
