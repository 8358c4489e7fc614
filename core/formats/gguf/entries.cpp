// Writing one key and its value.
#include <algorithm>
#include <cmath>

#include "core/base/names.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/json/fields.h"
#include "core/tensor/element.h"

namespace tensorloupe::gguf {
namespace {

struct TypedValue {
  std::string bytes;  // Without the number of its type.
  std::string text;   // As the reader gives it.
};

TypedValue scalar_value(uint32_t type, const std::string& text, std::endian order) {
  if (type == kStringType) return {string_bytes(text, order), text};
  const DType dtype = kNumberTypes.at(type).value();
  const Element element = parse_element(dtype, lower_case(text));
  const std::optional<double> typed = parse_real(text);
  if (info(dtype).encoding.kind != Kind::floating && typed && *typed != element.value())
    fail("it is a {}, which cannot hold {}", dtype_name(dtype), in_quotes(text));
  std::string bytes(element_size(dtype), '\0');
  element.store(reinterpret_cast<std::byte*>(bytes.data()));
  if (order == std::endian::big) std::ranges::reverse(bytes);
  return {bytes, to_text(element)};
}

// llama.cpp needs its counts as u32 and its other numbers as f32. Names and versions are text, whatever they look like.
uint32_t type_for_new_key(const std::string& key, const std::string& text) {
  const auto number_of = [](DType dtype) {
    return static_cast<uint32_t>(std::ranges::find(kNumberTypes, dtype) - kNumberTypes.begin());
  };
  if (key.starts_with("general.") && !is_one_of(key, {"general.file_type", "general.quantization_version"}))
    return kStringType;
  if (is_one_of(lower_case(text), {"true", "false"})) return number_of(DType::boolean);
  const std::optional<int64_t> whole = parse_integer(text);
  if (whole && !mentions(key, {"freq_base", "epsilon", "factor", "scale", "softcapping"}))
    return number_of(*whole >= 0 && *whole <= UINT32_MAX ? DType::u32 : DType::i64);
  return std::isfinite(parse_real(text).value_or(NAN)) ? number_of(DType::f32) : kStringType;
}

uint32_t type_at(std::string_view bytes, std::endian order) {
  return static_cast<uint8_t>(bytes.at(order == std::endian::little ? 0 : 3));
}

TypedValue list_value(uint32_t item_type, const std::string& text, std::endian order) {
  const Json items = in_context("it is a list, such as [1, 2]", [&] { return parse_json(text); });
  if (!items.is_array() || item_type == kArrayType) fail("it is a list; write a flat one, such as [1, 2]");
  TypedValue list{number_bytes(item_type, order) + number_bytes<uint64_t>(items.size(), order)};
  std::vector<std::string> texts;
  for (const Json& item : items) {
    const TypedValue value =
        scalar_value(item_type, item.is_string() ? item.get<std::string>() : dump_json(item), order);
    list.bytes += value.bytes;
    texts.push_back(item_type == kStringType ? dump_json(value.text) : value.text);
  }
  list.text = fmt("[{}]", join(texts, ", "));
  return list;
}

}  // namespace

std::optional<std::string> set_entry(Source& source, const std::string& key, const std::optional<std::string>& text) {
  if (key == "general.alignment" || key.starts_with("split.")) fail("it describes the file's own layout");
  const auto is_it = [&](const auto& entry) { return entry.first == key; };
  if (!text) {
    std::erase_if(source.entries, is_it);
    return std::nullopt;
  }
  const std::string start = string_bytes(key, source.order);
  const auto old = std::ranges::find_if(source.entries, is_it);
  const std::string_view rest = old == source.entries.end() ? "" : std::string_view(old->second).substr(start.size());
  const uint32_t type = rest.empty() ? type_for_new_key(key, *text) : type_at(rest, source.order);
  const TypedValue value = type == kArrayType ? list_value(type_at(rest.substr(4), source.order), *text, source.order)
                                              : scalar_value(type, *text, source.order);
  (rest.empty() ? source.entries.emplace_back(key, "") : *old).second =
      start + number_bytes(type, source.order) + value.bytes;
  return value.text;
}

}  // namespace tensorloupe::gguf
