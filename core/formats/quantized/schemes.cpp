#include "core/formats/quantized/schemes.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/formats/limits.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe::quantized {

const LazyTensor* Model::find(std::string_view name) const {
  if (!names_) {
    names_.emplace(file_.tensors.size());
    for (const NamedTensor& named : file_.tensors) names_->add(named.name);
  }
  const std::optional<size_t> index = names_->find(name);
  return index ? &file_.tensors[*index].tensor : nullptr;
}

std::optional<std::string> Model::first_of(const std::vector<std::string>& names) const {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) { return find(name) != nullptr; });
  return found == names.end() ? std::nullopt : std::optional(*found);
}

std::vector<LazyTensor> Model::parts_of(const Decoding& decoding) const {
  std::vector<LazyTensor> parts;
  for (const std::string& name : decoding.parts) {
    const LazyTensor* part = find(name);
    if (part == nullptr) fail("{} is missing", in_quotes(name));
    parts.push_back(*part);
  }
  return parts;
}

std::span<const std::string_view> Model::names_from(std::string_view prefix) const {
  if (sorted_.empty()) {
    for (const NamedTensor& named : file_.tensors) sorted_.push_back(named.name);
    std::ranges::sort(sorted_);
  }
  return std::ranges::equal_range(sorted_, prefix, {},
                                  [&](std::string_view name) { return name.substr(0, prefix.size()); });
}

const Markers& Model::markers() const {
  if (!markers_) markers_ = Markers::of(file_);
  return *markers_;
}

void Model::settle_once(const std::function<void()>& check) const {
  try {
    if (!settled_) check();
    settled_ = settled_.value_or("");
  } catch (const Error& reason) {
    settled_ = reason.what();
  }
  if (!settled_->empty()) throw Error(*settled_);
}

Decoding rows_decoding(std::string name, std::string scheme, std::vector<std::string> parts,
                       const std::function<CodeRows(std::span<const LazyTensor> parts)>& describe) {
  return {.name = std::move(name),
          .scheme = std::move(scheme),
          .parts = std::move(parts),
          .decode = [describe](auto given) { return describe(given).values(); },
          .terms_at = [describe](auto given, const Index& index) { return describe(given).terms_at(index); }};
}

void expect_shape(const LazyTensor& tensor, std::string_view role, const Shape& shape) {
  if (tensor.layout.shape != shape)
    fail("{} has shape {}, where {} would fit", role, shape_text(tensor.layout.shape), shape_text(shape));
}

std::string bytes_of(const LazyTensor& tensor) {
  if (tensor.dtype != DType::u8 || tensor.layout.count() > kLongestName)
    fail("its settings are {} {}", dtype_name(tensor.dtype), shape_text(tensor.layout.shape));
  std::string bytes(tensor.layout.count(), '\0');
  download(TensorCache(Device::cpu, 0).open(tensor), 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace tensorloupe::quantized
