#include "core/inspect/document_checks.h"

#include <algorithm>
#include <ranges>

#include "core/base/remote_files.h"

namespace tensorloupe {

void DocumentChecks::request(Entry& entry, const Document& document) {
  Scan& scan = entry.scan;
  if (scan.result() != nullptr) entry.earlier = *scan.result();
  // A report names tensors by their places.
  if (std::exchange(entry.roster, document.roster()) != document.roster()) scan.reset();
  scan.request_made_by(document.version(), [&] {
    return [&cache = cache_, file = document.file(), earlier = entry.earlier] {
      auto checked = std::make_shared<CheckedDocument>(check_file(file, cache, earlier ? &earlier->report : nullptr));
      checked->worst.resize(file.tensors.size());
      for (const Finding& finding : checked->report.findings | std::views::reverse) {
        if (finding.tensor) checked->worst[*finding.tensor] = finding.severity;
        for (const size_t tensor : finding.tensors) checked->worst[tensor] = finding.severity;
      }
      return std::shared_ptr<const CheckedDocument>(std::move(checked));
    };
  });
}

DocumentChecks::Scan& DocumentChecks::start(const std::shared_ptr<Document>& document) {
  const auto found = std::ranges::find(entries_, document, [](const Entry& entry) { return entry.document.lock(); });
  Entry& entry = found != entries_.end() ? *found : entries_.emplace_back(document, Scan(queue_));
  request(entry, *document);
  return entry.scan;
}

void DocumentChecks::update() {
  entries_.remove_if([](const Entry& entry) { return entry.document.expired(); });
  for (Entry& entry : entries_) {
    // One that was cancelled waits to be asked again.
    if (!entry.scan.has_failed()) request(entry, *entry.document.lock());
  }
}

void DocumentChecks::stop_fetching(const Document* kept) {
  for (Entry& entry : entries_) {
    const std::shared_ptr<Document> document = entry.document.lock();
    if (document && document.get() != kept && is_stand_in(document->file().source)) entry.scan.cancel();
  }
}

const CheckedDocument* DocumentChecks::result_for(const Document& document) const {
  for (const Entry& entry : entries_) {
    if (entry.document.lock().get() == &document && entry.roster == document.roster() && entry.scan.result() != nullptr)
      return entry.scan.result()->get();
  }
  return nullptr;
}

bool DocumentChecks::is_current(const Document& document) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.document.lock().get() == &document && entry.scan.is_current() &&
           entry.scan.answer()->key == document.version();
  });
}

}  // namespace tensorloupe
