#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/pickle.h"

namespace tensorloupe::torch {
namespace {

// Protocol 2 has no bytes, so it writes each as the character with that number.
ByteSource latin1_bytes(const SharedFile& file, const Value& text, int64_t bytes) {
  return [file, offset = text.number, end = text.number + text.length, bytes]() -> ByteReader {
    return [cursor = Cursor(file, offset), end, left = bytes](std::span<std::byte> out) mutable {
      for (std::byte& byte : out) {
        const auto lead = static_cast<uint8_t>(cursor.take());
        if (lead >= 0x80 && lead != 0xC2 && lead != 0xC3) fail("its pickled data is not Latin-1 text");
        byte = static_cast<std::byte>(lead < 0x80 ? lead : (lead << 6) | (cursor.take() & 0x3F));
      }
      left -= std::ssize(out);
      if (cursor.offset() > end || (left == 0 && cursor.offset() < end)) fail("its pickled data has the wrong length");
    };
  };
}

}  // namespace

int64_t Value::integer() const {
  if (kind != Kind::integer && kind != Kind::boolean) fail("the pickle has something else where an integer belongs");
  return number;
}

double Value::real() const {
  return kind == Kind::real ? std::bit_cast<double>(number) : static_cast<double>(integer());
}

std::vector<int64_t> Value::integers() const {
  const Value& sequence = callee_name() == "torch.Size" ? argument(0) : *this;
  if (!sequence.is_sequence()) fail("the pickle has something else where a shape or strides belong");
  if (sequence.items.size() > kMaxRank) fail("{} axes are more than the {} supported", sequence.items.size(), kMaxRank);
  std::vector<int64_t> numbers;
  numbers.reserve(sequence.items.size());
  for (const Value* value : sequence.items) numbers.push_back(value->integer());
  return numbers;
}

const Value& Value::item(size_t index) const {
  if (index >= items.size())
    fail("the pickle gives {} where at least {} belong", counted(std::ssize(items), "value"), index + 1);
  return *items[index];
}

const Value* Value::find(std::string_view key) const {
  for (size_t i = 0; has_pairs && i + 1 < items.size(); i += 2) {
    if (items[i]->kind == Kind::text && items[i]->text == key) return items[i + 1];
  }
  return nullptr;
}

const Value& Value::attribute(std::string_view name) const {
  constexpr size_t kMostItems = 256;
  const Value* value = state != nullptr && state->items.size() <= kMostItems ? state->find(name) : nullptr;
  if (value == nullptr) fail("the pickle lacks {}", in_quotes(name));
  return *value;
}

std::string_view Value::callee_name() const {
  return callee != nullptr && callee->kind == Kind::global ? callee->text : std::string_view();
}

const Value& Value::argument(size_t index) const {
  if (arguments == nullptr) fail("the pickle has something else where a call belongs");
  return arguments->item(index);
}

ByteSource Pickle::bytes_of(const Value& value, int64_t bytes) const {
  const bool is_wrapped = value.callee_name().ends_with(".bytearray") && value.argument_count() == 1;
  const Value& inner = is_wrapped ? value.argument(0) : value;
  const bool is_encoded = inner.callee_name() == "_codecs.encode" || inner.argument_count() == 2;
  const Value& data = is_encoded ? inner.argument(0) : inner;
  if (bytes == 0 && data.length == 0) return file_range(file_, 0);
  if (data.kind != Value::Kind::bytes && data.kind != Value::Kind::text) fail("its data is not in the pickle as bytes");
  if (data.length < bytes || data.length > (data.is_utf8 ? 2 * bytes : bytes))
    fail("it takes {}, but the pickle gives it {}", counted(bytes, "byte"), with_commas(data.length));
  return data.is_utf8 ? latin1_bytes(file_, data, bytes) : file_range(file_, data.number);
}

}  // namespace tensorloupe::torch
