#include "core/formats/numpy/compound.h"

#include <cmath>

#include "core/base/names.h"
#include "core/compute/memory.h"
#include "core/formats/findings.h"
#include "core/formats/sparse.h"
#include "core/formats/torch/contents.h"
#include "core/formats/torch/derived.h"
#include "core/formats/torch/numpy_values.h"
#include "core/store/rebuilds.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

void add_pickled_objects(const SharedFile& file, const NpyHeader& header, const std::string& prefix,
                         TensorFile& result) {
  Cursor cursor(file, header.data_offset);
  const torch::Pickle pickle(file, cursor);
  const torch::Value* objects = torch::numpy_objects(pickle.root());
  if (objects == nullptr) fail("its pickle is no array of objects");
  const auto nowhere = [](std::string_view) -> torch::StoragePlace { fail("its values lie outside this pickle"); };
  const size_t before = result.tensors.size();
  // np.save wraps a dict in an array with no axes.
  torch::add_contents(pickle, header.stored.shape.empty() ? objects->item(0) : *objects, *file, {nowhere}, prefix,
                      result);
  if (result.tensors.size() == before)
    throw UnsupportedArray("it is an object array: a pickle of Python objects with no arrays among them");
  result.format = "pickle";
}

void add_fields(const SharedFile& file, const NpyHeader& header, const RecordType& type, const std::string& prefix,
                TensorFile& result) {
  const int64_t count = element_count(header.stored.shape);
  LazyTensor bytes =
      elements_at(file, header.data_offset, {DType::u8, {count, type.bytes}}, prefix.empty() ? "records" : prefix);
  bytes.layout = Layout::dense(header.stored.shape, header.stored.order);
  for (int64_t& stride : bytes.layout.strides) stride = count == 0 ? 0 : stride * type.bytes;
  bytes.layout.shape.push_back(type.bytes);
  bytes.layout.strides.push_back(1);
  for (const RecordType::Field& field : type.fields) {
    const std::string name = nested_name(prefix, field.name);
    try {
      result.tensors.push_back({name, field_of(bytes, field)});
    } catch (const UnsupportedArray& reason) {
      skip_tensor(result, *file, name, reason.what());
    }
  }
}

}  // namespace

void add_compound_array(const SharedFile& file, const NpyHeader& header, const std::string& prefix,
                        TensorFile& result) {
  header.is_pickled ? add_pickled_objects(file, header, prefix, result)
                    : add_fields(file, header, header.records.value(), prefix, result);
  result.partly_read = file->path();
}

std::optional<TensorFile> read_scipy_sparse(const SharedFile& file, const ZipListing& zip, const TensorFile& parts) {
  const auto has = [&](std::string_view name) {
    return std::ranges::count(parts.tensors, name, &NamedTensor::name) > 0;
  };
  const auto part = [&](std::string_view name) { return parts.tensors[index_of(parts, name)].tensor; };
  const auto marker = std::ranges::find(zip.members, "format.npy", &ZipMember::name);
  if (marker == zip.members.end() || marker->is_cut() || marker->bytes > 1024 || !has("data") || !has("shape") ||
      part("shape").layout.count() > kMaxRank)
    return std::nullopt;
  // Three letters, as bytes or as UTF-32.
  std::string layout = member_as_file(file, *marker)->read_text(0, marker->bytes);
  layout.erase(0, layout.rfind('\n') + 1);
  std::erase(layout, '\0');
  if (!is_one_of(layout, {"csr", "csc", "coo"})) return std::nullopt;
  Shape shape;
  for (const double size : download_values(TensorCache(Device::cpu, 0).open(converted(part("shape"), DType::f64)))) {
    if (std::isnan(size) || size < 0 || size > kLargestOffset) fail("its sparse matrix has a side of {}", size);
    shape.push_back(static_cast<int64_t>(size));
  }
  // Too large to fill in, so it stays its parts.
  if (element_count(shape) > kMostUnstoredElements) return std::nullopt;
  const auto as_row = [&](std::string_view name) {
    return apply_view(part(name), View(part(name).layout.shape).reshape({1, part("data").layout.count()}));
  };
  LazyTensor matrix;
  if (layout != "coo") {
    const Shape rows = shape.size() == 1 ? Shape{1, shape.front()} : shape;
    matrix = apply_view(torch::from_compressed(part("indptr"), part("indices"), part("data"), rows, layout == "csc"),
                        View(rows).reshape(shape));
  } else {
    matrix = from_coordinates(has("coords")
                                  ? part("coords")
                                  : joined(std::array{as_row("row"), as_row("col")}, 0, DType::i64, Order::row_major),
                              part("data"), shape);
  }
  return TensorFile{.format = "npz",
                    .tensors = {{.name = "matrix", .tensor = matrix, .label = fmt("SciPy's {} in the file", layout)}},
                    .partly_read = file->path()};
}

}  // namespace tensorloupe
