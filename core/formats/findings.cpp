#include "core/formats/findings.h"

#include <unordered_map>

#include "core/base/name_index.h"
#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {

void add_caveat(TensorFile& result, Caveat::Kind kind, const std::string& text) {
  result.caveats.push_back({kind, text});
  result.notes.push_back(text);
}

void note_guessed_type(TensorFile& result, DType guess, const std::string& text) {
  if (!text.empty())
    guess == DType::u8 ? add_caveat(result, Caveat::Kind::unknown_type, text) : result.notes.push_back(text);
}

void skip_tensor(TensorFile& result, const InputFile& file, std::string_view name, std::string_view reason) {
  check_tensor_count(++result.skipped_tensors);
  add_caveat(result, Caveat::Kind::left_out, fmt("skipped {}: {}", in_quotes(name), reason));
  result.partly_read = file.path();
}

void note_ignored_bytes(TensorFile& result, const InputFile& file, int64_t bytes, std::string_view where) {
  if (bytes <= 0) return;
  add_caveat(result, Caveat::Kind::left_out, fmt("ignored {} {}", counted(bytes, "byte"), where));
  result.partly_read = file.path();
}

void note_incomplete(TensorFile& result, const InputFile& file, const std::string& reason) {
  result.incomplete = reason;
  result.notes.insert(result.notes.begin(), reason);
  result.partly_read = file.path();
}

void note_damage(TensorFile& result) {
  const NamedTensor* first = nullptr;
  int64_t damaged = 0;
  int64_t cut = 0;
  int64_t missing = 0;
  for (const NamedTensor& named : result.tensors) {
    const Damage* damage = named.tensor.storage->damage();
    if (damage == nullptr) continue;
    ++damaged;
    cut += damage->missing_bytes > 0 ? 1 : 0;
    missing = saturating_sum(missing, damage->missing_bytes);
    if (first == nullptr && damage->missing_bytes == 0) first = &named;
  }
  if (damaged > 0) result.partly_read = result.source;
  const std::string total = counted(std::ssize(result.tensors), "tensor");
  if (first != nullptr) {
    result.notes.insert(result.notes.begin(), fmt("{} of {} cannot be read; {}: {}", with_commas(damaged - cut), total,
                                                  in_quotes(first->name), first->tensor.storage->damage()->reason));
  }
  if (cut > 0) {
    result.notes.insert(result.notes.begin(),
                        fmt("{} of {} {} cut short, by {} in all; the download or save may be unfinished",
                            with_commas(cut), total, cut == 1 ? "is" : "are", counted(missing, "byte")));
  }
}

void make_names_unique(TensorFile& result) {
  NameIndex taken(2 * result.tensors.size());
  std::vector<NamedTensor*> twins;
  for (NamedTensor& named : result.tensors) {
    if (!taken.add(named.name)) twins.push_back(&named);
  }
  std::unordered_map<std::string, int64_t> numbers;
  for (NamedTensor* twin : twins) {
    int64_t& number = numbers.try_emplace(twin->name, 1).first->second;
    std::string name;
    do {
      name = fmt("{} ({})", twin->name, ++number);
    } while (taken.find(name));
    result.notes.push_back(fmt("another tensor named {} is listed as {}", in_quotes(twin->name), in_quotes(name)));
    twin->name = std::move(name);
    taken.add(twin->name);
  }
}

void add_metadata_list(TensorFile& result, const std::string& key, std::vector<std::string> items) {
  constexpr int64_t kMostInFull = 32;
  constexpr int64_t kBeginning = 8;
  const int64_t count = std::ssize(items);
  if (count <= kMostInFull) {
    result.metadata[key] = "[" + join(items, ", ") + "]";
    return;
  }
  const std::span beginning = std::span(items).first(kBeginning);
  result.metadata[key] = fmt("[{}, … {} in all]", join(beginning, ", "), with_commas(count));
  result.long_lists[key] = std::make_shared<const std::vector<std::string>>(std::move(items));
}

std::string quoted_item(std::string_view text) {
  std::string item = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') item += '\\';
    item += c;
  }
  return item + '"';
}

std::string nested_name(std::string_view outer, std::string_view inner) {
  if (std::ssize(outer) + std::ssize(inner) > kLongestName)
    fail("a name is longer than {}", counted(kLongestName, "byte"));
  return std::string(outer).append(outer.empty() ? "" : ".").append(inner);
}

}  // namespace tensorloupe
