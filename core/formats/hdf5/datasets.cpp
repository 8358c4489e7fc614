#include "core/formats/hdf5/datasets.h"

#include "core/base/text.h"
#include "core/formats/limits.h"
#include "core/formats/sparse.h"

namespace tensorloupe::hdf5 {
namespace {

std::optional<DType> float_type(hid_t type) {
  using enum DType;
  for (const auto& [dtype, little, big] : {std::tuple(f32, H5T_IEEE_F32LE, H5T_IEEE_F32BE),
                                           {f64, H5T_IEEE_F64LE, H5T_IEEE_F64BE},
                                           {f16, H5T_IEEE_F16LE, H5T_IEEE_F16BE},
                                           {bf16, H5T_FLOAT_BFLOAT16LE, H5T_FLOAT_BFLOAT16BE}}) {
    if (H5Tequal(type, little) > 0 || H5Tequal(type, big) > 0) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> integer_type(hid_t type, size_t bytes) {
  if (H5Tget_precision(type) != 8 * bytes || bytes > 8) return std::nullopt;
  return dtype_with_code(info(H5Tget_sign(type) == H5T_SGN_NONE ? DType::u8 : DType::i8).dlpack_code,
                         8 * static_cast<int>(bytes));
}

// h5py writes two floats named r and i.
std::optional<DType> complex_type(hid_t type, size_t bytes) {
  if (H5Tget_nmembers(type) != 2 || H5Tget_member_index(type, "r") != 0 || H5Tget_member_index(type, "i") != 1 ||
      H5Tget_member_offset(type, 0) != 0)
    return std::nullopt;
  const Handle real(H5Tget_member_type(type, 0));
  const Handle imaginary(H5Tget_member_type(type, 1));
  if (H5Tequal(*real, *imaginary) <= 0) return std::nullopt;
  return bytes == 8 && float_type(*real) == DType::f32    ? DType::c64
         : bytes == 16 && float_type(*real) == DType::f64 ? std::optional(DType::c128)
                                                          : std::nullopt;
}

DType dtype_of(hid_t dataset, hid_t type) {
  const size_t bytes = H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  std::optional<DType> dtype;
  if (kind == H5T_FLOAT) dtype = float_type(type);
  if (kind == H5T_INTEGER) dtype = integer_type(type, bytes);
  if (kind == H5T_COMPOUND) dtype = complex_type(type, bytes);
  if (kind == H5T_ENUM)
    dtype = bytes == 1 && H5Tget_member_index(type, "TRUE") == 1 ? DType::boolean
                                                                 : integer_type(*Handle(H5Tget_super(type)), bytes);
  // So Keras marks bfloat16.
  if (kind == H5T_OPAQUE && bytes == 2 && H5Aexists(dataset, "dtype") > 0) dtype = DType::bf16;
  if (!dtype)
    fail("it holds {}", kind == H5T_STRING     ? "strings"
                        : kind == H5T_COMPOUND ? "records"
                                               : "a type that is not supported");
  return *dtype;
}

Shape shape_of(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) return {0};
  std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(*space)));
  checked(H5Sget_simple_extent_dims(*space, sizes.data(), nullptr));
  return {sizes.begin(), sizes.end()};
}

void check_is_readable(hid_t creation) {
  if (H5Pget_layout(creation) == H5D_VIRTUAL || checked(H5Pget_external_count(creation)) > 0)
    fail("its values are in other files, which are not followed");
  for (int place = 0; place < checked(H5Pget_nfilters(creation)); ++place) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, place, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0)
      fail("it is compressed with {}, which needs a plug-in; gzip needs none", in_quotes(name.data()));
  }
}

}  // namespace

hid_t Datasets::opened(const std::string& name) {
  constexpr size_t kMostOpen = 4;
  const auto known = std::ranges::find_if(latest_, [&](const auto& entry) { return entry.first == name; });
  known == latest_.end() ? void(latest_.emplace_front(name, Handle(H5Dopen2(root(), name.c_str(), H5P_DEFAULT))))
                         : latest_.splice(latest_.begin(), latest_, known);
  if (latest_.size() > kMostOpen) latest_.pop_back();
  return *latest_.front().second;
}

LazyTensor Datasets::tensor_of(const std::string& name) {
  const hid_t dataset = opened(name);
  const Handle creation(H5Dget_create_plist(dataset));
  check_is_readable(*creation);
  const Handle type(H5Dget_type(dataset));
  const DType dtype = dtype_of(dataset, *type);
  const StoredElements stored{dtype, shape_of(dataset), Order::row_major,
                              element_size(dtype) > 1 && H5Tget_order(*type) == H5T_ORDER_BE};
  const int64_t bytes = packed_bytes(dtype, element_count(stored.shape));
  if (const haddr_t offset = H5Dget_offset(dataset); offset < kLargestOffset)
    return elements_at(file_, static_cast<int64_t>(offset), stored, name);
  // Deflate gives a thousandfold at most. Chunks that were never written take nothing.
  if (bytes / 1024 > file_->size()) check_unstored_size(stored.shape);
  const auto read_at = [self = shared_from_this(), name, stored](int64_t offset, std::span<std::byte> out) {
    self->read(name, stored, offset, out);
  };
  return lazy_elements(stored, SeekableSource{read_at}, tensor_context(*file_, name), std::nullopt);
}

// As they are stored, with no conversion.
void Datasets::read(const std::string& name, const StoredElements& stored, int64_t offset, std::span<std::byte> out) {
  if (out.empty()) return;
  const auto lock = lock_library();
  const hid_t dataset = opened(name);
  const Handle type(H5Dget_type(dataset));
  const Handle space(H5Dget_space(dataset));
  const Stretch stretch{external_tensor(Device::cpu, out.data(), DType::u8, Layout::dense({std::ssize(out)})).storage,
                        offset};
  for_each_box(stretch, stored.dtype, Layout::dense(stored.shape), [&](const Slab& box, const Tensor& elements) {
    const std::vector<hsize_t> origin(box.origin.begin(), box.origin.end());
    const std::vector<hsize_t> sizes(box.shape.begin(), box.shape.end());
    if (!sizes.empty())
      checked(H5Sselect_hyperslab(*space, H5S_SELECT_SET, origin.data(), nullptr, sizes.data(), nullptr));
    const Handle memory(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
    std::byte* start = elements.storage.data() + elements.layout.offset * element_size(stored.dtype);
    // A dataset may have no fill value for what was never written.
    std::fill_n(start, elements.layout.count() * element_size(stored.dtype), std::byte{0});
    checked(H5Dread(dataset, *type, *memory, *space, H5P_DEFAULT, start));
  });
}

}  // namespace tensorloupe::hdf5
