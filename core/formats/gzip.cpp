#include "core/formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

constexpr int64_t kChunk = int64_t{1} << 20;
constexpr int kGzipHeader = 16;
constexpr int kEitherHeader = 32;

template <class Start>
std::shared_ptr<z_stream> open_stream(Start start, int (*end)(z_stream*)) {
  auto stream = std::make_unique<z_stream>();
  if (start(stream.get()) != Z_OK) throw OutOfMemory("zlib could not start");
  return {stream.release(), [end](z_stream* started) {
            end(started);
            delete started;
          }};
}

void give_input(z_stream& stream, std::span<const std::byte> bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void give_room(z_stream& stream, std::span<std::byte> room) {
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
}

}  // namespace

bool starts_compressed(std::string_view first_bytes) {
  if (first_bytes.size() < 2) return false;
  const int pair = static_cast<uint8_t>(first_bytes[0]) * 256 + static_cast<uint8_t>(first_bytes[1]);
  return pair == 0x1F8B || pair == 0x7801 || pair == 0x785E || pair == 0x789C || pair == 0x78DA;
}

SharedFile inflated(const InputFile& file, void (*check_start)(std::string_view)) {
  const auto stream = open_stream([](z_stream* s) { return inflateInit2(s, MAX_WBITS + kEitherHeader); }, inflateEnd);
  TemporaryFile copy;
  std::vector<std::byte> input;
  std::vector<std::byte> output(kChunk);
  int64_t position = 0;
  int64_t total = 0;
  int status = Z_OK;
  while (status != Z_STREAM_END || stream->avail_in > 0 || position < file.size()) {
    report_progress(position, file.size());
    if (status == Z_STREAM_END) inflateReset(stream.get());
    if (stream->avail_in == 0) {
      input.resize(std::min(file.size() - position, kChunk));
      file.read(position, input);
      position += std::ssize(input);
      give_input(*stream, input);
    }
    give_room(*stream, output);
    status = inflate(stream.get(), Z_NO_FLUSH);
    if (status == Z_BUF_ERROR)
      fail("the compressed data ends after {}; the download or save may be unfinished", counted(file.size(), "byte"));
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("the compressed data is damaged before byte {}: {}", with_commas(position - stream->avail_in),
           stream->msg != nullptr ? stream->msg : zError(status));
    }
    if (total == 0 && stream->avail_out <= kChunk / 2)
      check_start({reinterpret_cast<const char*>(output.data()), kChunk / 2});
    total += kChunk - stream->avail_out;
    if (total > kMostInflated) fail("the file inflates to more than {}", short_bytes(kMostInflated));
    copy.append(std::span(output).first(kChunk - stream->avail_out));
  }
  return std::make_shared<const InputFile>(file.path(), copy);
}

ByteReader inflating(ByteReader packed, int64_t packed_bytes) {
  return [packed = std::move(packed), left = packed_bytes, input = std::make_shared<std::vector<std::byte>>(),
          stream = open_stream([](z_stream* s) { return inflateInit2(s, -MAX_WBITS); }, inflateEnd)](
             std::span<std::byte> out) mutable {
    while (!out.empty()) {
      if (stream->avail_in == 0) {
        input->resize(std::min(left, std::clamp<int64_t>(std::ssize(out), 512, kChunk)));
        packed(*input);
        left -= std::ssize(*input);
        give_input(*stream, *input);
      }
      const std::span<std::byte> room = out.first(std::min(std::ssize(out), kChunk));
      give_room(*stream, room);
      const int status = inflate(stream.get(), Z_NO_FLUSH);
      out = out.subspan(room.size() - stream->avail_out);
      if (status == Z_OK || (status == Z_STREAM_END && out.empty())) continue;
      fail("the compressed data is damaged: {}", stream->msg != nullptr ? stream->msg : "it ends too soon");
    }
  };
}

uint32_t add_to_crc(uint32_t crc, std::span<const std::byte> bytes) {
  return bytes.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

GzipWriter::GzipWriter(OutputFile& out)
    : out_(out),
      // Weights hardly compress, so trying harder only takes longer.
      stream_(open_stream(
          [](z_stream* s) {
            return deflateInit2(s, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipHeader, 8, Z_DEFAULT_STRATEGY);
          },
          deflateEnd)),
      buffer_(kChunk) {}

void GzipWriter::write(std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kChunk)
    pump(bytes.subspan(done, std::min<size_t>(bytes.size() - done, kChunk)), Z_NO_FLUSH);
}

void GzipWriter::finish() { pump({}, Z_FINISH); }

void GzipWriter::pump(std::span<const std::byte> bytes, int flush) {
  give_input(*stream_, bytes);
  do {
    give_room(*stream_, buffer_);
    if (deflate(stream_.get(), flush) == Z_STREAM_ERROR) fail("zlib could not compress the data");
    out_.write(std::span(buffer_).first(kChunk - stream_->avail_out));
  } while (stream_->avail_out == 0);
}

}  // namespace tensorloupe
