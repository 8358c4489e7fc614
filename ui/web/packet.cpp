#include "ui/web/packet.h"

#include <zlib.h>

#include "core/base/text.h"

namespace tensorloupe::ui {

void Packet::add(Json about, std::string_view bytes) {
  about["length"] = bytes.size();
  parts_.push_back(std::move(about));
  bytes_ += bytes;
}

std::string Packet::sealed(Json header, Contents contents) const {
  header["parts"] = parts_;
  const std::string text = dump_json(header);
  const auto length = static_cast<uint32_t>(text.size());
  std::string plain = std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + bytes_;

  z_stream stream{};
  // Searching noise for repeats takes long, and makes it larger.
  if (deflateInit2(&stream, 3, Z_DEFLATED, MAX_WBITS, 7, contents == Contents::noisy ? Z_RLE : Z_DEFAULT_STRATEGY) !=
      Z_OK)
    fail("zlib could not start");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) fail("zlib could not pack a frame");
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace tensorloupe::ui
