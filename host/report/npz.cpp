// A witness as a NumPy archive. Tensors are streamed, since one may be far larger than memory.
#include <fmt/core.h>
#include <minizip/zip.h>
#include <zlib.h>

#include <algorithm>
#include <functional>
#include <memory>

#include "base/files.h"
#include "base/strides.h"
#include "base/types.h"
#include "base/words.h"

namespace kerneq {
namespace {

constexpr std::int64_t kChunkElements = std::int64_t{1} << 16;
/// Well under the 4 GiB of plain ZIP, since compression can also make a member larger.
constexpr std::int64_t kZip64Bytes = std::int64_t{1} << 31;

/// The low `width` bytes of `value`, least significant first.
std::string little_endian(std::uint64_t value, std::size_t width) {
  std::string bytes;
  for (; bytes.size() < width; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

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
  return magic + little_endian(fields.size() + 1, 2) + fields + '\n';
}

void write_elements(const Tensor& tensor, const Inputs& inputs, const std::function<void(std::string_view)>& write) {
  const Type type = stored_type(tensor.type);
  const std::size_t width = byte_size(type);
  const auto bytes = [&](Number value) { return little_endian(encode(type, value), width); };
  const std::int64_t elements = tensor.elements();
  const std::string rest = bytes(words::unlisted_value(inputs, tensor));
  std::string background;
  for (std::int64_t i = 0; i < std::min(elements, kChunkElements); ++i) background += rest;

  const auto given = inputs.tensors.find(tensor.name);
  // A witness lists only one of the elements that share a position.
  const bool overlaps = Storage(tensor).overlaps;
  for (std::int64_t start = 0; start < elements; start += kChunkElements) {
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
    write(chunk);
  }
}

}  // namespace

void save_npz(const Spec& spec, const Inputs& inputs, const std::filesystem::path& file,
              const std::atomic<bool>* cancel) {
  AtomicFile archive(file);
  const auto require = [&](int status) {
    if (status != ZIP_OK) archive.fail();
  };
  const auto abandon = [](zipFile unfinished) { zipClose(unfinished, nullptr); };
  std::unique_ptr<void, decltype(abandon)> zip(zipOpen64(archive.draft().c_str(), APPEND_STATUS_CREATE));
  if (!zip) archive.fail();
  const auto write = [&](std::string_view bytes) {
    if (cancel != nullptr && *cancel) throw Cancelled();
    require(zipWriteInFileInZip(zip.get(), bytes.data(), bytes.size()));
  };
  // With a fixed date, the same witness gives the same bytes.
  const zip_fileinfo dated{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  for (const Tensor& tensor : spec.tensors) {
    if (!tensor.symbolic() && tensor.values.empty()) continue;
    const bool needs_zip64 = tensor.elements() * byte_size(stored_type(tensor.type)) >= kZip64Bytes;
    require(zipOpenNewFileInZip64(zip.get(), (tensor.name + ".npy").c_str(), &dated, nullptr, 0, nullptr, 0, nullptr,
                                  Z_DEFLATED, Z_BEST_SPEED, needs_zip64 ? 1 : 0));
    write(npy_header(tensor));
    write_elements(tensor, inputs, write);
    require(zipCloseFileInZip(zip.get()));
  }
  require(zipClose(zip.release(), nullptr));
  archive.commit();
}

}  // namespace kerneq
