// Whether the device can launch a kernel, and how many of its CTAs it holds at once.
//
// What can be counted in the PTX is counted here, so that it is checked with no toolkit too. ptxas is asked the rest.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/devices.h"
#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq {

/// What one launch takes of its device.
class Resources {
 public:
  /// Throws `InputError` if that is more than the device has.
  Resources(const Launch& launch, const ptx::Kernel& kernel, const ptx::Module& module,
            std::shared_ptr<const lower::Ptx> ptx);

  /// Throws `InputError` if ptxas refuses the kernel or gives it too many registers for its block, or for a
  /// cooperative grid. Returns false if there is none to ask. Any thread may call this.
  [[nodiscard]] bool passes_ptxas(const Options& options, const Budget& budget) const;
  /// Launches that agree in this get the same answer from `passes_ptxas`.
  [[nodiscard]] auto question() const {
    return std::tuple(ptx_.get(), symbol_, threads_, shared_bytes_, cooperative_ctas_);
  }

  /// Null if the architecture has no profile.
  [[nodiscard]] const DeviceProfile* device() const { return device_; }
  /// How many CTAs the device holds, or at least `wanted` if it holds that many.
  [[nodiscard]] std::uint64_t resident_ctas(std::uint64_t wanted, const Options& options, const Budget& budget) const;
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void check_residency(const Options& options, const Budget& budget) const;
  void check_size(std::string_view what, std::uint64_t bytes, std::uint64_t limit) const;

  std::shared_ptr<const lower::Ptx> ptx_;
  std::string symbol_;
  std::string name_;
  std::string arch_;
  Location where_;
  int capability_ = 0;
  const DeviceProfile* device_ = nullptr;
  int threads_ = 0;
  int shared_bytes_ = 0;
  std::uint64_t cooperative_ctas_ = 0;  ///< that the device must hold at once
  bool must_assemble_ = false;
};

}  // namespace kerneq
