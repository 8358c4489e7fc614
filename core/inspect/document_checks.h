#pragma once

#include <list>
#include <memory>

#include "core/analysis/check/check.h"
#include "core/document/document.h"
#include "core/tasks/latest.h"

namespace tensorloupe {

struct CheckedDocument {
  CheckReport report;
  std::vector<std::optional<Severity>> worst;  // By tensor.
};

// The check of each document for which one was asked. After an edit, only what changed is read again.
class DocumentChecks {
 public:
  using Scan = Latest<uint64_t, std::shared_ptr<const CheckedDocument>>;

  DocumentChecks(TensorCache& cache, TaskQueue& queue) : cache_(cache), queue_(queue) {}

  Scan& start(const std::shared_ptr<Document>& document);
  // Call once a frame.
  void update();
  // Of every model on a server but this one, which may be null.
  void stop_fetching(const Document* kept);
  // Null if it has not been checked.
  const CheckedDocument* result_for(const Document& document) const;
  // Whether that is of the document as it is now.
  bool is_current(const Document& document) const;

 private:
  struct Entry {
    std::weak_ptr<Document> document;
    Scan scan;
    uint64_t roster = 0;
    std::shared_ptr<const CheckedDocument> earlier;
  };

  void request(Entry& entry, const Document& document);

  TensorCache& cache_;
  TaskQueue& queue_;
  std::list<Entry> entries_;
};

}  // namespace tensorloupe
