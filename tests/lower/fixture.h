// A folder with a source and a cache, and control of the environment.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/files.h"
#include "lower/lower.h"
#include "lower/process.h"

namespace kerneq::lower {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name), before_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }

 private:
  const char* name_;
  std::string before_;
};

class Lower : public testing::Test {
 protected:
  Lower() {
    launch.source = path("my kernels/k.cu");
    options.cache = path("cache");
  }

  [[nodiscard]] fs::path path(const std::string& name) const { return folder.path() / name; }

  void write(const std::string& name, const std::string& text) const {
    create_directories(path(name).parent_path());
    std::ofstream(path(name)) << text;
  }

  [[nodiscard]] Variable use_as_nvcc(const std::string& script) const {
    write("bin/nvcc", "#!/bin/sh\n" + script);
    permissions(path("bin/nvcc"), fs::perms::owner_all);
    return {"KERNEQ_NVCC", path("bin/nvcc")};
  }

  /// Runs the real nvcc, and adds a byte to the file "runs" each time.
  [[nodiscard]] Variable count_runs() const {
    return use_as_nvcc("printf x >> '" + path("runs").string() + "'; exec '" + find_nvcc()->string() + "' \"$@\"");
  }

  Ptx lower() { return to_ptx(launch, options, Budget(options)); }

  ScratchFolder folder;
  Launch launch;
  Options options;
};

class LowerWithNvcc : public Lower {
 protected:
  void SetUp() override {
    if (!find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }
};

}  // namespace kerneq::lower
