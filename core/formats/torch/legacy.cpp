// Files that are pickles from their first byte: what torch.save wrote before 1.6, and plain pickles of NumPy arrays.
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/contents.h"

namespace tensorloupe {
namespace torch {
namespace {

bool starts_pickle(std::string_view start) {
  return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

// The first pickle is one number, which protocol 1 writes in decimal.
bool starts_legacy(std::string_view start) {
  return start.starts_with("L119547037146038801333356L\n") ||
         (starts_pickle(start) &&
          start.substr(0, 32).find("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string_view::npos);
}

TensorFile read_legacy(const SharedFile& file) {
  Cursor cursor(file, 0);
  // The magic number, a version, and facts about the machine. The storages are little-endian whatever those say.
  for (int i = 0; i < 3; ++i) const Pickle preamble(file, cursor);
  const auto contents = std::make_shared<const Pickle>(file, cursor);
  const Pickle keys(file, cursor);

  const auto storages = storages_in(*contents);
  std::unordered_map<std::string_view, int64_t> offsets;
  int64_t position = cursor.offset();
  const int64_t start = position;
  int64_t end = file->size();
  for (const Value* key : keys.root().items) {
    const auto storage = storages.find(key->text);
    if (storage == storages.end()) fail("storage {} is listed, but nothing uses it", in_quotes(key->text));
    if (position + 8 > file->size()) break;
    cursor.seek(position);
    const auto count = cursor.take_number<int64_t>();
    if (count == 0 && storage->second.count > 0) {
      end = end_of_nonzero_bytes(*file, {start, position});
      break;
    }
    if (count != storage->second.count)
      fail("storage {} has {} elements at byte {}, but {} in the pickle", in_quotes(key->text), count, position,
           storage->second.count);
    offsets.emplace(key->text, position + 8);
    position += 8 + storage->second.bytes();
  }
  const auto place = [&](std::string_view key) -> StoragePlace {
    const auto found = offsets.find(key);
    const int64_t offset = found == offsets.end() ? file->size() : found->second;
    return {file_range(file, offset), std::max<int64_t>(end - offset, 0), file->offset_on_disk(offset), true};
  };
  TensorFile result{.format = "pytorch", .pickle = contents};
  add_contents(*contents, contents->root(), *file, {place}, "", result);
  if (offsets.size() == keys.root().items.size())
    note_ignored_bytes(result, *file, file->size() - position, "after the last storage");
  return result;
}

TensorFile read_plain(const SharedFile& file) {
  Cursor cursor(file, 0);
  const Pickle pickle(file, cursor);
  TensorFile result{"pickle"};
  const auto nowhere = [](std::string_view) -> StoragePlace {
    fail("its values lie outside this pickle; open the archive that it came from");
  };
  add_contents(pickle, pickle.root(), *file, {nowhere}, "", result);
  if (result.tensors.empty())
    fail("the pickle has no arrays{}", result.notes.empty() ? "" : "; " + result.notes.front());
  note_ignored_bytes(result, *file, cursor.bytes_left(), "after the pickle");
  return result;
}

}  // namespace
}  // namespace torch

const FormatReader kLegacyTorchReader{torch::starts_legacy, torch::read_legacy};
const FormatReader kPickleReader{torch::starts_pickle, torch::read_plain, true};

}  // namespace tensorloupe
