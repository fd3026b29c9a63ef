// A slice of a recording as a check: its buffers become the check's tensors, and get other addresses with that.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/uploads.h"

namespace kerneq::whole {

/// The same for two slices that differ only in where their buffers lie, and in what they start with.
[[nodiscard]] std::string outline_of(const Recording& recording, const Slice& slice);

class Excerpt {
 public:
  /// Buffers that are given the same name, on either side, are one tensor.
  using Shared = std::map<std::size_t, std::string>;

  /// `loosely` is as for `Uploads::declare`.
  Excerpt(Executable& executable, bool loosely) : executable_(&executable), loosely_(loosely) {}

  /// Returns the tensor of each buffer. None is compared yet.
  std::map<std::size_t, std::size_t> add(Side side, const Recording& recording, const Uploads& uploads,
                                         const Slice& slice, const Shared& shared = {});
  /// Has the two sides compare a tensor, or has a side with no reference answer for what it leaves there.
  void compare(std::size_t tensor);

  [[nodiscard]] Report check(const Options& options) const;

  Spec spec;
  Prepared prepared;
  /// The PTX of the kernels that are ours.
  std::map<const ptx::Kernel*, std::shared_ptr<const std::string>> texts;

 private:
  Executable* executable_;
  bool loosely_;
  std::map<std::string, std::size_t> shared_;
};

}  // namespace kerneq::whole
