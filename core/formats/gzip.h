#pragma once

#include <memory>
#include <string_view>

#include "core/formats/format.h"

struct z_stream_s;

namespace tensorloupe {

// A gzip or a zlib header.
bool starts_compressed(std::string_view first_bytes);
// All its members, in an unnamed temporary file that goes by the same path. `check_start` sees the first bytes, and
// may fail to spare the rest.
SharedFile inflated(const InputFile& file, void (*check_start)(std::string_view));

// Bare deflate data, as zip archives hold.
ByteReader inflating(ByteReader packed, int64_t packed_bytes);
uint32_t add_to_crc(uint32_t crc, std::span<const std::byte> bytes);

class GzipWriter {
 public:
  explicit GzipWriter(OutputFile& out);

  void write(std::span<const std::byte> bytes);
  void finish();

 private:
  void pump(std::span<const std::byte> bytes, int flush);

  OutputFile& out_;
  std::shared_ptr<z_stream_s> stream_;
  std::vector<std::byte> buffer_;
};

}  // namespace tensorloupe
