#include "decide/literals/literal.h"

#include <algorithm>

#include "base/types.h"

namespace kerneq::literals {

Number nearest_short(Type format, Number value) {
  if (value == 0) return 0;
  const int shift = precision(format) / 2 - 1 - std::ilogb(value);
  return std::ldexp(std::rint(std::ldexp(value, shift)), -shift);
}

double Literal::ulp() const { return std::ldexp(1.0, std::ilogb(magnitude) + 1 - precision(format)); }

bool Literal::is_narrow() const { return bit_size(format) <= 16; }

bool Literal::is_exact() const {
  return nearest_short(format, magnitude) == magnitude ||
         (!is_narrow() && magnitude == std::floor(magnitude) && ulp() < 1);
}

double Literal::radius() const {
  const auto to_exact = static_cast<double>(std::fabs(magnitude - nearest_short(format, magnitude)));
  return std::min(is_narrow() ? ulp() / 2 : 2 * ulp(), to_exact / 2);
}

double reach_of_readings(const term::Store& store, term::TermId literal) {
  const Literal own = Literal::of(store, literal);
  return own.is_exact() ? 0 : own.is_narrow() ? own.ulp() / 2 : 2 * own.ulp();
}

}  // namespace kerneq::literals
