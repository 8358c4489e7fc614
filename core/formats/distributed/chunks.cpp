#include "core/formats/distributed/chunks.h"

#include <algorithm>

#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/store/rebuilds.h"

namespace tensorloupe {
namespace {

Reach reach_along(const Chunk& chunk, size_t axis) {
  return {chunk.origin[axis], chunk.origin[axis] + chunk.tensor.layout.shape[axis]};
}

std::string chunk_text(const Chunk& chunk) {
  return fmt("rank {}'s chunk of {} at [{}]", chunk.rank, shape_text(chunk.tensor.layout.shape),
             join(chunk.origin, ", "));
}

// They are in the order of their origins.
void check_tiling(DType dtype, const Shape& shape, std::span<const Chunk> chunks) {
  constexpr size_t kMostChunks = 16'384;
  if (chunks.size() > kMostChunks) fail("it is in over {} chunks", with_commas(kMostChunks));
  for (const Chunk& chunk : chunks) {
    bool fits = chunk.tensor.dtype == dtype && chunk.origin.size() == shape.size() &&
                chunk.tensor.layout.shape.size() == shape.size();
    for (size_t axis = 0; fits && axis < shape.size(); ++axis)
      fits = chunk.origin[axis] >= 0 && chunk.origin[axis] <= shape[axis] - chunk.tensor.layout.shape[axis];
    if (!fits) fail("{} does not fit {} {}", chunk_text(chunk), dtype_name(dtype), shape_text(shape));
  }
  int64_t covered = 0;
  for (auto one = chunks.begin(); one != chunks.end(); ++one) {
    for (auto other = one + 1; other != chunks.end() && reach_along(*other, 0).meets(reach_along(*one, 0)); ++other) {
      bool meets = true;
      for (size_t axis = 1; axis < shape.size(); ++axis)
        meets = meets && reach_along(*one, axis).meets(reach_along(*other, axis));
      if (meets) fail("{} overlaps {}", chunk_text(*one), chunk_text(*other));
    }
    covered += one->tensor.layout.count();
  }
  if (const int64_t count = element_count(shape); covered < count)
    fail("a chunk is missing: no rank has {} of its {}", with_commas(count - covered), counted(count, "value"));
}

}  // namespace

const Chunking::Box* Chunking::box_of(const Index& index) const {
  const auto found = std::ranges::find_if(boxes, [&](const Box& box) {
    bool holds = index.size() == box.origin.size();
    for (size_t axis = 0; holds && axis < index.size(); ++axis)
      holds = index[axis] >= box.origin[axis] && index[axis] < box.origin[axis] + box.shape[axis];
    return holds;
  });
  return found == boxes.end() ? nullptr : &*found;
}

NamedTensor tensor_of_chunks(const std::string& name, DType dtype, const Shape& shape, std::vector<Chunk> chunks,
                             const std::filesystem::path& source) {
  const auto box = [](const Chunk& chunk) { return std::tie(chunk.origin, chunk.tensor.layout.shape); };
  std::erase_if(chunks, [](const Chunk& chunk) { return chunk.tensor.layout.count() == 0; });
  std::ranges::stable_sort(chunks, {}, box);
  chunks.erase(std::ranges::unique(chunks, {}, box).begin(), chunks.end());
  try {
    check_tiling(dtype, shape, chunks);
  } catch (const Error& reason) {
    const std::string context = fmt("{}: tensor {}", printable(address_or_path(source)), in_quotes(name));
    return {name, damaged_tensor({dtype, shape}, {context, reason.what()})};
  }
  if (chunks.size() == 1) return {name, chunks.front().tensor};
  auto chunking = std::make_shared<Chunking>(shape);
  std::vector<std::pair<Index, LazyTensor>> pieces;
  for (const Chunk& chunk : chunks) {
    chunking->boxes.push_back({chunk.origin, chunk.tensor.layout.shape, chunk.rank});
    pieces.emplace_back(chunk.origin, chunk.tensor);
  }
  return {.name = name, .tensor = placed_together(dtype, shape, pieces), .chunking = std::move(chunking)};
}

}  // namespace tensorloupe
