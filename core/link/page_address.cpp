#include "core/link/page_address.h"

#include <fstream>

#include "core/base/local_socket.h"
#include "core/base/process.h"
#include "core/base/text.h"

namespace tensorloupe::link {

void publish_page_address(const std::string& url) {
  const std::string path = window_socket_path().native() + ".url";
  std::error_code ignored;
  url.empty() ? void(std::filesystem::remove(path, ignored)) : void(std::ofstream(path) << url << '\n');
}

std::string published_page_address(const std::filesystem::path& socket) {
  std::string url;
  std::getline(std::ifstream(socket.native() + ".url"), url);
  return printable(url);
}

std::string forwarding_advice(const std::string& url) {
  const size_t colon = url.rfind(':');
  const std::string port = url.substr(colon + 1, url.rfind('/') - colon - 1);
  return fmt("from another machine, first run: ssh -L {0}:127.0.0.1:{0} {1}", port, printable(this_login()));
}

}  // namespace tensorloupe::link
