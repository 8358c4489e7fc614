#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "core/base/system.h"

// A file on a server has a stand-in in our cache folder: two lines, with its address and its version. So whatever finds
// shards and configs in a folder works on a server's too, and InputFile alone knows the difference.
namespace tensorloupe {

inline constexpr const char* kFolderStandIn = ".address";  // Within the folder.

struct StandIn {
  static StandIn at(const std::filesystem::path& path);
  void write(const std::filesystem::path& path) const;

  std::string address;  // On the Hub, with its commit.
  std::string version;
};

// Set by a program that can fetch. The library and the Python module cannot.
struct RemoteAccess {
  std::filesystem::path (*locate)(const std::string& address) = nullptr;
  std::shared_ptr<IndirectBytes> (*open)(const StandIn&) = nullptr;
};
RemoteAccess& remote_access();

// hf://, http:// or https://, also with the one slash that tidying a path leaves.
bool is_address(const std::filesystem::path& path);
// The stand-in, or a folder of them.
std::filesystem::path locate_address(const std::filesystem::path& address);

std::filesystem::path stand_in_folder();
bool is_stand_in(const std::filesystem::path& path);
std::shared_ptr<IndirectBytes> open_stand_in(const std::filesystem::path& path);
// As the user would name it: a stand-in's address, or else the path itself.
std::string address_or_path(const std::filesystem::path& path);

}  // namespace tensorloupe
