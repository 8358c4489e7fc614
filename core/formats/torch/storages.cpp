#include "core/formats/torch/storages.h"

#include <array>

#include "core/base/text.h"

namespace tensorloupe::torch {
namespace {

struct StorageClass {
  std::string_view name;
  std::optional<DType> dtype;
};

// Those without a type have elements of one byte.
constexpr auto kClasses = std::to_array<StorageClass>({
    {"Float", DType::f32},
    {"BFloat16", DType::bf16},
    {"Half", DType::f16},
    {"Double", DType::f64},
    {"Long", DType::i64},
    {"Int", DType::i32},
    {"Short", DType::i16},
    {"Char", DType::i8},
    {"Byte", DType::u8},
    {"Bool", DType::boolean},
    {"ComplexFloat", DType::c64},
    {"ComplexDouble", DType::c128},
    {"QInt8", DType::i8},
    {"QUInt8", DType::u8},
    {"QInt32", DType::i32},
    {"Untyped", DType::u8},
    {"QUInt4x2", std::nullopt},
    {"QUInt2x4", std::nullopt},
});

}  // namespace

std::optional<StorageId> storage_id(const Value& value) {
  constexpr std::string_view kSuffix = "Storage";
  if (value.kind != Value::Kind::persistent) return std::nullopt;
  const Value& id = value.item(0);
  if (id.items.size() < 5 || id.item(0).text != "storage") return std::nullopt;
  std::string_view name = id.item(1).text;
  name.remove_prefix(name.rfind('.') + 1);
  if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
  const auto* known = std::ranges::find(kClasses, name, &StorageClass::name);
  StorageId storage{id.item(2).text, name, known == kClasses.end() ? std::nullopt : known->dtype};
  storage.element_bytes = element_size(storage.dtype.value_or(DType::u8));
  storage.count = element_count({id.item(4).integer()});
  if (id.items.size() > 5 && id.item(5).is_sequence())
    storage.view_offset = element_count({id.item(5).item(1).integer()});
  return storage;
}

std::optional<std::string_view> storage_class_of(DType dtype) {
  const auto* known = std::ranges::find(kClasses, dtype, &StorageClass::dtype);
  return known == kClasses.end() ? std::nullopt : std::optional(known->name);
}

std::unordered_map<std::string_view, StorageId> storages_in(const Pickle& pickle) {
  std::unordered_map<std::string_view, StorageId> storages;
  for (const Value& value : pickle.values()) {
    if (const std::optional<StorageId> id = storage_id(value)) storages.emplace(id->key, *id);
  }
  return storages;
}

}  // namespace tensorloupe::torch
