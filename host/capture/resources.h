// What the stand-in must know of a module's kernels: their parameters, memory, threads and registers.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lower/ptxas.h"
#include "ptx/module.h"

namespace kerneq::capture {

/// What ptxas made of the kernels that the host code has asked about.
using Assemblies = std::map<const ptx::Function*, lower::Assembly>;

/// A part of a job: a `Verb::kernel` for each entry.
[[nodiscard]] std::string describe_kernels(const ptx::Module& module, const Assemblies& assemblies);

/// Throws `InputError` if ptxas refuses the kernel, and `Undecided` if there is no ptxas to ask.
[[nodiscard]] lower::Assembly assemble(const lower::Ptx& ptx, const ptx::Function& entry, std::string_view arch,
                                       const Location& where, const Options& options, const Budget& budget);

}  // namespace kerneq::capture
