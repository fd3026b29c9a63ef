// A witness as a NumPy archive. Tensors are streamed, since one may be far larger than memory.
#include <fmt/core.h>

#include <algorithm>

#include "base/strides.h"
#include "base/types.h"
#include "base/words.h"
#include "report/zip.h"

namespace kerneq {
namespace {

constexpr std::int64_t kChunkElements = std::int64_t{1} << 16;

/// NumPy has no bf16 and no fp8, and f32 holds each of their values.
Type stored_type(Type type) { return type == Type::bf16 || is_fp8(type) ? Type::f32 : type; }

char kind_letter(Type type) {
  if (is_float(type)) return 'f';
  if (type == Type::boolean) return 'b';
  return is_signed_integer(type) ? 'i' : 'u';
}

/// Version 1.0 of the .npy format.
std::string npy_header(const Tensor& tensor) {
  const std::string magic("\x93NUMPY\1\0", 8);
  const Type type = stored_type(tensor.type);
  std::string fields =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': (", kind_letter(type), byte_size(type));
  for (const std::int64_t extent : tensor.shape) fields += fmt::format("{},", extent);
  fields += ")}";
  while ((magic.size() + 2 + fields.size() + 1) % 64 != 0) fields += ' ';
  return magic + report::little_endian(fields.size() + 1, 2) + fields + '\n';
}

void write_elements(report::ZipWriter& zip, const Tensor& tensor, const Inputs& inputs,
                    const std::atomic<bool>* cancel) {
  const Type type = stored_type(tensor.type);
  const std::size_t width = byte_size(type);
  const auto bytes = [&](Number value) { return report::little_endian(encode(type, value), width); };
  const std::int64_t elements = tensor.elements();
  const std::string rest = bytes(words::unlisted_value(inputs, tensor));
  std::string background;
  for (std::int64_t i = 0; i < std::min(elements, kChunkElements); ++i) background += rest;

  const auto given = inputs.tensors.find(tensor.name);
  // A witness lists only one of the elements that share a position.
  const bool overlaps = Storage(tensor).overlaps;
  for (std::int64_t start = 0; start < elements; start += kChunkElements) {
    if (cancel != nullptr && *cancel) throw Cancelled();
    const std::int64_t end = std::min(elements, start + kChunkElements);
    std::string chunk = background.substr(0, (end - start) * width);
    const auto put = [&](std::int64_t i) {
      chunk.replace((i - start) * width, width,
                    bytes(inputs.value(tensor, overlaps ? flat_at(tensor, position_of(tensor, i)) : i)));
    };
    if (tensor.values.size() > 1 || overlaps) {
      for (std::int64_t i = start; i < end; ++i) put(i);
    } else if (given != inputs.tensors.end()) {
      const auto& listed = given->second.elements;
      for (auto next = listed.lower_bound(start); next != listed.end() && next->first < end; ++next) put(next->first);
    }
    zip.write(chunk);
  }
}

}  // namespace

void save_npz(const Spec& spec, const Inputs& inputs, const std::filesystem::path& file,
              const std::atomic<bool>* cancel) {
  report::ZipWriter zip(file);
  for (const Tensor& tensor : spec.tensors) {
    if (!tensor.symbolic() && tensor.values.empty()) continue;
    zip.open_member(tensor.name + ".npy");
    zip.write(npy_header(tensor));
    write_elements(zip, tensor, inputs, cancel);
    zip.close_member();
  }
  zip.commit();
}

}  // namespace kerneq
