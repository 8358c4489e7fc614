#include "core/formats/json/tree.h"

#include <algorithm>
#include <charconv>

#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/json/byte_lists.h"
#include "core/formats/json/stored_fields.h"

namespace tensorloupe {
namespace {

class ByteListReader {
 public:
  ByteListReader(const SharedFile& file, const Payload& payload) : cursor_(file, payload.offset), left_(payload.count) {
    cursor_.expect('[');
  }

  void operator()(std::span<std::byte> out) {
    while (!out.empty()) {
      std::string_view text = cursor_.available();
      const size_t before = text.size();
      // The last has no comma after it.
      const size_t taken = take_plain_bytes(text, out.first(std::min<size_t>(out.size(), left_ - 1)));
      cursor_.skip(static_cast<int64_t>(before - text.size()));
      left_ -= static_cast<int64_t>(taken);
      out = out.subspan(taken);
      if (out.empty()) return;
      out.front() = take_byte();
      out = out.subspan(1);
    }
  }

 private:
  std::byte take_byte() {
    const std::string_view text = cursor_.take_scalar();
    uint8_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) fail_as_byte(text);
    cursor_.expect(--left_ > 0 ? ',' : ']');
    return std::byte{value};
  }

  Cursor cursor_;
  int64_t left_;
};

// What a {"bytes": [...]} object becomes when nlohmann/json parses it and writes it again as MessagePack.
Blob blob_from_list(const Json& object) {
  auto bytes = std::make_shared<const std::vector<uint8_t>>(byte_list_of(object));
  const auto open = [bytes]() -> ByteReader {
    return [bytes, next = bytes->begin()](std::span<std::byte> out) mutable {
      next = std::ranges::copy_n(next, std::ssize(out), reinterpret_cast<uint8_t*>(out.data())).in;
    };
  };
  return {std::ssize(*bytes), open, std::nullopt};
}

}  // namespace

Json JsonTree::add_payload(const Payload& payload) {
  payloads.push_back(payload);
  return Json::binary({}, payloads.size() - 1);
}

const Payload* JsonTree::payload_at(const Json& node) const {
  return node.is_binary() ? &payloads.at(node.get_binary().subtype()) : nullptr;
}

Blob JsonTree::blob_at(const Json& node) const {
  const Payload* payload = payload_at(node);
  if (payload != nullptr && payload->form == Payload::Form::binary) {
    return {payload->count, file_range(file, payload->offset), file->offset_on_disk(payload->offset)};
  }
  if (payload != nullptr && payload->form == Payload::Form::byte_list) {
    return {payload->count, [from = file, list = *payload] { return ByteReader(ByteListReader(from, list)); },
            std::nullopt};
  }
  return blob_from_list(node);
}

}  // namespace tensorloupe
