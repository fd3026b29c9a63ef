#include "base/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>

#include "base/budget.h"

namespace kerneq {
namespace {

struct MessageHead {
  Message::Kind kind;
  std::uint64_t done;
  std::uint64_t total;
  std::uint64_t size;
};

}  // namespace

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void send_message(int far_end, const Message& message) {
  const MessageHead head{message.kind, message.done, message.total, message.text.size()};
  write_all(far_end, {reinterpret_cast<const char*>(&head), sizeof head});
  write_all(far_end, message.text);
}

Channel::Channel() {
  if (pipe2(ends_.data(), O_CLOEXEC) != 0)
    throw Undecided("no pipe can be made for the check: " + std::generic_category().message(errno));
}

Channel::~Channel() {
  for (const int end : ends_) close(end);
}

bool Channel::listen() {
  constexpr int kTickMilliseconds = 4;
  pollfd readable{.fd = ends_[0], .events = POLLIN};
  if (poll(&readable, 1, kTickMilliseconds) <= 0) return false;
  std::array<char, 1U << 16U> block;
  const ssize_t count = read(ends_[0], block.data(), block.size());
  if (count > 0) received_.append(block.data(), static_cast<std::size_t>(count));
  return count > 0;
}

std::optional<Message> Channel::next() {
  MessageHead head{};
  if (received_.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, received_.data(), sizeof head);
  if (received_.size() < sizeof head + head.size) return std::nullopt;
  Message message{head.kind, received_.substr(sizeof head, head.size), head.done, head.total};
  received_.erase(0, sizeof head + head.size);
  return message;
}

}  // namespace kerneq
