#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/shards.h"
#include "core/formats/stored_elements.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace gguf {
namespace {

struct Entry {
  std::string name;
  Shape shape;
  uint32_t type;
  int64_t offset;
};

Entry take_entry(Cursor& cursor, std::endian order) {
  check_header_size(cursor.offset());
  Entry entry{take_string(cursor, order, kLongestName)};
  const auto rank = cursor.take_number<uint32_t>(order);
  if (rank > kMaxRank) fail("tensor {} has {} axes; {} is the most", in_quotes(entry.name), rank, kMaxRank);
  entry.shape.resize(rank);
  for (size_t axis = rank; axis-- > 0;) entry.shape[axis] = cursor.take_number<int64_t>(order);
  entry.type = cursor.take_number<uint32_t>(order);
  entry.offset = cursor.take_number<int64_t>(order);
  if (entry.offset < 0 || entry.offset > kLargestOffset)
    fail("tensor {} has the offset {}", in_quotes(entry.name), entry.offset);
  return entry;
}

LazyTensor tensor_of(const SharedFile& file, const Entry& entry, int64_t data_start, std::endian order) {
  const std::optional<DType> dtype = type_with_id(entry.type);
  if (!dtype) fail("ggml type {} is unknown or retired", entry.type);
  const bool has_blocks = is_block_type(*dtype);
  if (has_blocks) check_whole_blocks(*dtype, entry.shape);
  const bool is_big = order == std::endian::big;
  LazyTensor tensor = elements_at(file, data_start + entry.offset,
                                  {*dtype, entry.shape, Order::row_major, is_big && !has_blocks}, entry.name);
  if (is_big && has_blocks)
    tensor.storage =
        with_swapped_fields({tensor.storage, DType::u8, Layout::dense({tensor.file_bytes()})}, *dtype).storage;
  return tensor;
}

// Tensors that overlap are read as the header says, but one of them cannot be right.
void check_places(std::vector<std::pair<Reach, const std::string*>> places, TensorFile& result) {
  std::ranges::sort(places, {}, [](const auto& place) { return place.first.first; });
  const auto clash =
      std::ranges::adjacent_find(places, [](const auto& a, const auto& b) { return a.first.meets(b.first); });
  if (clash != places.end())
    add_caveat(
        result, Caveat::Kind::overlap,
        fmt("tensors {} and {} overlap in the file", in_quotes(*clash->second), in_quotes(*(clash + 1)->second)));
}

TensorFile read_part(const SharedFile& file, Split& split) {
  const std::string start = first_bytes_of(*file);
  refuse_placeholder(start);
  if (!start.starts_with(kMagic))
    fail("its {} are not GGUF; the download may have failed", counted(file->size(), "byte"));
  Cursor cursor(file, 0);
  cursor.skip(kMagic.size());
  const auto source = std::make_shared<Source>();
  if ((cursor.take_number<uint32_t>() & 0xFFFF) == 0) source->order = std::endian::big;
  cursor.seek(kMagic.size());
  const std::endian order = source->order;
  source->version = cursor.take_number<uint32_t>(order);
  if (source->version != 2 && source->version != 3)
    fail("GGUF version {} is not supported, only 2 and 3", source->version);
  constexpr int64_t kLeastEntry = 13;
  const int64_t count = cursor.checked_count(cursor.take_number<uint64_t>(order), 1, "the number of tensors");
  check_tensor_count(count);
  const int64_t keys = cursor.checked_count(cursor.take_number<uint64_t>(order), kLeastEntry, "the number of keys");

  TensorFile result{.format = "gguf", .gguf = source};
  split = in_context("GGUF metadata", [&] { return read_metadata(cursor, *file, keys, *source, result); });
  std::vector<Entry> entries;
  in_context("GGUF tensor list", [&] {
    while (std::ssize(entries) < count) entries.push_back(take_entry(cursor, order));
  });

  const auto aligned = [&](int64_t offset) { return divide_up(offset, source->alignment) * source->alignment; };
  const int64_t data_start = aligned(cursor.offset());
  int64_t end = 0;
  std::vector<std::pair<Reach, const std::string*>> places;
  for (const Entry& entry : entries) {
    try {
      result.tensors.push_back({entry.name, tensor_of(file, entry, data_start, order)});
    } catch (const Error& reason) {
      skip_tensor(result, *file, entry.name, reason.what());
      continue;
    }
    const Reach place{entry.offset, entry.offset + result.tensors.back().tensor.file_bytes()};
    if (place.length() > 0) places.emplace_back(place, &entry.name);
    end = std::max(end, place.end);
  }
  check_places(std::move(places), result);
  if (result.skipped_tensors == 0)
    note_ignored_bytes(result, *file, file->size() - data_start - aligned(end), "after the last tensor");
  make_names_unique(result);
  for (const NamedTensor& named : result.tensors) source->tensor_order.push_back(named.name);
  return result;
}

// NAME-00001-of-00003.gguf and its siblings. Empty if the file is not named so.
std::vector<std::filesystem::path> split_paths(const std::filesystem::path& path, const Split& split) {
  constexpr int64_t kMostSplits = 65535;
  if (split.count > kMostSplits || split.number < 0 || split.number >= split.count) return {};
  const auto numbered = [&](int64_t number) { return fmt("-{:05}-of-{:05}", number + 1, split.count); };
  const std::string name = path.filename().string();
  const size_t at = name.rfind(numbered(split.number));
  std::vector<std::filesystem::path> paths;
  for (int64_t number = 0; at != std::string::npos && number < split.count; ++number)
    paths.push_back(path.parent_path() / std::string(name).replace(at, numbered(0).size(), numbered(number)));
  return paths;
}

TensorFile read(const SharedFile& file) {
  Split split;
  TensorFile opened = read_part(file, split);
  if (split.count <= 1) return opened;
  const std::vector<std::filesystem::path> paths = split_paths(file->path(), split);
  if (paths.empty()) {
    note_incomplete(
        opened, *file,
        fmt("this is one of {} parts, and the others are missing unless all are named like NAME-00001-of-{:05}.gguf",
            split.count, split.count));
    opened.misses_a_shard = true;
    return opened;
  }
  TensorFile whole;
  std::shared_ptr<Source> source;
  for (size_t number = 0; number < paths.size(); ++number) {
    add_shard(whole, paths[number], [&](const SharedFile& shard) {
      Split its;
      TensorFile part = read_part(shard, its);
      if (std::cmp_not_equal(its.number, number) || its.count != split.count)
        fail("it is not the part that its name says");
      if (!source) source = std::make_shared<Source>(*part.gguf);
      return part;
    });
  }
  if (!source) throw Error(whole.incomplete);
  source->tensor_order.clear();
  for (const NamedTensor& named : whole.tensors) source->tensor_order.push_back(named.name);
  whole.gguf = source;
  return whole;
}

}  // namespace
}  // namespace gguf

const FormatReader kGgufReader{[](std::string_view start) { return start.starts_with(gguf::kMagic); }, gguf::read};

}  // namespace tensorloupe
