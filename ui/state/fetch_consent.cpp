#include "ui/state/fetch_consent.h"

#include "core/base/remote_files.h"
#include "core/formats/fetching.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

int64_t FetchConsent::bytes_awaiting(Documents documents) {
  int64_t bytes = 0;
  for (const std::shared_ptr<Document>& document : documents) {
    if (!document || !is_stand_in(document->file().source)) continue;
    const auto [entry, is_new] = awaiting_.try_emplace(document->file().source);
    if (is_new) entry->second = bytes_to_fetch(document->file());
    bytes += entry->second;
  }
  return bytes < kNotableFetch ? 0 : bytes;
}

bool FetchConsent::draw_offer(Documents documents) {
  const int64_t bytes = bytes_awaiting(documents);
  if (bytes == 0) return false;
  const std::string offer = fmt("This reads every tensor, which fetches up to {} from the server.", short_bytes(bytes));
  wrapped_text(offer, colors().text);
  log_text("fetch offer", offer);
  if (button("Fetch", "Leaving the tab stops it, and what has come is kept.", {}, Emphasis::primary, dp(100))) {
    for (const std::shared_ptr<Document>& document : documents) {
      if (document) awaiting_[document->file().source] = 0;
    }
  }
  return true;
}

}  // namespace tensorloupe::ui
