#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "core/document/document.h"

namespace tensorloupe::ui {

// Work on a whole model that is on a server waits until the user has seen how much it fetches.
class FetchConsent {
 public:
  using Documents = std::span<const std::shared_ptr<Document>>;

  // 0 if reading all of them may go ahead. Some may be null.
  int64_t bytes_awaiting(Documents documents);
  // Returns whether it had to ask, in the place of a tab's contents.
  bool draw_offer(Documents documents);

 private:
  std::map<std::filesystem::path, int64_t> awaiting_;  // By source.
};

}  // namespace tensorloupe::ui
