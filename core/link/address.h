#pragma once
// Where a user's programs find that user's window.

#include <filesystem>

#include "core/link/connection.h"

namespace tensorloupe::link {

// In a folder that only this user can enter, which it makes if need be. Fails if the folder is anyone else's.
std::filesystem::path socket_path();

// Null if no window is listening.
SharedDescriptor connect_to(const std::filesystem::path& socket);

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

}  // namespace tensorloupe::link
