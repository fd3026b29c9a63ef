// Short ways for a test to link PTX, to read the result, and to run integer code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ptx/module.h"

namespace kerneq::ptx {

inline const std::string header = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// An entry `k`, with registers of each width declared. Its body starts on line 5 unless `before` has line breaks.
std::string entry(const std::string& body, const std::string& before = "");

Module parse_text(const std::string& text);
/// Also checks the kernel's promises.
Kernel link_text(const std::string& text, const std::string& name = "k");
/// The message of the `InputError` that linking ends in, or "".
std::string error_of(const std::string& text, const std::string& name = "k");
std::string read_file(const std::string& path);

/// Such as "add.u32 %r1, %r2, 4".
std::vector<std::string> listing(const Kernel& kernel);
/// How many lines of the listing hold `text`.
int count(const Kernel& kernel, const std::string& text);

/// Runs one thread for which `ld.global` gives `input`, and returns the first `most` values of its `st.global`s.
/// A function as parsed keeps each register apart; a kernel uses its slots.
std::vector<std::uint64_t> run(const Function& function, std::uint64_t input, std::size_t most = 100);
std::vector<std::uint64_t> run(const Kernel& kernel, std::uint64_t input, std::size_t most = 100);

}  // namespace kerneq::ptx
