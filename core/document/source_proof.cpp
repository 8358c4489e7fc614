#include "core/document/source_proof.h"

#include "core/base/progress.h"
#include "core/base/remote_files.h"
#include "core/formats/gzip.h"

namespace tensorloupe {
namespace {

constexpr int64_t kCrcPiece = int64_t{1} << 20;
constexpr int64_t kSampledPieces = 256;

// Of every piece, or of a few hundred that are spread evenly.
uint32_t crc_of(const std::filesystem::path& path, bool is_sampled) {
  const InputFile file(path);
  const int64_t step = kCrcPiece * (is_sampled ? file.size() / kCrcPiece / kSampledPieces + 1 : 1);
  std::vector<std::byte> piece;
  uint32_t crc = 0;
  for (int64_t at = 0; at < file.size(); at += step) {
    report_progress(at, file.size());
    piece.resize(std::min(kCrcPiece, file.size() - at));
    file.read(at, piece);
    crc = add_to_crc(crc, piece);
  }
  return crc;
}

}  // namespace

Json proof_of_sources(const Document& document, Proof proof) {
  Json files = Json::array();
  for (const auto& [path, stamp] : document.stamps()) {
    const ProgressScope scope(std::ssize(files), 1, std::ssize(document.stamps()));
    Json entry{{"name", path.filename().string()}, {"bytes", stamp[2]}};
    if (is_stand_in(path)) {
      entry["version"] = StandIn::at(path).version;
    } else if (proof == Proof::stamps) {
      entry["stamp"] = stamp;
    } else if (stamp != FileStamp{} && stamp_of(path) == stamp) {
      entry[proof == Proof::samples ? "sampled_crc32" : "crc32"] = crc_of(path, proof == Proof::samples);
    }
    files.push_back(std::move(entry));
  }
  return files;
}

std::string first_changed_source(const Document& document, const Json& proof) {
  for (const auto& [path, stamp] : document.stamps()) {
    std::string name = path.filename().string();
    const auto entry = std::ranges::find_if(proof, [&](const Json& each) { return each.at("name") == name; });
    if (entry == proof.end() || entry->at("bytes") != stamp[2]) return name;
    const bool is_same = is_stand_in(path)          ? entry->value("version", "") == StandIn::at(path).version
                         : entry->contains("stamp") ? entry->at("stamp") == Json(stamp)
                         : entry->contains("crc32")
                             ? entry->at("crc32") == crc_of(path, false)
                             : entry->contains("sampled_crc32") && entry->at("sampled_crc32") == crc_of(path, true);
    if (!is_same || stamp_of(path) != stamp) return name;
  }
  return "";
}

}  // namespace tensorloupe
