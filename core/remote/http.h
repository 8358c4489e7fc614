#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/tensor/layout.h"

namespace tensorloupe::remote {

struct Url {
  // Fails unless it is http or https, with no password.
  explicit Url(const std::string& text);

  std::string whole;
  std::string origin;  // With its port.
  std::string host;
  std::string path;  // Still escaped.
};
// Slashes are escaped too.
std::string escaped(std::string_view word);
std::string unescaped(std::string_view text);

struct Request {
  std::string url;
  std::optional<Reach> range;
  std::string shortcut;  // Where `url` led last time. That may have expired.
};

struct Reply {
  std::string header(const std::string& name) const;  // In lower case. Empty if there is none.
  bool is_success() const { return status == 200 || status == 206; }

  long status = 0;
  std::string url;  // After redirects.
  std::map<std::string, std::string> headers;
  std::string body;  // With status 206, it may stop short.
  bool was_too_long = false;
};

// Follows redirects, and tries again after what may pass. A refusal is a reply. The Hub's token goes to the Hub alone.
Reply fetch(const Request& request);

}  // namespace tensorloupe::remote
