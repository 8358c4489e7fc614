#include "core/base/remote_files.h"

#include <algorithm>
#include <fstream>

#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::filesystem::path stand_in_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? path / kFolderStandIn : path;
}

const RemoteAccess& granted_access() {
  if (remote_access().locate == nullptr) fail("only the tensorloupe program reads from servers; download it first");
  return remote_access();
}

}  // namespace

StandIn StandIn::at(const std::filesystem::path& path) {
  StandIn stand_in;
  std::ifstream lines(stand_in_file(path));
  std::getline(std::getline(lines, stand_in.address), stand_in.version);
  return stand_in;
}

void StandIn::write(const std::filesystem::path& path) const {
  // Writing it again would look like a change to the file.
  if (const StandIn old = at(path); old.address == address && old.version == version) return;
  const std::filesystem::path partial = stand_in_folder() / ("." + random_secret());
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  const bool is_written = !(std::ofstream(partial) << address << '\n' << version << '\n' << std::flush).fail();
  if (is_written) std::filesystem::rename(partial, stand_in_file(path), error);
  if (!is_written || error) fail("cannot write to the cache at {}", printable(cache_folder().string()));
}

RemoteAccess& remote_access() {
  static RemoteAccess access;
  return access;
}

bool is_address(const std::filesystem::path& path) {
  const std::string start = lower_case(std::string_view(path.native()).substr(0, 7));
  return start.starts_with("hf:/") || start.starts_with("http:/") || start == "https:/";
}

std::filesystem::path locate_address(const std::filesystem::path& address) {
  const std::string& text = address.native();
  const size_t colon = text.find(':');
  const size_t rest = std::min(text.find_first_not_of('/', colon + 1), text.size());
  return granted_access().locate(lower_case(text.substr(0, colon)) + "://" + text.substr(rest));
}

std::filesystem::path stand_in_folder() { return (cache_folder() / "files").lexically_normal(); }

bool is_stand_in(const std::filesystem::path& path) {
  static const std::string start = cache_folder().empty() ? "" : stand_in_folder().string() + "/";
  return !start.empty() && path.native().starts_with(start);
}

std::shared_ptr<IndirectBytes> open_stand_in(const std::filesystem::path& path) {
  const StandIn stand_in = StandIn::at(path);
  if (!is_address(stand_in.address)) fail("the cache has lost its address; open it again");
  return granted_access().open(stand_in);
}

std::string address_or_path(const std::filesystem::path& path) {
  const std::string address = is_stand_in(path) ? StandIn::at(path).address : "";
  return address.empty() ? path.string() : address;
}

}  // namespace tensorloupe
