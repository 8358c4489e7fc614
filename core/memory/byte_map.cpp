#include "core/memory/byte_map.h"

#include <algorithm>
#include <array>

#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::optional<Reach> bytes_in_file(const LazyTensor& tensor) {
  const std::optional<int64_t> start = tensor.storage->file_offset();
  if (!start) return std::nullopt;
  Reach bytes = tensor.byte_reach();
  if (const int bits = info(tensor.dtype).encoding.bits; bits < 8)
    bytes = {bytes.first * bits / 8, divide_up(bytes.end * bits, 8)};
  return Reach{*start + bytes.first, *start + bytes.end};
}

template <class Place>
ByteMap map_of(const TensorFile& file, ByteMap map, Place place) {
  for (size_t tensor = 0; tensor < file.tensors.size(); ++tensor) {
    const NamedTensor& named = file.tensors[tensor];
    const std::optional<Reach> bytes = place(named);
    if (!bytes || bytes->length() == 0) continue;
    map.pieces.push_back({tensor, named.name,
                          fmt("{} {}", info(named.tensor.dtype).name, shape_text(named.tensor.layout.shape)), *bytes});
    map.bytes = std::max(map.bytes, bytes->end);
  }
  std::ranges::stable_sort(map.pieces, {}, [](const ByteMap::Piece& piece) { return piece.bytes.first; });
  std::array<int64_t, ByteMap::kMostLanes> ends{};
  for (ByteMap::Piece& piece : map.pieces) {
    while (piece.lane + 1 < ByteMap::kMostLanes && ends.at(piece.lane) > piece.bytes.first) ++piece.lane;
    ends.at(piece.lane) = std::max(ends.at(piece.lane), piece.bytes.end);
    map.lanes = std::max(map.lanes, piece.lane + 1);
  }
  return map;
}

}  // namespace

std::vector<ByteMap> maps_around(const TensorFile& file, const TensorFile* on_disk, size_t tensor) {
  const NamedTensor& own = file.tensors[tensor];
  std::vector<ByteMap> maps;
  if (on_disk != nullptr && tensor < on_disk->tensors.size() && bytes_in_file(on_disk->tensors[tensor].tensor)) {
    const std::filesystem::path& path = own.part < file.parts.size() ? file.parts[own.part] : file.source;
    maps.push_back(map_of(
        *on_disk, {"File " + path.filename().string(), "header and padding"},
        [&](const NamedTensor& named) { return named.part == own.part ? bytes_in_file(named.tensor) : std::nullopt; }));
  }
  ByteMap allocation =
      map_of(file, {"Allocation", "unused", own.tensor.storage->bytes()}, [&](const NamedTensor& named) {
        return named.tensor.storage == own.tensor.storage ? std::optional(named.tensor.byte_reach()) : std::nullopt;
      });
  if (maps.empty() || allocation.pieces.size() > 1) maps.push_back(std::move(allocation));
  return maps;
}

}  // namespace tensorloupe
