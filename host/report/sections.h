// The parts that reports of every kind are made of.
#pragma once

#include "kerneq/report.h"
#include "report/page.h"

namespace kerneq::report {

/// "1,024"
[[nodiscard]] std::string grouped(std::uint64_t number);
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);
[[nodiscard]] std::string readable(Number value);
[[nodiscard]] std::string coordinates(const Dim3& point, std::uint32_t usual);

void show_inputs(Page& page, const Spec& spec, const Inputs& inputs);
void show_scope(Page& page, const Spec& spec, const Report& report);
void show_assumptions(Page& page, const Report& report);
void show_warnings(Page& page, const Report& report);

}  // namespace kerneq::report
