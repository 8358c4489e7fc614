#include "core/document/metadata_rows.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe {

MetadataRows find_metadata(const TensorFile& file, std::string_view filter) {
  constexpr size_t kMostItems = 1000;
  MetadataRows found;
  for (const std::string& note : file.notes) {
    if (matches_filter(note, filter)) found.rows.push_back({"", note});
  }
  const auto notes = std::ssize(found.rows);
  for (const auto& [key, value] : file.metadata) {
    if (matches_filter(fmt("{} {}", key, value), filter)) found.rows.push_back({key, value});
  }
  std::ranges::sort(found.rows.begin() + notes, found.rows.end(), natural_less, &MetadataRow::key);
  if (trimmed(filter).empty()) return found;

  const size_t most_rows = found.rows.size() + kMostItems;
  for (const auto& [key, items] : file.long_lists) {
    for (size_t i = 0; i < items->size(); ++i) {
      std::string item_key = key + '[' + std::to_string(i) + ']';
      if (!matches_filter(item_key + ' ' + (*items)[i], filter)) continue;
      if (found.rows.size() < most_rows) {
        found.rows.push_back({std::move(item_key), (*items)[i]});
      } else {
        ++found.further_matches;
      }
    }
  }
  return found;
}

}  // namespace tensorloupe
