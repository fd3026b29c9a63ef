// What kerneq and its stand-in for the CUDA runtime tell each other: a job, and the trace of what the host code asked
// for.
//
// Both are made of records. A device pointer has the value that kerneq knows it by, so nothing is translated.
// The stand-in is compiled with this header too, so it uses nothing but the standard library.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kerneq::capture {

/// Each comment gives a record's numbers, and then its text.
enum class Verb : std::uint8_t {
  // The job.
  addresses,  ///< the first free tensor's address, the distance between tensors, the bytes of those that exist
  contents,   ///< address; the bytes that a tensor starts with
  managed,    ///< address and bytes of a tensor that may be at either end of a copy
  library,    ///< ; its path
  kernel,     ///< its number, static shared bytes, most threads, registers or 0, local bytes, constant bytes, each
              ///< parameter's size; its symbol. It is in the last library.
  call,       ///< library, compute capability, then for each argument whether it is a float, and its bits; the symbol
  profile,    ///< ; the name of the device for the calls that follow, or none for the usual one
  result,     ///< which download, counted from 0; the bytes that it gives
  run,        ///< compute capability, the byte that other downloads give; `main`'s arguments, each ended by a zero. All
              ///< libraries are one file, in the order in which they were linked.

  // The trace. Each of the first six makes the next tensor.
  upload,              ///< bytes, their digest, whether all are 0; the bytes or a sample, unless they have come before
  download,            ///< bytes, whether it is a touch of managed memory
  allocate,            ///< bytes; the call's name
  allocate_on_stream,  ///< bytes, stream; the call's name
  host_data,           ///< ; the bytes
  variable,            ///< bytes, library; its symbol
  free,                ///< address
  free_on_stream,      ///< address, stream
  launch,              ///< stream, library, kernel, grid, block, shared bytes, cluster or zeros, whether it is
                       ///< cooperative, and whether programmatic; its parameters
  set,                 ///< stream, width, height, target and its pitch, byte; a name, unless it is cudaMemset
  copy,                ///< stream, width, height, target and its pitch, source and its pitch
  confirm,             ///< as for `copy`: the host has gone on as if the two were equal
  create_stream,       ///< stream, whether it is non-blocking
  record_event,        ///< stream, event
  wait_for_event,      ///< stream, event
  join_stream,         ///< stream
  join_event,          ///< event
  join_device,
  asked_about_device,  ///< ; the device's name
  needs_registers,     ///< library, kernel: the host code cannot go on without that kernel's registers
  needs_tensor,        ///< address, whether its contents are wanted: only an extension is told of tensors this late
  refused,             ///< ; why CUDA does not allow the call
  gave_up,             ///< ; what is not modelled
  ended,               ///< a whole program's exit status, and whether other results would have let it go further
  returned,
  product,  ///< stream, a `Product`; the name of the function of cuBLAS
  assumed,  ///< ; what the host code was told that need not be so
};

/// Other streams have higher numbers.
inline constexpr std::uint64_t kLegacyStream = 0;
inline constexpr std::uint64_t kPerThreadStream = 2;

/// What fits in the registers and the stack slots that a call fills.
inline constexpr std::size_t kMostFloatArguments = 8;
inline constexpr std::size_t kMostOtherArguments = 64;

/// Of a whole program. A larger upload is sent as a sample.
inline constexpr std::size_t kMostProgramRecords = 1 << 20;
inline constexpr std::size_t kMostUploadedBytes = 1 << 24;
inline constexpr std::size_t kSampledBytes = 1 << 16;

struct Record {
  Verb verb{};
  std::vector<std::uint64_t> numbers;
  std::string text;
  std::vector<std::uint64_t> frames;  ///< the calls that led here, innermost first, as offsets in the current library
};

inline std::string serialized(const Record& record) {
  std::vector<std::uint64_t> words{static_cast<std::uint64_t>(record.verb), record.numbers.size(), record.frames.size(),
                                   record.text.size()};
  words.insert(words.end(), record.numbers.begin(), record.numbers.end());
  words.insert(words.end(), record.frames.begin(), record.frames.end());
  return std::string(reinterpret_cast<const char*>(words.data()), 8 * words.size()) + record.text;
}

/// Stops at a record that is cut short.
inline std::vector<Record> records_in(std::string_view bytes) {
  const auto take = [&](std::size_t count) {
    std::vector<std::uint64_t> words(count);
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(words.data()), 8 * count));
    return words;
  };
  std::vector<Record> records;
  while (bytes.size() >= 32) {
    const std::vector<std::uint64_t> head = take(4);
    if ((head[1] | head[2] | head[3]) >> 32U != 0 || 8 * (head[1] + head[2]) + head[3] > bytes.size()) break;
    Record& record = records.emplace_back();
    record.verb = static_cast<Verb>(head[0]);
    record.numbers = take(head[1]);
    record.frames = take(head[2]);
    record.text = bytes.substr(0, head[3]);
    bytes.remove_prefix(head[3]);
  }
  return records;
}

}  // namespace kerneq::capture
