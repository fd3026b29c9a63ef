// Compiles the models of the maths library when a kernel first needs them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kerneq/check.h"
#include "ptx/module.h"

namespace kerneq {

class MathsModels {
 public:
  MathsModels(const Options& options, const Budget& budget, std::vector<std::string>& warnings)
      : options_(options), budget_(budget), warnings_(warnings) {}

  /// Null, with a warning, if they cannot be compiled.
  [[nodiscard]] const ptx::Module* load(bool flushes_to_zero);

 private:
  const Options& options_;
  const Budget& budget_;
  std::vector<std::string>& warnings_;
  std::map<bool, ptx::Module> modules_;
  bool has_failed_ = false;
};

}  // namespace kerneq
