#include "core/formats/json/fields.h"

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

// Builds the tree as nlohmann's own parser does, with our checks on the way.
class CheckedBuilder final : public Json::json_sax_t {
 public:
  explicit CheckedBuilder(Json& root) : next_(&root) {}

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
    if (open_.back()->contains(name)) fail("the key {} appears twice", in_quotes(name));
    next_ = &(*open_.back())[name];
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("invalid JSON: {}", printable(message.substr(message.find(' ') + 1, 240)));
  }

 private:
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

    return true;
  }

  std::vector<Json*> open_;
  Json* next_;
  TreeLimits limits_;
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

std::string dump_json(const Json& value) {
  const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  // JSON lets stand some characters that a terminal would obey.
  return printable(text) == text ? text : value.dump(-1, ' ', true, Json::error_handler_t::replace);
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
