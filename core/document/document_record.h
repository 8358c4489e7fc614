#pragma once

#include "core/document/document.h"
#include "core/formats/json/fields.h"

// A document as JSON: where its tensors come from, and the edits, views and notes on top of them.
namespace tensorloupe {

struct RecordPlace {
  std::filesystem::path folder;  // Paths are relative to it. If it is empty they are absolute, and no file is read.
  std::vector<std::string>& problems;
  // The workspace's other documents, which a result names by their numbers: when writing, and when reading.
  std::span<const std::shared_ptr<Document>> written = {};
  std::function<std::shared_ptr<Document>(size_t)> read = {};
};

// False for a running program's, and for the results that depend on one.
bool can_be_made_again(const Document& document);
// Null for a document that cannot.
// With `gives_values`, or edits, every byte of its files is vouched for; otherwise samples are.
Json record_of(const Document& document, const RecordPlace& place, bool gives_values = false);
// Null if its source is missing. If that has changed, the document comes without the edits.
std::shared_ptr<Document> document_from(const Json& record, const RecordPlace& place);

}  // namespace tensorloupe
