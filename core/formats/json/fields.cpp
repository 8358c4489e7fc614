#include "core/formats/json/fields.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

// Builds the tree as nlohmann's own parser does, with our checks on the way.
class CheckedBuilder final : public Json::json_sax_t {
 public:
  // With a visitor, the root's members go to it and not into the root, even those whose key repeats.
  explicit CheckedBuilder(Json& root, const MemberVisitor* visit = nullptr) : next_(&root), visit_(visit) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put(value); }
  bool string(string_t& value) override { return put(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return enter(Json::object()); }
  bool start_array(size_t /*size*/) override { return enter(Json::array()); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    const bool is_visited = visit_ != nullptr && open_.size() == 1;
    if (is_visited) hand_over();
    if (!is_visited && open_.back()->contains(name)) fail("the key {} appears twice", in_quotes(name));
    if (is_visited) member_key_ = name;
    has_member_ = has_member_ || is_visited;
    next_ = is_visited ? &member_ : &(*open_.back())[name];
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("invalid JSON: {}", printable(message.substr(message.find(' ') + 1, 240)));
  }

 private:
  void hand_over() {
    if (!std::exchange(has_member_, false)) return;
    (*visit_)(member_key_, member_);

    limits_ = {};
  }

  bool put(Json value) {
    limits_.add_node(static_cast<int>(open_.size()));
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool enter(Json container) {
    put(std::move(container));
    open_.push_back(next_);
    return true;
  }

  bool leave() {
    open_.pop_back();
    if (open_.empty()) hand_over();
    return true;
  }

  std::vector<Json*> open_;
  Json* next_;
  TreeLimits limits_;
  const MemberVisitor* visit_;
  bool has_member_ = false;
  std::string member_key_;
  Json member_;
};

int64_t as_count(const Json& value, const char* key) {
  // One beyond int64's range turns negative here.
  if (!value.is_number_integer() || value.get<int64_t>() < 0) {
    fail("\"{}\" must hold whole numbers from 0 to 2^63, not {}", key, in_quotes(dump_json(value)));
  }
  return value.get<int64_t>();
}

}  // namespace

Json parse_json(std::string_view text, Comments comments) {
  Json root;
  CheckedBuilder builder(root);
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, comments == Comments::allowed);
  return root;
}

void parse_json_members(std::string_view text, const MemberVisitor& visit) {
  Json root;
  CheckedBuilder builder(root, &visit);
  Json::sax_parse(text, &builder);
}

std::string dump_json(const Json& value) {
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  // JSON lets stand some characters that a terminal would obey.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return text;
  std::string safe;
  for (std::string_view rest = text; !rest.empty();) {
    const char* start = rest.begin();
    const char32_t character = pop_character(rest);
    const std::string_view spelled(start, rest.begin());
    safe += printable(spelled) == spelled ? std::string(spelled) : fmt("\\u{:04x}", static_cast<unsigned>(character));
  }
  return safe;
}

const Json& field(const Json& object, const char* key) {
  if (!object.is_object()) fail("expected an object with \"{}\", found {}", key, object.type_name());
  if (!object.contains(key)) fail("\"{}\" is missing", key);
  return object[key];
}

const std::string& string_field(const Json& object, const char* key) {
  const Json& value = field(object, key);
  if (!value.is_string()) fail("\"{}\" must be a string, not {}", key, value.type_name());
  return value.get_ref<const std::string&>();
}

int64_t count_field(const Json& object, const char* key) { return as_count(field(object, key), key); }

std::vector<int64_t> counts_field(const Json& object, const char* key) {
  const Json& list = field(object, key);
  if (!list.is_array()) fail("\"{}\" must be a list, not {}", key, list.type_name());
  std::vector<int64_t> counts;
  for (const Json& value : list) counts.push_back(as_count(value, key));
  return counts;
}

std::map<std::string, std::string> strings_field(const Json& object, const char* key) {
  std::map<std::string, std::string> strings;
  if (!object.contains(key) || object[key].is_null()) return strings;
  if (!object[key].is_object()) fail("\"{}\" must be an object, not {}", key, object[key].type_name());
  for (const auto& [name, value] : object[key].items())
    strings[name] = value.is_string() ? value.get<std::string>() : dump_json(value);
  return strings;
}

}  // namespace tensorloupe
