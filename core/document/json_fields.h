#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/base/text.h"
#include "core/formats/json/fields.h"

// One list of a value's fields serves both to write it as JSON and to read it back.
namespace tensorloupe {

class JsonFields {
 public:
  static JsonFields writing(Json& object) { return {object, &object}; }
  static JsonFields reading(const Json& object) { return {object, nullptr}; }
  bool is_reading() const { return out_ == nullptr; }
  const Json& object() const { return in_; }

  // A key that is missing leaves the value as it is.
  template <class Value>
  JsonFields& operator()(const char* key, Value& value) {
    if (!is_reading()) (*out_)[key] = value;
    if (is_reading() && in_.contains(key)) in_[key].get_to(value);
    return *this;
  }

  template <class Value>
  JsonFields& operator()(const char* key, std::optional<Value>& value) {
    if (is_reading() && in_.contains(key)) value.emplace();
    return value ? (*this)(key, *value) : *this;
  }

  // As text, since JSON has no infinity.
  JsonFields& operator()(const char* key, double& value) {
    if (is_reading() ? in_.contains(key) && in_[key].is_string() : !std::isfinite(value))
      return spelled(
          key, value, [](double number) { return fmt("{}", number); },
          [](const std::string& text) { return parse_real(text).value_or(0); });
    return operator()<double>(key, value);
  }

  // By its name in `names`, which are in the order of the enumeration.
  template <class Choice>
  JsonFields& choice(const char* key, Choice& value, std::initializer_list<std::string_view> names) {
    const auto named = [&](const std::string& name) {
      const auto* found = std::ranges::find(names, name);
      if (found == names.end()) fail("\"{}\" cannot be {}", key, in_quotes(name));
      return static_cast<Choice>(found - names.begin());
    };
    return spelled(key, value, [&](Choice chosen) { return names.begin()[static_cast<size_t>(chosen)]; }, named);
  }

  template <class Value, class Spell, class Parse>
  JsonFields& spelled(const char* key, Value& value, const Spell& spell, const Parse& parse) {
    if (!is_reading()) (*out_)[key] = spell(value);
    if (is_reading() && in_.contains(key)) value = parse(in_[key].get<std::string>());
    return *this;
  }

  template <class Value, class Spell, class Parse>
  JsonFields& spelled_if_set(const char* key, std::optional<Value>& value, const Spell& spell, const Parse& parse) {
    if (is_reading() && in_.contains(key)) value.emplace();
    return value ? spelled(key, *value, spell, parse) : *this;
  }

 private:
  JsonFields(const Json& in, Json* out) : in_(in), out_(out) {}

  const Json& in_;
  Json* out_;
};

}  // namespace tensorloupe
