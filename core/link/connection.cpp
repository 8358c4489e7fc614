#include "core/link/connection.h"

#include <cstring>

#include "core/base/text.h"

namespace tensorloupe::link {
namespace {

constexpr std::array<char, 4> kMagic{'T', 'L', 'N', 'K'};
constexpr size_t kLongestBody = size_t{32} << 20;

struct Header {
  std::array<char, 4> magic;
  uint32_t body_bytes;
  uint32_t files;
};

}  // namespace

Connection::Connection(SharedDescriptor socket) : socket_(std::move(socket)), peer_process_(peer_of(*socket_)) {}

void Connection::queue(const Message& message) {
  const std::string body = dump_json(message.body);
  if (body.size() > kLongestBody || message.files.size() > kMostAttachedFiles)
    fail("a message of {} is too long to send", short_bytes(std::ssize(body)));
  const Header header{kMagic, static_cast<uint32_t>(body.size()), static_cast<uint32_t>(message.files.size())};
  outbox_.push_back({std::string(reinterpret_cast<const char*>(&header), sizeof header) + body, message.files});
  send_some();
}

void Connection::send_some() {
  while (!outbox_.empty()) {
    Outgoing& next = outbox_.front();
    const std::optional<size_t> sent = send_with_files(*socket_, std::span(next.bytes).subspan(next.sent), next.files);
    // The other side has gone, which receiving will tell, once its last words are read.
    if (!sent) outbox_.clear();
    if (sent.value_or(0) == 0) return;
    next.files.clear();
    next.sent += *sent;
    if (next.sent == next.bytes.size()) outbox_.pop_front();
  }
}

bool Connection::receive_some() {
  std::array<char, 65536> buffer;
  const std::optional<size_t> received = receive_with_files(*socket_, buffer, received_files_);
  inbox_.append(buffer.data(), received.value_or(0));
  return received.has_value();
}

std::optional<Message> Connection::pop_message() {
  if (!std::string_view(kMagic.data(), kMagic.size()).starts_with(std::string_view(inbox_).substr(0, kMagic.size())))
    fail("it does not speak Tensorloupe's protocol");
  Header header{};
  if (inbox_.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, inbox_.data(), sizeof header);
  if (header.body_bytes > kLongestBody) fail("a message of {} is too long", short_bytes(header.body_bytes));
  if (inbox_.size() < sizeof header + header.body_bytes) return std::nullopt;
  if (header.files > received_files_.size())
    fail("a message names {}, but {} came", counted(header.files, "file"), received_files_.size());
  const auto files_end = received_files_.begin() + header.files;
  Message message{parse_json(std::string_view(inbox_).substr(sizeof header, header.body_bytes)),
                  {received_files_.begin(), files_end}};
  received_files_.erase(received_files_.begin(), files_end);
  inbox_.erase(0, sizeof header + header.body_bytes);
  return message;
}

std::optional<std::vector<Message>> Connection::exchange(const Doorbell& doorbell, Timeout timeout) {
  doorbell.wait(timeout, socket_.get(), has_unsent());
  send_some();
  if (!receive_some()) return std::nullopt;
  std::vector<Message> messages;
  while (std::optional<Message> message = pop_message()) messages.push_back(std::move(*message));
  return messages;
}

}  // namespace tensorloupe::link
