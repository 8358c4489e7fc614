#include <bit>

#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/json/tree.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

// Unlike nlohmann's reader, this one leaves binary values in the file.
class MsgpackReader {
 public:
  explicit MsgpackReader(JsonTree& tree) : tree_(tree), cursor_(tree.file, 0) {}

  void read() {
    try {
      value(tree_.root, 0);
      if (cursor_.bytes_left() > 0) fail("{} follow the MessagePack document", counted(cursor_.bytes_left(), "byte"));
    } catch (const Error& reason) {
      // Flax's arrays stand each for itself.
      if (!tree_.has_extensions) throw;
      tree_.cut_reason = reason.what();
    }
  }

 private:
  uint64_t big_endian(int bytes) {
    uint64_t number = 0;
    for (const char byte : cursor_.take(bytes)) number = (number << 8) | static_cast<uint8_t>(byte);
    return number;
  }

  int64_t length(int bytes) { return static_cast<int64_t>(big_endian(bytes)); }

  // In place, so that a failure leaves what came before it.
  void value(Json& out, int depth) {
    limits_.add_node(depth);
    const int tag = static_cast<uint8_t>(cursor_.take());
    if (tag >= 0x80 && tag < 0x90) return map(out, tag - 0x80, depth);
    if (tag >= 0x90 && tag < 0xA0) return array(out, tag - 0x90, depth);
    if (tag == 0xDC || tag == 0xDD) return array(out, length(2 << (tag - 0xDC)), depth);
    if (tag == 0xDE || tag == 0xDF) return map(out, length(2 << (tag - 0xDE)), depth);
    if (tag >= 0xC7 && tag <= 0xC9) return extension(out, length(1 << (tag - 0xC7)), depth);
    if (tag >= 0xD4 && tag <= 0xD8) return extension(out, 1 << (tag - 0xD4), depth);
    out = scalar(tag);
  }

  // Flax's three kinds hold MessagePack again.
  void extension(Json& out, int64_t bytes, int depth) {
    const int kind = static_cast<uint8_t>(cursor_.take());
    if (kind < 1 || kind > 3)
      fail("MessagePack extension {} at byte {} is not supported", kind, with_commas(cursor_.offset() - 1));
    const int64_t end = cursor_.offset() + bytes;
    Json inner;
    value(inner, depth + 1);
    if (cursor_.offset() != end)
      fail("the MessagePack extension that ends at byte {} has the wrong length", with_commas(end));
    tree_.has_extensions = true;
    out = kind == 2 ? std::move(inner) : Json{{kExtensionKey, std::move(inner)}};
  }

  Json scalar(int tag) {
    if (tag < 0x80 || tag >= 0xE0) return static_cast<int8_t>(tag);
    if (tag < 0xC0) return cursor_.take(tag - 0xA0);
    if (tag == 0xC0) return nullptr;
    if (tag == 0xC2 || tag == 0xC3) return tag == 0xC3;
    if (tag >= 0xC4 && tag <= 0xC6) return binary(length(1 << (tag - 0xC4)));
    if (tag == 0xCA) return float_from_bits(big_endian(4));
    if (tag == 0xCB) return std::bit_cast<double>(big_endian(8));
    if (tag >= 0xCC && tag <= 0xCF) return big_endian(1 << (tag - 0xCC));
    if (tag >= 0xD0 && tag <= 0xD3) return sign_extended(big_endian(1 << (tag - 0xD0)), 8 << (tag - 0xD0));
    if (tag >= 0xD9 && tag <= 0xDB) return cursor_.take(length(1 << (tag - 0xD9)));
    fail("MessagePack tag {:#x} at byte {} is not supported", tag, with_commas(cursor_.offset() - 1));
  }

  Json binary(int64_t bytes) {
    const int64_t offset = cursor_.offset();
    cursor_.skip(bytes);
    return tree_.add_payload({Payload::Form::binary, offset, offset + bytes, bytes});
  }

  void array(Json& list, int64_t count, int depth) {
    list = Json::array();
    for (int64_t i = 0; i < count; ++i) value(list.emplace_back(), depth + 1);
  }

  void map(Json& object, int64_t count, int depth) {
    object = Json::object();
    for (int64_t i = 0; i < count; ++i) {
      Json key;
      value(key, depth + 1);
      if (!key.is_string()) fail("the MessagePack key before byte {} is not a string", with_commas(cursor_.offset()));
      const auto& name = key.get_ref<const std::string&>();
      if (object.contains(name)) fail("the key {} appears twice", in_quotes(name));
      value(object[name], depth + 1);
    }
  }

  JsonTree& tree_;
  Cursor cursor_;
  TreeLimits limits_;
};

}  // namespace

JsonTree read_msgpack_tree(const SharedFile& file) {
  JsonTree tree{file};
  MsgpackReader(tree).read();
  return tree;
}

}  // namespace tensorloupe
