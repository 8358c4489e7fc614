#include <mutex>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/formats/distributed/chunks.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/findings.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/rebuild.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

using torch::Value;

// A chunk is a whole file of its own, which is parsed only when its values are wanted.
class ChunkReader {
 public:
  ChunkReader(SharedFile file, StoredElements expected) : file_(std::move(file)), expected_(std::move(expected)) {}

  void read(int64_t offset, std::span<std::byte> out) {
    download(opened(), offset / element_size(expected_.dtype), out);
  }

 private:
  Tensor opened() {
    const std::scoped_lock lock(mutex_);
    if (!tensor_) {
      const TensorFile contents =
          kZipReader.recognizes(first_bytes_of(*file_)) ? kZipReader.read(file_) : kSafetensorsReader.read(file_);
      if (contents.tensors.size() != 1 || contents.tensors[0].tensor.dtype != expected_.dtype ||
          contents.tensors[0].tensor.layout.shape != expected_.shape)
        fail("its chunk is not the {} {} that .metadata gives", dtype_name(expected_.dtype),
             shape_text(expected_.shape));
      tensor_ = contents.tensors[0].tensor;
    }
    return TensorCache(Device::cpu, TensorCache::Limits{0, kCpuSlab}).open(*tensor_, TensorCache::Use::in_part);
  }

  SharedFile file_;
  StoredElements expected_;
  std::mutex mutex_;
  std::optional<LazyTensor> tensor_;
};

class CheckpointReader {
 public:
  explicit CheckpointReader(const SharedFile& listing)
      : listing_(listing), cursor_(listing, 0), pickle_(listing, cursor_) {}

  TensorFile run() && {
    const Value& places = pickle_.root().attribute("storage_data");
    for (size_t i = 0; i + 1 < places.items.size(); i += 2) {
      const Value& key = places.item(i);
      const Value* origin = key.state != nullptr ? key.state->find("offset") : nullptr;
      if (origin != nullptr && origin->kind != Value::Kind::none)
        places_[{key.attribute("fqn").text, origin->integers()}] = &places.item(i + 1);
    }
    const Value& entries = pickle_.root().attribute("state_dict_metadata");
    for (size_t i = 0; i + 1 < entries.items.size(); i += 2) {
      report_progress(static_cast<int64_t>(i), std::ssize(entries.items));
      const std::string_view name = entries.item(i).text;
      if (!entries.item(i + 1).callee_name().ends_with(".TensorStorageMetadata")) continue;
      try {
        result_.tensors.push_back(tensor_of(name, entries.item(i + 1)));
      } catch (const Error& reason) {
        skip_tensor(result_, *listing_, name, reason.what());
      }
      if (chunks_listed_ > kMostPickled) fail("it repeats its chunks too often");
      check_tensor_count(std::ssize(result_.tensors));
    }
    for (const auto& entry : files_) result_.parts.push_back(listing_->path().parent_path() / entry.first);
    result_.parts.push_back(listing_->path());
    result_.partly_read = listing_->path();
    return std::move(result_);
  }

 private:
  NamedTensor tensor_of(std::string_view name, const Value& entry) {
    const Value* properties = entry.attribute("properties").state;
    if (properties == nullptr) fail("it has no type");
    const DType dtype = torch::dtype_named(properties->item(0).text);
    const Shape shape = entry.attribute("size").integers();
    element_count(shape);
    std::vector<Chunk> chunks;
    chunks_listed_ += std::ssize(entry.attribute("chunks").items);
    for (const Value* chunk : entry.attribute("chunks").items) {
      const Index origin = chunk->attribute("offsets").integers();
      if (const auto place = places_.find({name, origin}); place != places_.end())
        chunks.push_back(chunk_at(*place->second, origin, {dtype, chunk->attribute("sizes").integers()}, name));
    }
    return tensor_of_chunks(std::string(name), dtype, shape, std::move(chunks), listing_->path());
  }

  Chunk chunk_at(const Value& place, const Index& origin, const StoredElements& stored, std::string_view name) {
    const std::string file_name(place.attribute("relative_path").text);
    if (const Value* transforms = place.state->find("transform_descriptors");
        transforms != nullptr && !transforms->items.empty())
      fail("its chunks are compressed or encrypted");
    const int64_t offset = place.attribute("offset").integer();
    const int64_t length = place.attribute("length").integer();
    const int64_t bytes = packed_bytes(stored.dtype, element_count(stored.shape));
    if (offset < 0 || offset > kLargestOffset || length < 0 || length > kLargestOffset)
      fail("a chunk lies outside any file");
    // They are named __RANK_NUMBER.distcp.
    const std::string_view number = std::string_view(file_name).substr(std::min<size_t>(2, file_name.size()));
    Chunk chunk{origin, {}, parse_integer(number.substr(0, number.find('_'))).value_or(0)};
    const SharedFile& file = file_named(file_name);
    if (!file) {
      chunk.tensor = damaged_tensor(
          stored, {tensor_context(*listing_, name), fmt("a chunk is missing, with the file {}", printable(file_name))});
    } else if (offset + length > file->size() || length < bytes) {
      chunk.tensor = damaged_tensor(
          stored, cut_short(*file, name, std::max(length, bytes), std::min(length, file->size() - offset)));
    } else if (length == bytes) {
      chunk.tensor = elements_at(file, offset, stored, name);
    } else {
      const auto reader = std::make_shared<ChunkReader>(part_of_file(file, {offset, offset + length}), stored);
      chunk.tensor = lazy_elements(stored, SeekableSource{std::bind_front(&ChunkReader::read, reader)},
                                   tensor_context(*file, name), {});
    }
    return chunk;
  }

  // Null if it is not there.
  const SharedFile& file_named(const std::string& name) {
    if (const auto known = files_.find(name); known != files_.end()) return known->second;
    check_inside_folder(name);
    const std::filesystem::path path = listing_->path().parent_path() / name;
    std::error_code ignored;
    return files_[name] = std::filesystem::exists(path, ignored) ? std::make_shared<const InputFile>(path) : nullptr;
  }

  SharedFile listing_;
  Cursor cursor_;
  torch::Pickle pickle_;
  std::map<std::pair<std::string_view, Index>, const Value*> places_;
  std::map<std::string, SharedFile> files_;
  int64_t chunks_listed_ = 0;
  TensorFile result_{"pytorch-distributed"};
};

}  // namespace

TensorFile read_distributed_checkpoint(const SharedFile& listing) {
  return in_context(kCheckpointListing, [&] { return CheckpointReader(listing).run(); });
}

}  // namespace tensorloupe
