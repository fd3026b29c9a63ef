#include "check/parcel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <tuple>

#include "check/job.h"
#include "kerneq/error.h"
#include "kerneq/run.h"
#include "ptx/module.h"

namespace kerneq {
namespace parcel {
namespace {

template <class T>
concept Flat = std::is_trivially_copyable_v<T>;

// A structured binding names every member, so a struct that gains one stops compiling here.
#define KERNEQ_MEMBERS(Struct, ...)                       \
  template <class T>                                      \
  requires std::is_same_v<std::remove_const_t<T>, Struct> \
  auto members(T& whole) {                                \
    auto& [__VA_ARGS__] = whole;                          \
    return std::tie(__VA_ARGS__);                         \
  }
KERNEQ_MEMBERS(Location, file, line)
KERNEQ_MEMBERS(Tensor, name, type, shape, role, by_value, values, lower, upper, where, strides, minus_inf, offset, nan)
KERNEQ_MEMBERS(argument::Struct, fields)
KERNEQ_MEMBERS(Launch, source, kernel, arch, defines, flags, grid, block, shared, args, where, lines, function, externs,
               module, cluster, cooperative, programmatic, device)
KERNEQ_MEMBERS(ptx::Register, name, bits, slot)
KERNEQ_MEMBERS(ptx::Variable, name, space, bytes, alignment, type, is_array, is_extern, initial, pointers, symbol, rank,
               parts, offset_in_frame)
KERNEQ_MEMBERS(ptx::Operand, kind, negated, special, reg, variable, value, name, elements)
KERNEQ_MEMBERS(ptx::Instruction, opcode, modifiers, types, shape, spelling, guard, operands, location, is_dead,
               never_exits, is_harmless)
KERNEQ_MEMBERS(ptx::Function, symbol, is_entry, results, parameters, registers, code, required, most, cluster, needs,
               most_ctas)
KERNEQ_MEMBERS(ptx::ModuleVariable, variable, is_per_call)
KERNEQ_MEMBERS(ptx::SourceLine, location, is_library, caller)
/// One that is sent was made in memory, so it has no errors of syntax.
template <class T>
requires std::is_same_v<std::remove_const_t<T>, ptx::Module>
auto members(T& whole) {
  auto& [name, target, functions, function_named, variables, lines, first_error, skipped_entry] = whole;
  return std::tie(name, target, functions, function_named, variables, lines);
}
KERNEQ_MEMBERS(Spec, file, shape, tensors, reference, candidate)
KERNEQ_MEMBERS(Inputs::Values, rest, elements)
KERNEQ_MEMBERS(Inputs, rest, tensors)
KERNEQ_MEMBERS(MachineValues, reference, candidate)
KERNEQ_MEMBERS(Witness, tensor, index, reference, candidate, inputs, machine)
KERNEQ_MEMBERS(CellOrigin, expression, written_at)
KERNEQ_MEMBERS(DifferingCells, tensor, count, total, pattern, picture)
KERNEQ_MEMBERS(Suspect, where, launch, kernel, operation)
KERNEQ_MEMBERS(Access, action, thread, cta, kernel, where, called_from)
KERNEQ_MEMBERS(Inequivalent, witness, reference, candidate, difference, cells, count_is_exact, blame)
KERNEQ_MEMBERS(Unstable, kind, witness, message, where)
KERNEQ_MEMBERS(Unsafe, kind, program, message, memory, accesses, inputs, within_warp, replay)
KERNEQ_MEMBERS(Unknown, reason)
KERNEQ_MEMBERS(Stats, backend, cells, classes, ctas, ctas_run, instructions, run, multiplications, peak, seconds)
KERNEQ_MEMBERS(Sizes, blocks, vectors, tiles, limits, guards)
KERNEQ_MEMBERS(Report, verdict, assumptions, warnings, stats, steps, sizes)
KERNEQ_MEMBERS(Contribution, where, share)
KERNEQ_MEMBERS(ErrorBound, absolute, relative, found, lines, reason)
KERNEQ_MEMBERS(OutputBounds, tensor, reference, candidate, tolerance)
KERNEQ_MEMBERS(Hazard, kind, program, where, message, inputs)
KERNEQ_MEMBERS(Bounds, outcome, reason, excess, outputs, hazards, check)
KERNEQ_MEMBERS(Options, backend, threads, timeout, max_memory, max_steps, strict, seed, cache, converged, where_defined,
               reals_only, explain, blame, survey, templates, classes, loops, tapes, simd, eager, on_progress, cancel)
KERNEQ_MEMBERS(RunReport, spec, report)
KERNEQ_MEMBERS(Job, spec, bound, options, seconds_used)
#undef KERNEQ_MEMBERS

template <class T, template <class...> class Family>
constexpr bool kIsA = false;
template <template <class...> class Family, class... Parameters>
constexpr bool kIsA<Family<Parameters...>, Family> = true;

/// Means nothing in another process, and arrives empty.
template <class T>
constexpr bool kIsLocal = std::is_pointer_v<T> || kIsA<T, std::function>;

/// What several pointers share is packed once, where it first comes. They hold its number, and a null pointer 0.
struct Packing {
  std::string bytes;
  std::map<const void*, std::size_t> shared{{nullptr, 0}};
};
struct Unpacking {
  std::string_view rest;
  std::vector<std::shared_ptr<const void>> shared{nullptr};
};

template <class T>
void put(Packing& to, const T& value) {
  if constexpr (kIsLocal<T>) {
    return;
  } else if constexpr (kIsA<T, std::pair>) {
    put(to, value.first);
    put(to, value.second);
  } else if constexpr (Flat<T>) {
    to.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    put(to, value.native());
  } else if constexpr (kIsA<T, std::optional>) {
    put(to, value.has_value());
    if (value) put(to, *value);
  } else if constexpr (kIsA<T, std::shared_ptr>) {
    const auto [known, is_new] = to.shared.try_emplace(value.get(), to.shared.size());
    put(to, known->second);
    if (is_new) put(to, *value);
  } else if constexpr (kIsA<T, std::variant>) {
    put(to, value.index());
    std::visit([&](const auto& held) { put(to, held); }, value);
  } else if constexpr (std::ranges::range<T>) {
    put(to, value.size());
    for (const auto& element : value) put(to, element);
  } else {
    std::apply([&](const auto&... member) { (put(to, member), ...); }, members(value));
  }
}

/// An upgrade under a running interpreter pairs its module with another build's program.
std::string stamp() { return fmt::format("kerneq {} {} {}", KERNEQ_VERSION, sizeof(Job), sizeof(Bounds)); }

void require_fit(bool fits) {
  if (!fits) throw InputError({}, "this data is of another build of kerneq; if you have just upgraded, restart");
}

template <class T>
T take(Unpacking& from);

template <class Variant, std::size_t kIndex = 0>
Variant take_alternative(Unpacking& from, std::size_t index) {
  if constexpr (kIndex + 1 < std::variant_size_v<Variant>) {
    if (index != kIndex) return take_alternative<Variant, kIndex + 1>(from, index);
  }
  require_fit(index == kIndex);
  return take<std::variant_alternative_t<kIndex, Variant>>(from);
}

template <class T>
T take(Unpacking& from) {
  if constexpr (kIsLocal<T>) {
    return nullptr;
  } else if constexpr (kIsA<T, std::pair>) {
    return T{take<std::remove_const_t<typename T::first_type>>(from), take<typename T::second_type>(from)};
  } else if constexpr (Flat<T>) {
    std::array<char, sizeof(T)> own{};
    require_fit(from.rest.size() >= own.size());
    from.rest = from.rest.substr(from.rest.copy(own.data(), own.size()));
    return std::bit_cast<T>(own);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return take<std::string>(from);
  } else if constexpr (kIsA<T, std::optional>) {
    return take<bool>(from) ? T(take<typename T::value_type>(from)) : std::nullopt;
  } else if constexpr (kIsA<T, std::shared_ptr>) {
    using Held = std::remove_const_t<typename T::element_type>;
    const auto number = take<std::size_t>(from);
    require_fit(number <= from.shared.size());
    if (number == from.shared.size()) from.shared.push_back(std::make_shared<Held>(take<Held>(from)));
    return std::static_pointer_cast<const Held>(from.shared[number]);
  } else if constexpr (kIsA<T, std::variant>) {
    return take_alternative<T>(from, take<std::size_t>(from));
  } else if constexpr (std::ranges::range<T>) {
    T range;
    for (auto left = take<std::size_t>(from); left > 0; --left)
      range.insert(range.end(), take<typename T::value_type>(from));
    return range;
  } else {
    T whole;
    std::apply([&]<class... Member>(Member&... member) { ((member = take<Member>(from)), ...); }, members(whole));
    return whole;
  }
}

}  // namespace
}  // namespace parcel

template <class Data>
std::string pack(const Data& data) {
  parcel::Packing to{parcel::stamp()};
  parcel::put(to, data);
  return std::move(to.bytes);
}

template <class Data>
Data unpack(std::string_view bytes) {
  parcel::require_fit(bytes.starts_with(parcel::stamp()));
  parcel::Unpacking from{bytes.substr(parcel::stamp().size())};
  Data data = parcel::take<Data>(from);
  parcel::require_fit(from.rest.empty());
  return data;
}

template std::string pack(const Job&);
template std::string pack(const Spec&);
template std::string pack(const Report&);
template std::string pack(const Bounds&);
template std::string pack(const RunReport&);
template RunReport unpack(std::string_view);
template Job unpack(std::string_view);
template Spec unpack(std::string_view);
template Report unpack(std::string_view);
template Bounds unpack(std::string_view);

}  // namespace kerneq
