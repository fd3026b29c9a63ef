// Every subcommand, and its options. An option that several subcommands have is declared once, for all of them.
#pragma once

#include "cli/arguments.h"
#include "cli/declarations.h"

namespace kerneq::cli {

/// Parsing then fills in `request`.
void add_subcommands(const Declarations& kerneq, Request& request);

}  // namespace kerneq::cli
