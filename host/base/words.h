// How values and names are spelt, in messages and in reports of every format.
#pragma once

#include <string>
#include <string_view>

#include "kerneq/bound.h"

namespace kerneq::words {

/// An integer or a fraction in lowest terms, with no rounding; or "-0", "inf", "-inf" or "nan".
[[nodiscard]] std::string exact(Number value);

[[nodiscard]] std::string_view name_of(Side side);
[[nodiscard]] std::string_view name_of(Evidence evidence);
[[nodiscard]] std::string_view name_of(FaultKind kind);
[[nodiscard]] std::string_view name_of(Unstable::Kind kind);
[[nodiscard]] std::string_view name_of(Bounds::Outcome outcome);
[[nodiscard]] std::string_view name_of(Hazard::Kind kind);

/// The value of the elements that `inputs` does not list.
[[nodiscard]] Number unlisted_value(const Inputs& inputs, const Tensor& tensor);

/// `text` with nothing that a terminal would obey: control characters but line breaks, and bad UTF-8, become "?".
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace kerneq::words
