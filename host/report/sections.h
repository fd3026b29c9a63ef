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
/// "out[1, 0] is 2 in the reference and 3 in the candidate"
[[nodiscard]] std::string both_values(const Witness& witness);
/// "by thread 3 of CTA (0, 2), in softmax"
[[nodiscard]] std::string by_whom(const Access& access);

void show_inputs(Page& page, const Spec& spec, const Inputs& inputs);
void show_scope(Page& page, const Spec& spec, const Report& report);
void show_assumptions(Page& page, const Report& report);
void show_warnings(Page& page, const Report& report);

}  // namespace kerneq::report
