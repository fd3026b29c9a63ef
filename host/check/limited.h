// Runs each entry point of the library apart from its caller, so that its limits hold in every stage.
#pragma once

#include "base/apart.h"
#include "kerneq/bound.h"

namespace kerneq {

/// `work` gives its result packed. A limit or a crash gives `unknown`.
[[nodiscard]] Report check_apart(const Work& work, const Options& options, const Start& how = {});
[[nodiscard]] Bounds bound_apart(const Work& work, const Options& options, const Start& how = {});

/// As `load_spec`, but throws `Undecided` at a limit.
[[nodiscard]] Spec load_spec_apart(const std::filesystem::path& file, const Shape& overrides, const Options& options);

/// Whether CUDA's driver is in this process. Nothing of it is called, so this is safe in any fork.
[[nodiscard]] bool has_loaded_cuda();
/// Whether this process has started CUDA's driver, which a fork of it then cannot use.
[[nodiscard]] bool has_started_cuda();

}  // namespace kerneq
