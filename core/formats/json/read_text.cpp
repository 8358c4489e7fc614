#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/json/byte_lists.h"
#include "core/formats/json/tree.h"

namespace tensorloupe {
namespace {

// What is expected at a place in the document. Our values are at root → "tensors" → entry.
enum class Place : uint8_t { root, tensor_list, tensor, blob, elsewhere };

Place place_under(Place parent, std::string_view key) {
  if (parent == Place::root && key == "tensors") return Place::tensor_list;
  return (parent == Place::tensor && key == "data") || key.ends_with("_binary") ? Place::blob : Place::elsewhere;
}

class TextReader {
 public:
  explicit TextReader(JsonTree& tree) : tree_(tree), cursor_(tree.file, 0) { cursor_.skip_byte_order_mark(); }

  Json document() {
    Json root = value(0, Place::root);
    cursor_.expect_end();
    return root;
  }

 private:
  Json value(int depth, Place place) {
    limits_.add_node(depth);
    if (cursor_.accept('{')) return object(depth, place);
    if (!cursor_.accept('[')) return scalar();
    Json list = Json::array();
    while (!cursor_.accept(']')) {
      if (!list.empty()) cursor_.expect(',');
      list.push_back(value(depth + 1, place == Place::tensor_list ? Place::tensor : Place::elsewhere));
    }
    return list;
  }

  Json scalar() {
    report_progress(cursor_.offset(), tree_.file->size());
    const int64_t offset = cursor_.offset();
    Json result = Json::parse(cursor_.take_scalar(), nullptr, false);
    if (result.is_discarded()) {
      Cursor again(tree_.file, offset);
      again.peek_token();
      again.fail_expecting("a JSON value");
    }
    return result;
  }

  Json object(int depth, Place place) {
    Json result = Json::object();
    std::optional<Payload> bytes;
    while (!cursor_.accept('}')) {
      if (!result.empty()) cursor_.expect(',');
      if (cursor_.peek_token() != '"') cursor_.fail_expecting("a key in quotes");
      const std::string key = scalar().get<std::string>();
      if (result.contains(key))
        fail("the key {} appears twice, before byte {}", in_quotes(key), with_commas(cursor_.offset()));
      cursor_.expect(':');
      Json& slot = result[key];
      if (key == "values" && place == Place::tensor) {
        slot = tree_.add_payload(skim(Payload::Form::value_list));
      } else if (key == "bytes" && cursor_.peek_token() == '[') {
        bytes = skim(Payload::Form::byte_list);
      } else {
        slot = value(depth + 1, place_under(place, key));
      }
    }
    if (!bytes) return result;
    // Without nlohmann's "subtype", it could be anybody's list of sizes.
    const bool is_blob = (result.size() == 1 && place != Place::elsewhere) ||
                         (result.size() == 2 && result.contains("subtype") && result["subtype"].is_null());
    if (is_blob) return tree_.add_payload(*bytes);
    Cursor after = std::exchange(cursor_, Cursor(tree_.file, bytes->offset));
    result["bytes"] = value(depth + 1, Place::elsewhere);
    cursor_ = std::move(after);
    return result;
  }

  // Passes over a value, only matching brackets and counting commas. It is checked when it is read.
  Payload skim(Payload::Form form) {
    cursor_.peek_token();
    Payload payload{form, cursor_.offset(), 0, 1};
    if (!cursor_.accept('[')) {
      cursor_.take_scalar();
    } else if (cursor_.accept(']')) {
      payload.count = 0;
    } else {
      payload.count += commas_in_open_list();
    }
    payload.end = cursor_.offset();
    return payload;
  }

  int64_t commas_in_open_list() {
    int64_t commas = 0;
    for (int64_t depth = 1; depth > 0;) {
      report_progress(cursor_.offset(), tree_.file->size());
      std::string_view text = cursor_.available();
      const size_t before = text.size();
      commas += skip_plain_items(text);
      cursor_.skip(static_cast<int64_t>(before - text.size()));
      if (text.empty()) continue;
      if (text.front() == '"') {
        cursor_.take_scalar();
      } else {
        const char c = cursor_.take();
        depth += (c == '[' ? 1 : 0) - (c == ']' ? 1 : 0);
      }
    }
    return commas;
  }

  JsonTree& tree_;
  Cursor cursor_;
  TreeLimits limits_;
};

}  // namespace

JsonTree read_json_tree(const SharedFile& file) {
  JsonTree tree{file};
  tree.root = TextReader(tree).document();
  return tree;
}

}  // namespace tensorloupe
