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

  Json document() {
    Json root = value(0);
    if (cursor_.bytes_left() > 0) fail("{} follow the MessagePack document", counted(cursor_.bytes_left(), "byte"));
    return root;
  }

 private:
  uint64_t big_endian(int bytes) {
    uint64_t number = 0;
    for (const char byte : cursor_.take(bytes)) number = (number << 8) | static_cast<uint8_t>(byte);
    return number;
  }

  int64_t length(int bytes) { return static_cast<int64_t>(big_endian(bytes)); }

  Json value(int depth) {
    limits_.add_node(depth);
    const int tag = static_cast<uint8_t>(cursor_.take());
    if (tag < 0x80 || tag >= 0xE0) return static_cast<int8_t>(tag);
    if (tag < 0x90) return map(tag - 0x80, depth);
    if (tag < 0xA0) return array(tag - 0x90, depth);
    if (tag < 0xC0) return cursor_.take(tag - 0xA0);
    if (tag == 0xC0) return nullptr;
    if (tag == 0xC2 || tag == 0xC3) return tag == 0xC3;
    if (tag >= 0xC4 && tag <= 0xC6) return binary(length(1 << (tag - 0xC4)));
    if (tag == 0xCA) return float_from_bits(big_endian(4));
    if (tag == 0xCB) return std::bit_cast<double>(big_endian(8));
    if (tag >= 0xCC && tag <= 0xCF) return big_endian(1 << (tag - 0xCC));
    if (tag >= 0xD0 && tag <= 0xD3) return sign_extended(big_endian(1 << (tag - 0xD0)), 8 << (tag - 0xD0));
    if (tag >= 0xD9 && tag <= 0xDB) return cursor_.take(length(1 << (tag - 0xD9)));
    if (tag == 0xDC || tag == 0xDD) return array(length(2 << (tag - 0xDC)), depth);
    if (tag == 0xDE || tag == 0xDF) return map(length(2 << (tag - 0xDE)), depth);
    fail("MessagePack tag {:#x} at byte {} is not supported", tag, with_commas(cursor_.offset() - 1));
  }

  Json binary(int64_t bytes) {
    const int64_t offset = cursor_.offset();
    cursor_.skip(bytes);
    return tree_.add_payload({Payload::Form::binary, offset, offset + bytes, bytes});
  }

  Json array(int64_t count, int depth) {
    Json list = Json::array();
    for (int64_t i = 0; i < count; ++i) list.push_back(value(depth + 1));
    return list;
  }

  Json map(int64_t count, int depth) {
    Json object = Json::object();
    for (int64_t i = 0; i < count; ++i) {
      const Json key = value(depth + 1);
      if (!key.is_string()) fail("the MessagePack key before byte {} is not a string", with_commas(cursor_.offset()));
      const auto& name = key.get_ref<const std::string&>();
      if (object.contains(name)) fail("the key {} appears twice", in_quotes(name));
      object[name] = value(depth + 1);
    }
    return object;
  }

  JsonTree& tree_;
  Cursor cursor_;
  TreeLimits limits_;
};

}  // namespace

JsonTree read_msgpack_tree(const SharedFile& file) {
  JsonTree tree{file};
  tree.root = MsgpackReader(tree).document();
  return tree;
}

}  // namespace tensorloupe
