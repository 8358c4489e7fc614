#include "ui/state/fetch_consent.h"

#include "core/base/remote_files.h"
#include "core/formats/fetching.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

std::vector<const TensorFile*> remote_files_read_by(const Session& session, Activity activity) {
  const auto& documents = session.workspace.documents();
  std::vector<const TensorFile*> files;
  for (const std::shared_ptr<Document>& document : documents) {
    const bool is_read = activity == Activity::comparing
                             ? documents.size() > 1
                             : (activity == Activity::checking || activity == Activity::quantizing) &&
                                   document == session.workspace.current().document;
    if (is_read && is_stand_in(document->file().source)) files.push_back(&document->file());
  }
  return files;
}

}  // namespace

int64_t FetchConsent::bytes_awaiting(const Session& session, Activity activity) {
  int64_t bytes = 0;
  for (const TensorFile* file : remote_files_read_by(session, activity)) {
    const auto [entry, is_new] = awaiting_.try_emplace(file->source);
    if (is_new) entry->second = bytes_to_fetch(*file);
    bytes += entry->second;
  }
  return bytes < kNotableFetch ? 0 : bytes;
}

void FetchConsent::draw_offer(const Session& session, Activity activity) {
  const std::string amount = short_bytes(bytes_awaiting(session, activity));
  const std::string offer = fmt("This reads every tensor, which fetches up to {} from the server.", amount);
  wrapped_text(offer, colors().text);
  log_text("fetch offer", offer);
  if (!button("Fetch", "It can be stopped, and what has come is kept.", {}, Emphasis::primary, dp(100))) return;
  for (const TensorFile* file : remote_files_read_by(session, activity)) awaiting_[file->source] = 0;
}

}  // namespace tensorloupe::ui
