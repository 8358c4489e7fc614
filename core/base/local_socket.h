#pragma once
// Unix sockets and shared memory, between the programs of one user.

#include <chrono>
#include <deque>
#include <memory>
#include <vector>

#include "core/base/system.h"

namespace tensorloupe {

using Timeout = std::optional<std::chrono::milliseconds>;  // Empty waits for ever.
using SharedDescriptor = std::shared_ptr<const FileDescriptor>;

// Lets any thread end another's wait.
class Doorbell {
 public:
  Doorbell();
  void ring() const;
  // Also ends when `socket` can be read, or with `wants_to_write` written.
  void wait(Timeout timeout, const FileDescriptor* socket = nullptr, bool wants_to_write = false) const;

 private:
  SharedDescriptor counter_;
};

// Where a user's programs find that user's window: in a folder that only this user can enter, which it makes if need
// be. Fails if the folder is anyone else's.
std::filesystem::path window_socket_path();

// Null if nothing is listening.
SharedDescriptor connect_to(const std::filesystem::path& socket);
// The process at the other end. Fails if it is another user's.
int peer_of(const FileDescriptor& socket);

inline constexpr size_t kMostAttachedFiles = 64;
// Neither waits. They return how many bytes moved, or nothing once the other side has gone.
std::optional<size_t> send_with_files(const FileDescriptor& socket, std::span<char> bytes,
                                      std::span<const SharedDescriptor> files);
std::optional<size_t> receive_with_files(const FileDescriptor& socket, std::span<char> bytes,
                                         std::deque<SharedDescriptor>& files);
// Replaces the socket of an earlier call. Null for none.
void close_in_forked_children(const FileDescriptor* socket);

class ListeningSocket {
 public:
  // Null if another window has the path.
  static std::unique_ptr<ListeningSocket> claim(const std::filesystem::path& path);
  ListeningSocket(std::filesystem::path path, SharedDescriptor lock);
  ListeningSocket(const ListeningSocket&) = delete;
  ListeningSocket& operator=(const ListeningSocket&) = delete;
  ~ListeningSocket();

  // Only once there is a window to take what comes.
  void listen();
  // Null if the doorbell ends the wait.
  SharedDescriptor accept(const Doorbell& doorbell) const;

 private:
  std::filesystem::path path_;
  SharedDescriptor lock_;  // The system lets go of it when a window is killed, unlike the socket's name.
  SharedDescriptor socket_;
};

// Held until it is closed or the program ends. Null if another program holds it.
SharedDescriptor try_to_lock(const std::filesystem::path& path);

SharedDescriptor new_memory_file();
// Of that file, or else private. Null if it is not to be had.
std::shared_ptr<std::byte> map_memory(const FileDescriptor* file, int64_t bytes);
// Empty if it is not a regular file.
std::optional<int64_t> size_of_file(const FileDescriptor& file);
// False if the file ends first.
bool read_fully(const FileDescriptor& file, int64_t offset, std::span<std::byte> out);

}  // namespace tensorloupe
