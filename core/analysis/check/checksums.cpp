#include "core/analysis/check/checksums.h"

#include <map>

#include "core/base/progress.h"
#include "core/formats/gzip.h"

namespace tensorloupe {
namespace {

bool is_contradicted(const StoredChecksum& stored) try {
  const ByteReader reader = stored.source();
  std::vector<std::byte> chunk;
  uint32_t crc = 0;
  for (int64_t done = 0; done < stored.place.length(); done += std::ssize(chunk)) {
    report_progress(done, stored.place.length());
    chunk.resize(std::min<int64_t>(stored.place.length() - done, 1 << 18));
    reader(chunk);
    crc = add_to_crc(crc, chunk);
  }
  return crc != stored.crc;
} catch (const Error&) {
  return false;  // The tensor is reported as unreadable.
}

}  // namespace

std::vector<Finding> find_checksum_mismatches(const TensorFile& file) {
  std::vector<Finding> findings;
  if (file.checksums.empty()) return findings;
  std::multimap<std::pair<size_t, int64_t>, size_t> by_place;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    if (const auto offset = named.tensor.storage->file_offset())
      by_place.emplace(std::pair(named.part, *offset), index);
  }
  for (const StoredChecksum& stored : file.checksums) {
    const auto first = by_place.lower_bound({stored.part, stored.place.first});
    const auto end = by_place.lower_bound({stored.part, stored.place.end});
    if (first == end || !is_contradicted(stored)) continue;
    std::vector<size_t> tensors;
    for (auto entry = first; entry != end; ++entry) tensors.push_back(entry->second);
    findings
        .emplace_back(Fault::implausible, Severity::warning,
                      "The bytes in the file do not match the archive's checksum, so they changed after they were "
                      "saved. PyTorch would not notice.")
        .concern(std::move(tensors));
  }
  return findings;
}

}  // namespace tensorloupe
