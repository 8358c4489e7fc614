#include <bit>
#include <istream>
#include <ostream>

#include "core/base/text.h"
#include "tensorloupe/dlpack.h"

namespace tensorloupe {
namespace {

// So the stream form is the struct's own bytes.
static_assert(std::endian::native == std::endian::little && sizeof(DLDataType) == 4 && sizeof(DLDevice) == 8);

template <class Record>
void write_record(std::ostream& stream, const Record& record, const char* what) {
  if (!stream.write(reinterpret_cast<const char*>(&record), sizeof record)) fail("cannot write a DLPack {}", what);
}

template <class Record>
Record read_record(std::istream& stream, const char* what) {
  Record record;
  if (!stream.read(reinterpret_cast<char*>(&record), sizeof record))
    fail("a DLPack {} takes {} bytes, but the stream gave {}", what, sizeof record, stream.gcount());
  return record;
}

}  // namespace

void write_dlpack_type(std::ostream& stream, DLDataType type) { write_record(stream, type, "data type"); }
void write_dlpack_device(std::ostream& stream, DLDevice device) { write_record(stream, device, "device"); }
DLDataType read_dlpack_type(std::istream& stream) { return read_record<DLDataType>(stream, "data type"); }
DLDevice read_dlpack_device(std::istream& stream) { return read_record<DLDevice>(stream, "device"); }

}  // namespace tensorloupe
