#pragma once

#include <string>

#include "core/formats/json/fields.h"

namespace tensorloupe::ui {

// A message to the page: the length of a JSON header, the header, and the bytes of its parts, all deflated.
class Packet {
 public:
  enum class Contents : uint8_t { repetitive, noisy };

  // The page gets `about` with the bytes.
  void add(Json about, std::string_view bytes);
  bool is_empty() const { return parts_.empty(); }
  std::string sealed(Json header, Contents contents = Contents::repetitive) const;

 private:
  Json parts_ = Json::array();
  std::string bytes_;
};

}  // namespace tensorloupe::ui
