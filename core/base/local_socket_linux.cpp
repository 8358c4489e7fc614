#include "core/base/local_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

SharedDescriptor adopt(int descriptor, std::string_view action) {
  if (descriptor < 0) fail("cannot {}: {}", action, std::generic_category().message(errno));
  return std::make_shared<const FileDescriptor>(descriptor);
}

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

  void attach(std::span<const SharedDescriptor> files) {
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
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostAttachedFiles * sizeof(int))> control{};
  msghdr header{};
};

std::optional<size_t> nothing_or_gone() {
  return errno == EAGAIN || errno == EINTR ? std::optional<size_t>(0) : std::nullopt;
}

std::atomic<int> closed_in_children = -1;

fs::path usual_folder() {
  const fs::path runtime = environment_variable("XDG_RUNTIME_DIR");
  struct stat facts{};
  const bool is_ours = runtime.is_absolute() && stat(runtime.c_str(), &facts) == 0 && facts.st_uid == geteuid();
  return is_ours ? runtime / "tensorloupe" : fs::path(fmt("/tmp/tensorloupe-{}", geteuid()));
}

sockaddr_un address_of(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path)
    fail("the path {} is too long for a socket; set TENSORLOUPE_SOCKET", in_quotes(path.string()));
  path.native().copy(static_cast<char*>(address.sun_path), path.native().size());
  return address;
}

void remove_socket(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_socket(fs::symlink_status(path, ignored))) unlink(path.c_str());
}

SharedDescriptor new_socket() {
  return adopt(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
}

}  // namespace

Doorbell::Doorbell() : counter_(adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event counter")) {}

void Doorbell::ring() const { eventfd_write(counter_->get(), 1); }

void Doorbell::wait(Timeout timeout, const FileDescriptor* socket, bool wants_to_write) const {
  const auto events = static_cast<short>(wants_to_write ? POLLIN | POLLOUT : POLLIN);
  std::array<pollfd, 2> watched{{{counter_->get(), POLLIN, 0}, {socket != nullptr ? socket->get() : -1, events, 0}}};
  poll(watched.data(), watched.size(), timeout ? static_cast<int>(std::max<int64_t>(timeout->count(), 0)) : -1);
  eventfd_t rings = 0;
  eventfd_read(counter_->get(), &rings);
}

int peer_of(const FileDescriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
    fail("the other end of the socket belongs to another user");
  return peer.pid;
}

std::optional<size_t> send_with_files(const FileDescriptor& socket, std::span<char> bytes,
                                      std::span<const SharedDescriptor> files) {
  Envelope envelope(bytes.data(), bytes.size());
  envelope.attach(files);
  const ssize_t sent = sendmsg(socket.get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
  return sent < 0 ? nothing_or_gone() : std::optional<size_t>(sent);
}

std::optional<size_t> receive_with_files(const FileDescriptor& socket, std::span<char> bytes,
                                         std::deque<SharedDescriptor>& files) {
  Envelope envelope(bytes.data(), bytes.size());
  const ssize_t received = recvmsg(socket.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (received <= 0) return received < 0 ? nothing_or_gone() : std::nullopt;
  envelope.detach_into(files);
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 || files.size() > 2 * kMostAttachedFiles)
    fail("too many files came with a message");
  return received;
}

void close_in_forked_children(const FileDescriptor* socket) {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { close(closed_in_children.exchange(-1)); });
  closed_in_children = socket != nullptr ? socket->get() : -1;
}

SharedDescriptor try_to_lock(const fs::path& path) {
  SharedDescriptor lock = adopt(open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR), "open a lock");
  return flock(lock->get(), LOCK_EX | LOCK_NB) == 0 ? lock : nullptr;
}

SharedDescriptor new_memory_file() { return adopt(memfd_create("tensorloupe", MFD_CLOEXEC), "make shared memory"); }

std::shared_ptr<std::byte> map_memory(const FileDescriptor* file, int64_t bytes) {
  if (file != nullptr && fallocate(file->get(), 0, 0, bytes) != 0) return nullptr;
  const int flags = MAP_POPULATE | (file != nullptr ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file != nullptr ? file->get() : -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(mapped), [bytes](std::byte* start) { munmap(start, bytes); }};
}

std::optional<int64_t> size_of_file(const FileDescriptor& file) {
  struct stat facts{};
  return fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) ? std::optional<int64_t>(facts.st_size)
                                                                  : std::nullopt;
}

bool read_fully(const FileDescriptor& file, int64_t offset, std::span<std::byte> out) {
  for (ssize_t got = 0; !out.empty(); out = out.subspan(got), offset += got) {
    got = pread(file.get(), out.data(), out.size(), offset);
    if (got <= 0) return false;
  }
  return true;
}

fs::path window_socket_path() {
  const fs::path chosen = environment_variable("TENSORLOUPE_SOCKET");
  fs::path path = chosen.empty() ? usual_folder() / "window.sock" : fs::absolute(chosen);
  const fs::path folder = path.parent_path();
  struct stat facts{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &facts) != 0)
    fail("cannot make the folder {}: {}", in_quotes(folder.string()), std::generic_category().message(errno));
  if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    fail("the socket's folder {} must be yours alone (chmod 700)", in_quotes(folder.string()));
  address_of(path);
  return path;
}

SharedDescriptor connect_to(const fs::path& socket) {
  const sockaddr_un address = address_of(socket);
  SharedDescriptor ours = new_socket();
  return connect(ours->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? ours : nullptr;
}

std::unique_ptr<ListeningSocket> ListeningSocket::claim(const fs::path& path) {
  SharedDescriptor lock = try_to_lock(path.native() + ".lock");
  return lock ? std::make_unique<ListeningSocket>(path, std::move(lock)) : nullptr;
}

ListeningSocket::ListeningSocket(fs::path path, SharedDescriptor lock)
    : path_(std::move(path)), lock_(std::move(lock)), socket_(new_socket()) {}

void ListeningSocket::listen() {
  const sockaddr_un address = address_of(path_);
  remove_socket(path_);
  if (bind(socket_->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path_.c_str(), S_IRUSR | S_IWUSR) != 0 || ::listen(socket_->get(), SOMAXCONN) != 0)
    fail("cannot listen at {}: {}", in_quotes(path_.string()), std::generic_category().message(errno));
}

ListeningSocket::~ListeningSocket() { remove_socket(path_); }

SharedDescriptor ListeningSocket::accept(const Doorbell& doorbell) const {
  doorbell.wait(std::nullopt, socket_.get());
  const int peer = accept4(socket_->get(), nullptr, nullptr, SOCK_CLOEXEC);
  // Out of descriptors, the caller would otherwise spin.
  if (peer < 0 && errno != EAGAIN) doorbell.wait(std::chrono::milliseconds(100));
  return peer < 0 ? nullptr : adopt(peer, "accept a program");
}

}  // namespace tensorloupe
