#include "capture/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "capture/product_kernel.h"
#include "exec/memory/layout.h"
#include "lower/ptxas.h"

namespace kerneq::capture {
namespace {

constexpr std::uint64_t kThreadsPerTransfer = 256;

// A thread moves one unit, and a row is at (ctaid.z, ctaid.y). For a memset, `source` is the value.
constexpr std::string_view kTransfer = R"(.version 8.0
.target sm_75
.address_size 64
.extern .func the_host_reads_what_the_device_has_changed();
.entry {name}(.param .u64 target, .param .u64 target_pitch, .param .u64 source, .param .u64 source_pitch) {{
  .reg .b32 %a, %b, %c;
  .reg .b64 %column, %row, %to, %from, %pitch;
  .reg .b{register_bits} %value, %expected;
  .reg .pred %p;
  mov.u32 %a, %ctaid.x;
  mov.u32 %b, %tid.x;
  cvt.u64.u32 %column, %b;
  mad.wide.u32 %column, %a, {threads}, %column;
  mov.u32 %a, %ctaid.z;
  mov.u32 %b, %ctaid.y;
  mad.lo.u32 %c, %a, {rows_per_layer}, %b;
  cvt.u64.u32 %row, %c;
  setp.ge.u64 %p, %column, {columns};
  @%p ret;
  setp.ge.u64 %p, %row, {rows};
  @%p ret;
  ld.param.u64 %to, [target];
  ld.param.u64 %pitch, [target_pitch];
  mad.lo.u64 %to, %row, %pitch, %to;
  mad.lo.u64 %to, %column, {bytes}, %to;
  ld.param.u64 %from, [source];
  ld.param.u64 %pitch, [source_pitch];
  mad.lo.u64 %from, %row, %pitch, %from;
  mad.lo.u64 %from, %column, {bytes}, %from;
  {body}
  ret;
}})";

std::string body_of(Verb verb, unsigned bits) {
  if (verb == Verb::set) return fmt::format("ld.param.b{0} %value, [source]; st.global.b{0} [%to], %value;", bits);
  if (verb == Verb::copy) return fmt::format("ld.global.b{0} %value, [%from]; st.global.b{0} [%to], %value;", bits);
  return fmt::format(
      "ld.global.u{0} %value, [%to]; ld.global.u{0} %expected, [%from]; setp.ne.b{1} %p, %value, %expected; "
      "@%p call the_host_reads_what_the_device_has_changed;",
      bits, std::max(bits, 16U));
}

argument::Field word_at(std::uint32_t offset, std::uint64_t word, std::span<const Tensor> tensors) {
  if (const auto position = tensor_at(word, tensors)) {
    const Tensor& tensor = tensors[*position];
    const std::uint64_t bytes = word - element_address(tensors, {*position});
    const auto element = static_cast<std::int64_t>(bytes / byte_size(tensor.type));
    if (!tensor.by_value && bytes % byte_size(tensor.type) == 0 && element >= 0 && element <= tensor.elements()) {
      return {offset, Type::u64, argument::Address{*position, element}};
    }
  }
  // An address outside its tensor still finds it, as the nearest.
  return {offset, Type::u64, argument::Integer{static_cast<std::int64_t>(word)}};
}

}  // namespace

std::optional<std::size_t> tensor_at(std::uint64_t address, std::span<const Tensor> tensors) {
  const std::uint64_t step = tensor_address(1) - tensor_address(0);
  const std::uint64_t position = (address - tensor_address(0) + step / 2) / step;
  return position < tensors.size() ? std::optional(position) : std::nullopt;
}

argument::Struct as_argument(std::string_view bytes, std::span<const Tensor> tensors) {
  argument::Struct members;
  for (std::uint32_t at = 0; at < bytes.size(); at += byte_size(members.fields.back().type)) {
    const std::size_t size = std::min<std::size_t>(std::bit_floor(bytes.size() - at), 8);
    members.fields.push_back(word_at(at, word_in(bytes, at, size), tensors));
    members.fields.back().type = unsigned_type(size);
  }
  return members;
}

Transfer transfer_kernel(const Record& request, unsigned element_bytes, const Location& where) {
  if (request.verb == Verb::product) return product_kernel(request, where);
  const std::vector<std::uint64_t>& numbers = request.numbers;
  const bool is_set = request.verb == Verb::set;
  const std::uint64_t width = numbers[1];
  const std::uint64_t rows = numbers[2];
  const std::vector words{numbers[3], numbers[4], is_set ? numbers[5] * 0x0101010101010101U : numbers[5],
                          is_set ? 0 : numbers[6]};
  const std::uint64_t multiples = width | words[0] | words[1] | (is_set ? 0 : words[2] | words[3]);
  const unsigned bytes = 1U << std::countr_zero(multiples | element_bytes);

  const auto divided = [](std::uint64_t a, std::uint64_t b) { return (a - 1) / b + 1; };
  const std::uint64_t ctas = divided(width / bytes, kThreadsPerTransfer);
  const std::uint64_t rows_per_layer = std::min<std::uint64_t>(rows, 65535);
  const char* usual_name = is_set ? "cudaMemset" : "cudaMemcpy";
  const std::string name = request.text.empty() ? usual_name : request.text;
  if (ctas >> 31U != 0 || rows >> 31U != 0) {
    throw InputError(where, fmt::format("{} of {} rows of {} bytes is impossible", name, rows, width));
  }

  using fmt::arg;
  const std::string text = fmt::format(
      fmt::runtime(kTransfer), arg("name", name), arg("bytes", bytes), arg("register_bits", std::max(8 * bytes, 16U)),
      arg("threads", kThreadsPerTransfer), arg("columns", width / bytes), arg("rows", rows),
      arg("rows_per_layer", rows_per_layer), arg("body", body_of(request.verb, 8 * bytes)));
  return {.ptx = std::string(lower::kModelMark) + text,
          .kernel = name,
          .grid = {static_cast<std::uint32_t>(ctas), static_cast<std::uint32_t>(rows_per_layer),
                   static_cast<std::uint32_t>(divided(rows, rows_per_layer))},
          .block = {static_cast<std::uint32_t>(std::min(width / bytes, kThreadsPerTransfer)), 1, 1},
          .words = words};
}

Step transfer(const Request& request, std::span<const Tensor> tensors, const Budget& budget) {
  const auto target = tensor_at(request.numbers[3], tensors);
  const auto [text, name, grid, block, words] =
      transfer_kernel(request, target ? byte_size(tensors[*target].type) : 1, request.where);
  auto kernel = std::make_shared<ptx::Kernel>(ptx::link(ptx::parse(text, name, budget), name, request.where, budget));
  std::ranges::fill(kernel->locations, request.where);

  Step step{{.kernel = name, .grid = grid, .block = block, .where = request.where}, std::move(kernel)};
  step.text = std::make_shared<const std::string>(text);
  step.request = std::make_shared<const Record>(request);
  for (const std::uint64_t word : words) step.launch.args.emplace_back(argument::Struct{{word_at(0, word, tensors)}});
  return step;
}

}  // namespace kerneq::capture
