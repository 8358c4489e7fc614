#include "core/link/connection.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/base/text.h"

namespace tensorloupe::link {
namespace {

constexpr std::array<char, 4> kMagic{'T', 'L', 'N', 'K'};
constexpr size_t kLongestBody = size_t{32} << 20;
constexpr size_t kMostFiles = 64;

struct Header {
  std::array<char, 4> magic;
  uint32_t body_bytes;
  uint32_t files;
};

// One piece of data, with room for the files that go with it.
struct Envelope {
  Envelope(char* data, size_t bytes) : piece{data, bytes} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  void attach(const std::vector<SharedDescriptor>& files) {
    header.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size() * sizeof(int));
    if (files.empty()) return;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(files.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < files.size(); ++i) {
      const int number = files[i]->get();
      std::memcpy(CMSG_DATA(rights) + i * sizeof number, &number, sizeof number);
    }
  }

  void detach_into(std::deque<SharedDescriptor>& files) {
    for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
      for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
        int number = 0;
        std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
        files.push_back(std::make_shared<const FileDescriptor>(number));
      }
    }
  }

  iovec piece;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  msghdr header{};
};

bool may_try_again() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

SharedDescriptor adopt(int descriptor, std::string_view action) {
  if (descriptor < 0) fail("cannot {}: {}", action, std::generic_category().message(errno));
  return std::make_shared<const FileDescriptor>(descriptor);
}

Doorbell::Doorbell() : counter_(adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event counter")) {}

void Doorbell::ring() const { eventfd_write(counter_->get(), 1); }

void Doorbell::wait(Timeout timeout, int socket, short events) const {
  std::array<pollfd, 2> watched{{{counter_->get(), POLLIN, 0}, {socket, events, 0}}};
  poll(watched.data(), watched.size(), timeout ? static_cast<int>(std::max<int64_t>(timeout->count(), 0)) : -1);
  eventfd_t rings = 0;
  eventfd_read(counter_->get(), &rings);
}

Connection::Connection(SharedDescriptor socket) : socket_(std::move(socket)) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket_->get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
    fail("the other end of the socket belongs to another user");
  peer_process_ = peer.pid;
}

void Connection::queue(const Message& message) {
  const std::string body = dump_json(message.body);
  if (body.size() > kLongestBody || message.files.size() > kMostFiles)
    fail("a message of {} is too long to send", short_bytes(std::ssize(body)));
  const Header header{kMagic, static_cast<uint32_t>(body.size()), static_cast<uint32_t>(message.files.size())};
  outbox_.push_back({std::string(reinterpret_cast<const char*>(&header), sizeof header) + body, message.files});
  send_some();
}

void Connection::send_some() {
  while (!outbox_.empty()) {
    Outgoing& next = outbox_.front();
    Envelope envelope(next.bytes.data() + next.sent, next.bytes.size() - next.sent);
    envelope.attach(next.files);
    const ssize_t sent = sendmsg(socket_->get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
      // The other side has gone, which receiving will tell, once its last words are read.
      if (!may_try_again()) outbox_.clear();
      return;
    }
    next.files.clear();
    next.sent += sent;
    if (next.sent == next.bytes.size()) outbox_.pop_front();
  }
}

bool Connection::receive_some() {
  std::array<char, 65536> buffer;
  Envelope envelope(buffer.data(), buffer.size());
  const ssize_t received = recvmsg(socket_->get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (received <= 0) return received < 0 && may_try_again();
  envelope.detach_into(received_files_);
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 || received_files_.size() > 2 * kMostFiles)
    fail("too many files came with a message");
  inbox_.append(buffer.data(), received);
  return true;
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
  doorbell.wait(timeout, socket_->get(), has_unsent() ? POLLIN | POLLOUT : POLLIN);
  send_some();
  if (!receive_some()) return std::nullopt;
  std::vector<Message> messages;
  while (std::optional<Message> message = pop_message()) messages.push_back(std::move(*message));
  return messages;
}

}  // namespace tensorloupe::link
