// TVM's serialized arrays, alone or by name in a params file.
#include <cstring>
#include <sstream>

#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/findings.h"
#include "core/formats/stored_elements.h"
#include "tensorloupe/dlpack.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kArrayMagic = "\x3F\xA1\xB4\x96\xF0\x40\x5E\xDD";
constexpr std::string_view kParamsMagic = "\xB7\x9C\x04\x05\x4F\x8D\xE5\xF7";

int64_t take_count(Cursor& cursor, int64_t least_bytes, std::string_view what) {
  return cursor.checked_count(cursor.take_number<uint64_t>(), least_bytes, what);
}

std::optional<DType> dtype_of(DLDataType type) {
  const bool is_old_bool = type.code == kDLUInt && type.bits == 1;
  return is_old_bool ? DType::boolean : dtype_with_code(type.code, type.bits);
}

void note_once(TensorFile& result, const std::string& note) {
  if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(note);
}

void read_array(const SharedFile& file, Cursor& cursor, const std::string& name, TensorFile& result) {
  if (cursor.take(8) != kArrayMagic) fail("no array begins at byte {}", with_commas(cursor.offset() - 8));
  cursor.skip(8);
  std::istringstream header(cursor.take(16));
  if (const DLDevice device = read_dlpack_device(header); device.device_type != kDLCPU)
    fail("the device type must be 1, the CPU, not {}", static_cast<int>(device.device_type));
  int32_t rank = 0;
  header.read(reinterpret_cast<char*>(&rank), sizeof rank);
  const DLDataType type = read_dlpack_type(header);
  if (rank < 0 || rank > kMaxRank) fail("{} axes are not supported; {} is the most", rank, kMaxRank);
  Shape shape(rank);
  for (int64_t& size : shape) size = cursor.take_number<int64_t>();
  if (type.lanes != 1) shape.push_back(type.lanes);
  const int64_t count = element_count(shape);
  const auto bytes = cursor.take_number<int64_t>();
  if (bytes < 0) fail("the number of data bytes is {}", bytes);
  const int64_t offset = cursor.offset();
  cursor.skip(std::min(bytes, cursor.bytes_left()));

  // TVM sizes the data without regard to lanes, so those are usually cut short. And its Python side packs 4-bit values
  // from the high end of a byte, where DLPack says the low, so their order cannot be known.
  const std::optional<DType> dtype = dtype_of(type);
  const bool is_known = dtype && info(*dtype).encoding.bits >= 8 && type.lanes > 0;
  const bool is_whole = is_known && bytes == packed_bytes(*dtype, count);
  if (is_known && !is_whole && type.lanes == 1) {
    fail("{} {} takes {}, but the file gives it {}", dtype_name(*dtype), shape_text(shape),
         counted(packed_bytes(*dtype, count), "byte"), with_commas(bytes));
  }
  if (!is_whole) {
    skip_tensor(result, *file, name,
                fmt("type code {} with {} bits and {} {}", type.code, type.bits, counted(type.lanes, "lane"),
                    is_known ? "was not saved whole" : "is not supported"));
    return;
  }
  if (type.lanes != 1 || type.bits == 1) result.partly_read = file->path();  // We would write another type.
  if (type.code == kDLBool)
    note_once(result, "type code 6 is read as bool, as TVM has meant it since late 2025; before, it meant f8_e4m3");
  if (dtype == DType::f8_e3m4)
    note_once(result, "type code 7 is read as f8_e3m4; to older TVM releases it meant f8_e5m2");
  result.tensors.push_back({name, elements_at(file, offset, {*dtype, shape}, name)});
}

TensorFile read_lone_array(const SharedFile& file) {
  TensorFile result{"tvm"};
  Cursor cursor(file, 0);
  read_array(file, cursor, file->path().stem().string(), result);
  note_ignored_bytes(result, *file, cursor.bytes_left(), "after the last array");
  return result;
}

TensorFile read_params(const SharedFile& file) {
  constexpr int64_t kLeastEntry = 48;
  Cursor cursor(file, 0);
  cursor.skip(16);
  std::vector<std::string> names;
  for (int64_t left = take_count(cursor, kLeastEntry, "the number of names"); left > 0; --left) {
    const int64_t length = take_count(cursor, 1, "the length of a name");
    if (length > kLongestName) fail("a name of {} is too long", counted(length, "byte"));
    names.push_back(cursor.take(length));
    check_tensor_count(std::ssize(names));
  }
  if (const auto count = cursor.take_number<uint64_t>(); count != names.size())
    fail("the file has {} but {} arrays", counted(std::ssize(names), "name"), count);
  TensorFile result{"tvm-params"};
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0 && cursor.bytes_left() < kLeastEntry - 8) {
      note_incomplete(result, *file,
                      fmt("the file ends before {} of its {}; the download or save may be unfinished", names.size() - i,
                          counted(std::ssize(names), "array")));
      return result;
    }
    in_context("tensor " + in_quotes(names[i]), [&] { read_array(file, cursor, names[i], result); });
  }
  note_ignored_bytes(result, *file, cursor.bytes_left(), "after the last array");
  return result;
}

template <class Number>
void put(std::ostream& stream, Number number) {
  stream.write(reinterpret_cast<const char*>(&number), sizeof number);
}

void write_array(const SaveJob& job, const NamedTensor& named) {
  const DType dtype = job.dtype_of(named);
  const Layout& layout = named.tensor.layout;
  if (info(dtype).encoding.bits < 8)
    fail("tensor {}: TVM's files cannot hold {}; choose a wider type", in_quotes(named.name), dtype_name(dtype));
  std::ostringstream header;
  header << kArrayMagic;
  put<uint64_t>(header, 0);
  write_dlpack_device(header, {kDLCPU, 0});
  put<int32_t>(header, layout.rank());
  write_dlpack_type(header, dlpack_type(dtype));
  for (const int64_t size : layout.shape) put(header, size);
  put(header, packed_bytes(dtype, layout.count()));
  job.out.write(header.view());
  write_packed(job, named, Order::row_major);
}

}  // namespace

const FormatReader kTvmArrayReader{[](std::string_view start) { return start.starts_with(kArrayMagic); },
                                   read_lone_array};
const FormatReader kTvmParamsReader{[](std::string_view start) { return start.starts_with(kParamsMagic); },
                                    read_params};

void write_tvm_array(const SaveJob& job) { write_array(job, only_tensor(job, ".tvm", ".params")); }

void write_tvm_params(const SaveJob& job) {
  std::ostringstream header;
  header << kParamsMagic;
  put<uint64_t>(header, 0);
  put<uint64_t>(header, job.file.tensors.size());
  for (const NamedTensor& named : job.file.tensors) {
    put<uint64_t>(header, named.name.size());
    header << named.name;
  }
  put<uint64_t>(header, job.file.tensors.size());
  job.out.write(header.view());
  for_each_with_progress(job.file.tensors, [&](const NamedTensor& named) { write_array(job, named); });
}

}  // namespace tensorloupe
