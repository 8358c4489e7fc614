#include <array>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/gguf/gguf.h"
#include "core/tensor/element.h"

namespace tensorloupe::gguf {
namespace {

class ValueReader {
 public:
  ValueReader(Cursor& cursor, std::endian order) : cursor_(cursor), order_(order) {}

  uint32_t take_type() {
    const auto type = cursor_.take_number<uint32_t>(order_);
    if (type >= kNumberTypes.size()) fail("value type {} is unknown", type);
    return type;
  }

  // Strings are in quotes inside a list.
  std::string take_value(uint32_t type, int depth) {
    check_header_size(cursor_.offset());
    if (type == kStringType) {
      std::string text = take_string(cursor_, order_, kLargestHeader);
      return depth > 0 ? quoted_item(text) : text;
    }
    if (type == kArrayType) return "[" + join(take_list(depth), ", ") + "]";
    const DType dtype = *kNumberTypes[type];
    std::string bytes = cursor_.take(element_size(dtype));
    if (order_ == std::endian::big) std::ranges::reverse(bytes);
    return to_text(Element::load(dtype, reinterpret_cast<const std::byte*>(bytes.data())));
  }

  std::vector<std::string> take_list(int depth) {
    check_nesting(depth);
    const uint32_t type = take_type();
    const int64_t count = cursor_.checked_count(cursor_.take_number<uint64_t>(order_), 1, "the length of a list");
    items_ += count;
    if (items_ > kMostValues) fail("the metadata has more than {} values", with_commas(kMostValues));
    std::vector<std::string> items;
    while (std::ssize(items) < count) items.push_back(take_value(type, depth + 1));
    return items;
  }

 private:
  Cursor& cursor_;
  std::endian order_;
  int64_t items_ = 0;
};

int64_t checked_alignment(uint32_t type, const std::string& text) {
  constexpr int64_t kLargest = 1 << 24;
  const int64_t alignment = parse_integer(text).value_or(0);
  if (type != kU32Type || alignment <= 0 || alignment > kLargest)
    fail("it must be a u32 from 1 to {}, not {}", with_commas(kLargest), in_quotes(text));
  return alignment;
}

}  // namespace

std::string take_string(Cursor& cursor, std::endian order, int64_t longest) {
  const int64_t length = cursor.checked_count(cursor.take_number<uint64_t>(order), 1, "the length of a string");
  if (length > longest)
    fail("a string of {} is too long; the limit is {}", counted(length, "byte"), with_commas(longest));
  return cursor.take(length);
}

Split read_metadata(Cursor& cursor, const InputFile& file, int64_t count, Source& source, TensorFile& result) {
  if (count > kMostTensors) fail("the metadata has more than {} keys", with_commas(kMostTensors));
  ValueReader values(cursor, source.order);
  Split split;
  for (int64_t i = 0; i < count; ++i) {
    report_progress(i, count);
    const int64_t start = cursor.offset();
    const std::string key = take_string(cursor, source.order, kLongestName);
    if (result.metadata.contains(key))
      result.notes.push_back(fmt("the key {} appears twice; the later is shown", in_quotes(key)));
    in_context("key " + in_quotes(key), [&] {
      const uint32_t type = values.take_type();
      if (type == kArrayType) {
        add_metadata_list(result, key, values.take_list(0));
      } else {
        result.metadata[key] = values.take_value(type, 0);
      }
      if (key == "general.alignment") source.alignment = checked_alignment(type, result.metadata[key]);
    });
    if (key == "split.no") split.number = parse_integer(result.metadata[key]).value_or(0);
    if (key == "split.count") split.count = parse_integer(result.metadata[key]).value_or(1);
    check_header_size(cursor.offset());
    source.entries.emplace_back(key, file.read_text(start, cursor.offset() - start));
  }
  if (split.count > 1)
    std::erase_if(source.entries, [](const auto& entry) { return entry.first.starts_with("split."); });
  return split;
}

}  // namespace tensorloupe::gguf
