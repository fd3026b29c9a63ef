// The pipe through which a child process reports to its parent.
//
// Other forks may have copies of its ends, so the end of the file means nothing, and each message gives its length.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kerneq {

/// A child sends any number of `progress`, and then one of the others.
struct Message {
  enum class Kind : std::uint8_t { progress, result, input_error, undecided, out_of_memory, other_error };

  Kind kind = Kind::progress;
  std::string text;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// These give up in silence if there is no reader.
void write_all(int descriptor, std::string_view bytes);
void send_message(int far_end, const Message& message);

class Channel {
 public:
  /// Throws `Undecided` if the process has no descriptors left.
  Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  [[nodiscard]] int far_end() const { return ends_[1]; }

  /// Waits for a few milliseconds at most, and says whether anything came.
  bool listen();
  /// The first message that has come whole.
  [[nodiscard]] std::optional<Message> next();

 private:
  std::array<int, 2> ends_{};
  std::string received_;
};

}  // namespace kerneq
