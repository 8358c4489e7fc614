#include "core/link/address.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/text.h"

namespace tensorloupe::link {
namespace {

namespace fs = std::filesystem;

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

fs::path socket_path() {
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
  SharedDescriptor lock =
      adopt(open((path.native() + ".lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR),
            "open the socket's lock");
  if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0) return nullptr;
  return std::make_unique<ListeningSocket>(path, std::move(lock));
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
  doorbell.wait(std::nullopt, socket_->get(), POLLIN);
  const int peer = accept4(socket_->get(), nullptr, nullptr, SOCK_CLOEXEC);
  // Out of descriptors, the caller would otherwise spin.
  if (peer < 0 && errno != EAGAIN) doorbell.wait(std::chrono::milliseconds(100));
  return peer < 0 ? nullptr : adopt(peer, "accept a program");
}

}  // namespace tensorloupe::link
