#include "core/formats/onnx/tensors.h"

#include <array>

#include "core/base/text.h"
#include "core/formats/foreign.h"
#include "core/formats/limits.h"
#include "core/formats/shards.h"
#include "core/formats/stored_elements.h"
#include "core/tensor/element.h"

namespace tensorloupe::onnx {
namespace {

namespace fs = std::filesystem;

enum TensorField : uint8_t {
  kDims = 1,
  kType = 2,
  kFloats = 4,
  kInt32s = 5,
  kInt64s = 7,
  kName = 8,
  kRaw = 9,
  kDoubles = 10,
  kUint64s = 11,
  kExternal = 13,
  kLocation = 14
};

DType dtype_of(uint64_t type) {
  using enum DType;
  constexpr auto kTypes = std::to_array<std::optional<DType>>(
      {std::nullopt, f32, u8,  i8,      u16,     i16,  i32,  i64,     std::nullopt, boolean,
       f16,          f64, u32, u64,     c64,     c128, bf16, f8_e4m3, f8_e4m3fnuz,  f8_e5m2,
       f8_e5m2fnuz,  u4,  i4,  f4_e2m1, f8_e8m0, u2,   i2,   f6_e2m3, f6_e3m2});
  constexpr uint64_t kString = 8;
  if (type == kString) fail("it holds strings");
  if (type >= kTypes.size() || !kTypes[type]) fail("ONNX type {} is not supported", type);
  return *kTypes[type];
}

TensorField field_for(DType dtype) {
  if (part_type(dtype) == DType::f32) return kFloats;
  if (part_type(dtype) == DType::f64) return kDoubles;
  return dtype == DType::i64 ? kInt64s : dtype == DType::u32 || dtype == DType::u64 ? kUint64s : kInt32s;
}

// Each entry of the typed field gives one element's bits, or one byte of packed elements.
class TypedReader {
 public:
  TypedReader(const SharedFile& file, Reach message, DType dtype, int64_t bytes)
      : cursor_(file, message.first), end_(message.end), dtype_(dtype), left_(bytes) {}

  void operator()(std::span<std::byte> out) {
    const int size = element_size(part_type(dtype_));
    for (size_t at = 0; at < out.size(); at += size) {
      const std::optional<uint64_t> bits = next();
      if (!bits) fail("it has fewer values than its shape needs");
      Element{part_type(dtype_), *bits}.store(&out[at]);
    }
    left_ -= std::ssize(out);
    if (left_ == 0 && next()) fail("it has more values than its shape needs");
  }

 private:
  std::optional<uint64_t> next() {
    const TensorField wanted = field_for(dtype_);
    while (cursor_.offset() >= packed_end_) {
      if (cursor_.offset() >= end_) return std::nullopt;
      const Field field = take_field(cursor_, end_);
      if (field.number == wanted && field.wire != Wire::counted) return field.value;
      if (field.number == wanted) packed_end_ = field.bytes.end;
      if (field.number != wanted) cursor_.seek(field.bytes.end);
    }
    const uint64_t bits = wanted == kFloats    ? cursor_.take_number<uint32_t>()
                          : wanted == kDoubles ? cursor_.take_number<uint64_t>()
                                               : take_varint(cursor_);
    if (cursor_.offset() > packed_end_) fail("its values end in the middle of one");
    return bits;
  }

  Cursor cursor_;
  int64_t end_;
  int64_t packed_end_ = 0;
  DType dtype_;
  int64_t left_;
};

int64_t external_number(const TensorRecord& record, const char* key, int64_t otherwise) {
  const auto text = record.external_data.find(key);
  const std::optional<int64_t> number = text == record.external_data.end() ? otherwise : parse_integer(text->second);
  if (!number || *number < 0 || *number > kLargestOffset) fail("its external {} is {}", key, in_quotes(text->second));
  return *number;
}

void check_size(const StoredElements& stored, int64_t given) {
  const int64_t bytes = packed_bytes(stored.dtype, element_count(stored.shape));
  if (given != bytes)
    fail("{} {} takes {}, but it is given {}", dtype_name(stored.dtype), shape_text(stored.shape),
         counted(bytes, "byte"), with_commas(given));
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

// The Hugging Face cache links from `snapshots/COMMIT` to a model's `blobs`, and from there to those that models share.
bool may_be_read(const fs::path& data, const fs::path& model) {
  std::error_code error;
  const fs::path target = fs::canonical(data, error);
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path(), error);
  if (is_within(target, folder) || is_within(target, fs::canonical(model, error).parent_path())) return true;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() != "snapshots") continue;
    for (const fs::path& owner : {above.parent_path(), above.parent_path().parent_path()}) {
      if (is_within(target, fs::canonical(owner / "blobs", error))) return true;
    }
  }
  return false;
}

}  // namespace

TensorRecord TensorRecord::read(MessageReader& reader, Reach message) {
  TensorRecord record{message};
  reader.for_each_field(message, [&](const Field& field) {
    if (field.number == kDims) {
      reader.for_each_varint(field, [&](uint64_t size) {
        if (record.shape.size() <= kMaxRank) record.shape.push_back(static_cast<int64_t>(size));
      });
    } else if (field.is(kType, Wire::varint)) {
      record.type = field.value;
    } else if (field.is(kName, Wire::counted)) {
      record.name = reader.text(field);
    } else if (field.is(kRaw, Wire::counted)) {
      record.raw_data = field.bytes;
    } else if (field.is(kLocation, Wire::varint)) {
      record.is_external = field.value == 1;
    } else if (field.is(kExternal, Wire::counted)) {
      std::array<std::string, 3> entry;
      reader.for_each_field(field.bytes, [&](const Field& part) {
        if (part.number < entry.size() && part.wire == Wire::counted) entry[part.number] = reader.text(part);
      });
      if (entry[1] == "location" || entry[1] == "offset" || entry[1] == "length")
        record.external_data[entry[1]] = entry[2];
    } else if (field.number <= kUint64s) {
      if (std::vector<Field>& seen = record.typed_data[field.number]; seen.size() < 2) seen.push_back(field);
      record.typed_bytes += field.wire == Wire::counted ? field.bytes.length() : 1;
    }
  });
  return record;
}

SharedFile TensorLocator::data_file(const std::string& location) {
  if (const auto open = data_files_.find(location); open != data_files_.end()) return open->second;
  check_inside_folder(location);
  const fs::path path = model_->path().parent_path() / location;
  std::error_code ignored;
  if (!fs::exists(path, ignored)) fail("its data file {} is missing", in_quotes(location));
  if (!may_be_read(path, model_->path())) fail("{} is a link to outside the model's folder", in_quotes(location));
  return in_context(printable(location), [&] {
    auto file = std::make_shared<const InputFile>(path);
    refuse_placeholder(first_bytes_of(*file));
    return data_files_[location] = std::move(file);
  });
}

std::vector<fs::path> TensorLocator::data_files() const {
  std::vector<fs::path> paths;
  paths.reserve(data_files_.size());
  for (const auto& [location, file] : data_files_) paths.push_back(file->path());
  return paths;
}

LazyTensor TensorLocator::tensor_of(const TensorRecord& record, const std::string& name) {
  const StoredElements stored{dtype_of(record.type), record.shape};
  const int64_t bytes = packed_bytes(stored.dtype, element_count(stored.shape));
  const int64_t lacking = record.message.end == kLargestOffset ? 0 : record.message.end - model_->size();
  try {
    if (record.is_external) {
      const auto location = record.external_data.find("location");
      if (location == record.external_data.end()) fail("it is external, but names no file");
      check_size(stored, external_number(record, "length", bytes));
      return elements_at(data_file(location->second), external_number(record, "offset", 0), stored, name);
    }
    if (record.raw_data) {
      check_size(stored, record.raw_data->length());
      return elements_at(model_, record.raw_data->first, stored, name);
    }
    if (lacking > 0)
      return damaged_tensor(stored,
                            cut_short(*model_, name, record.message.length(), record.message.length() - lacking));
    const TensorField wanted = field_for(stored.dtype);
    const auto fields = record.typed_data.find(wanted);
    if ((wanted == kFloats || wanted == kDoubles) && fields != record.typed_data.end() && fields->second.size() == 1 &&
        fields->second.front().wire == Wire::counted) {
      check_size(stored, fields->second.front().bytes.length());
      return elements_at(model_, fields->second.front().bytes.first, stored, name);
    }
    if (record.typed_bytes < bytes / element_size(part_type(stored.dtype)))
      fail("it has fewer values than its shape needs");
  } catch (const Error& reason) {
    return damaged_tensor(stored, {tensor_context(*model_, name), reason.what()});
  }
  const Reach message{record.message.first, std::min(record.message.end, model_->size())};
  // Six-bit floats have an entry each, where narrower types are packed.
  if (info(stored.dtype).encoding.bits == 6) {
    const int64_t count = element_count(stored.shape);
    const ByteSource entries = [file = model_, message, count]() -> ByteReader {
      return [reader = TypedReader(file, message, DType::u8, count)](std::span<std::byte> out) mutable {
        reader(out);
        for (std::byte& entry : out) entry &= std::byte{0x3F};
      };
    };
    return {LazyStorage::read(count, entries, tensor_context(*model_, name)), stored.dtype,
            Layout::dense(stored.shape)};
  }
  const ByteSource source = [file = model_, message, dtype = stored.dtype, bytes] {
    return ByteReader(TypedReader(file, message, dtype, bytes));
  };
  return lazy_elements(stored, source, tensor_context(*model_, name), std::nullopt);
}

}  // namespace tensorloupe::onnx
