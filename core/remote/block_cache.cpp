#include "core/remote/block_cache.h"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <random>
#include <vector>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/gzip.h"

namespace tensorloupe::remote {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSealBytes = 8;

fs::path blocks_folder() { return cache_folder() / "blocks"; }

int64_t most_cached_bytes() {
  const std::string chosen = environment_variable("TENSORLOUPE_CACHE_SIZE");
  return chosen.empty() ? int64_t{8} << 30
                        : in_context("TENSORLOUPE_CACHE_SIZE", [&] { return parse_bytes(chosen, Kilo::power_of_two); });
}

// Those that were read longest ago go first.
void trim_to(int64_t limit) {
  struct Piece {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Piece> pieces;
  int64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(blocks_folder(), error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code no_file;
    const auto bytes = static_cast<int64_t>(entry->file_size(no_file));
    if (no_file) continue;
    pieces.push_back({entry->last_write_time(no_file), bytes, entry->path()});
    total += bytes;
  }
  std::ranges::sort(pieces, {}, &Piece::used);
  for (const Piece& piece : pieces) {
    if (total <= limit) break;
    fs::remove(piece.path, error);
    total -= piece.bytes;
  }
}

// Looking through the cache takes a while, so it waits for a sixteenth to be written. The count begins at random, which
// makes many short runs add up.
void make_room_for(int64_t bytes) {
  static const int64_t limit = most_cached_bytes();
  static std::mutex mutex;
  static int64_t written = static_cast<int64_t>(std::random_device()() / 0x1p36 * static_cast<double>(limit));
  const std::scoped_lock lock(mutex);
  written += bytes;
  if (written < limit / 16) return;
  trim_to(limit - limit / 16 - bytes);
  written = 0;
}

}  // namespace

std::string digest_of(const std::string& identity) { return fmt("{:016x}", std::hash<std::string>()(identity)); }

BlockCache::BlockCache(std::string identity)
    : identity_(std::move(identity)), folder_(blocks_folder() / digest_of(identity_)) {}

std::string BlockCache::seal(const std::string& name, std::string_view bytes) const {
  const std::string label = identity_ + "\n" + name;
  return fmt("{:08x}", add_to_crc(add_to_crc(0, std::as_bytes(std::span(label))), std::as_bytes(std::span(bytes))));
}

bool BlockCache::has(const std::string& name) const {
  std::error_code ignored;
  return fs::exists(folder_ / name, ignored);
}

std::optional<std::string> BlockCache::read(const std::string& name) const {
  std::error_code error;
  const uintmax_t size = fs::file_size(folder_ / name, error);
  if (error || size < kSealBytes || size > INT32_MAX) return std::nullopt;
  std::string bytes(size, '\0');
  std::ifstream(folder_ / name, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  const std::string stored_seal = bytes.substr(size - kSealBytes);
  bytes.resize(size - kSealBytes);
  if (stored_seal != seal(name, bytes)) return std::nullopt;
  fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), error);
  return bytes;
}

// In place: whoever reads it half written finds the seal wrong.
void BlockCache::write(const std::string& name, std::string_view bytes) const {
  make_room_for(std::ssize(bytes));
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  std::ofstream(folder_ / name, std::ios::binary) << bytes << seal(name, bytes);
}

int64_t BlockCache::count() const {
  std::error_code ignored;
  return std::distance(fs::directory_iterator(folder_, ignored), fs::directory_iterator());
}

}  // namespace tensorloupe::remote
