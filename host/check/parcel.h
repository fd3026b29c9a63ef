// Plain data as bytes, to carry it between a process and its child.
//
// The bytes are those of this very build, so they must never be stored. `unpack` throws `InputError` for others.
#pragma once

#include <string>
#include <string_view>

namespace kerneq {

/// For `Job`, `Spec`, `Report` and `Bounds`.
template <class Data>
[[nodiscard]] std::string pack(const Data& data);
template <class Data>
[[nodiscard]] Data unpack(std::string_view bytes);

}  // namespace kerneq
