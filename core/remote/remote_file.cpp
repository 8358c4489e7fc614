#include "core/remote/remote_file.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <set>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/remote/block_cache.h"
#include "core/remote/hub.h"

namespace tensorloupe::remote {
namespace {

constexpr int64_t kBlockBytes = 1 << 16;
constexpr int64_t kMostBlocksAtOnce = 128;

// The size of the whole file. Fails unless the reply is the range that begins at `first`, or some of it.
int64_t checked_total(const Reply& reply, int64_t first) {
  if (reply.status == 416 && first == 0) return 0;
  if (!reply.is_success()) fail_with_refusal(reply);
  const std::string host = Url(reply.url).host;
  if (reply.status == 200) {
    if (first > 0 || reply.was_too_long) fail("{} ignores range requests, so the file must be downloaded whole", host);
    return std::ssize(reply.body);
  }
  const std::string range = reply.header("content-range");
  const std::optional<int64_t> total = parse_integer(range.substr(range.find('/') + 1));
  if (!range.starts_with(fmt("bytes {}-", first)) || total < first + std::ssize(reply.body) || reply.was_too_long ||
      reply.body.empty() || !is_one_of(reply.header("content-encoding"), {"", "identity"}))
    fail("{} answers with another range than was asked for: {}", host, in_quotes(range));
  return total.value_or(0);
}

// Empty if the server gives nothing to go by.
std::string version_in(const Reply& reply, int64_t total) {
  const std::string tag = reply.header(reply.header("etag").empty() ? "last-modified" : "etag");
  return tag.empty() ? "" : fmt("{} {}", printable(tag), total);
}

constexpr std::string_view kUnversioned = "unversioned ";

class CachedByHub final : public IndirectBytes {
 public:
  explicit CachedByHub(const std::filesystem::path& path) : file_(path) {}
  int64_t size() override { return file_.size(); }
  void read(int64_t offset, std::span<std::byte> out) override { file_.read(offset, out); }

 private:
  InputFile file_;
};

class FileOnServer final : public IndirectBytes {
 public:
  FileOnServer(const StandIn& stand_in, std::string url)
      : version_(stand_in.address.starts_with("hf:") || stand_in.version.starts_with(kUnversioned) ? ""
                                                                                                   : stand_in.version),
        url_(std::move(url)),
        cache_(stand_in.address + "\n" + stand_in.version) {
    if (const std::optional<std::string> kept = cache_.read("size")) size_ = parse_integer(*kept);
    if (!size_) keep_start(fetch_from(0, kBlockBytes));
  }

  int64_t size() override { return size_.value_or(0); }
  int64_t bytes_to_fetch() override {
    return std::clamp<int64_t>(size() - (cache_.count() - 1) * kBlockBytes, 0, size());
  }

  void read(int64_t offset, std::span<std::byte> out) override {
    const int64_t wanted_end =
        std::min(offset + std::ssize(out) + lead_for({offset, offset + std::ssize(out)}), size());
    while (!out.empty()) {
      const int64_t block = offset / kBlockBytes;
      const std::string bytes = blocks_from(block, divide_up(wanted_end, kBlockBytes));
      const size_t count = std::min<size_t>(out.size(), bytes.size() - offset % kBlockBytes);
      std::memcpy(out.data(), bytes.data() + offset % kBlockBytes, count);
      out = out.subspan(count);
      offset += static_cast<int64_t>(count);
    }
  }

 private:
  // While it lives, other threads wait for these blocks rather than fetch them too.
  struct Claim {
    ~Claim() {
      const std::scoped_lock lock(file.mutex_);
      for (int64_t block = first; block < end; ++block) file.on_the_way_.erase(block);
      file.arrived_.notify_all();
    }
    FileOnServer& file;
    int64_t first;
    int64_t end;
  };

  // A long header is read in small steps, each of which would cost a round trip.
  int64_t lead_for(Reach bytes) {
    const std::scoped_lock lock(mutex_);
    const int64_t before = bytes.first == run_.end ? run_.length() : 0;
    run_ = {bytes.first - before, bytes.end};
    return std::min(before / 2, kMostBlocksAtOnce / 2 * kBlockBytes);
  }

  void keep_start(const std::string& bytes) {
    cache_.write("size", std::to_string(size()));
    if (std::ssize(bytes) == std::min(kBlockBytes, size())) cache_.write("0", bytes);
  }

  // The first, and as many of the others as come with it.
  std::string blocks_from(int64_t first, int64_t end) {
    std::unique_lock lock(mutex_);
    while (!arrived_.wait_for(lock, std::chrono::milliseconds(50), [&] { return !on_the_way_.contains(first); }))
      report_progress(0, 1);
    on_the_way_.insert(first);
    lock.unlock();
    Claim claim{*this, first, first + 1};
    if (std::optional<std::string> kept = cache_.read(std::to_string(first));
        kept && std::ssize(*kept) == std::min(kBlockBytes, size() - first * kBlockBytes))
      return std::move(*kept);
    lock.lock();
    while (claim.end < std::min(end, first + kMostBlocksAtOnce) && !cache_.has(std::to_string(claim.end)) &&
           on_the_way_.insert(claim.end).second)
      ++claim.end;
    lock.unlock();
    const int64_t start = first * kBlockBytes;
    const int64_t stop = std::min(claim.end * kBlockBytes, size());
    std::string bytes;
    while (start + std::ssize(bytes) < stop) bytes += fetch_from(start + std::ssize(bytes), stop);
    for (int64_t block = first; block < claim.end; ++block)
      cache_.write(std::to_string(block), std::string_view(bytes).substr((block - first) * kBlockBytes, kBlockBytes));
    return bytes;
  }

  // It may stop short.
  std::string fetch_from(int64_t first, int64_t end) {
    std::unique_lock lock(mutex_);
    const Request request{url_, Reach{first, end}, shortcut_};
    lock.unlock();
    Reply reply = fetch(request);
    const int64_t total = checked_total(reply, first);
    lock.lock();
    if (!size_) size_ = total;
    if (total != size_ || (!version_.empty() && version_in(reply, total) != version_))
      fail("the file changed on the server after it was opened; open it again");
    shortcut_ = reply.url;
    reply.body.resize(std::min({std::ssize(reply.body), end - first, total}));
    return std::move(reply.body);
  }

  std::string version_;  // Empty if replies are not to be held against it.
  std::string url_;
  BlockCache cache_;
  std::optional<int64_t> size_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::set<int64_t> on_the_way_;
  std::string shortcut_;
  Reach run_;
};

}  // namespace

std::shared_ptr<IndirectBytes> open_remote_file(const StandIn& stand_in) {
  const std::optional<HubAddress> on_hub =
      stand_in.address.starts_with("hf:") ? HubAddress::of(stand_in.address) : std::nullopt;
  if (std::error_code ignored; on_hub && std::filesystem::is_regular_file(on_hub->in_hub_cache(), ignored))
    return std::make_shared<CachedByHub>(on_hub->in_hub_cache());
  return std::make_shared<FileOnServer>(stand_in, on_hub ? on_hub->download_url() : stand_in.address);
}

StandIn stand_in_for_url(const std::string& url) {
  const Reply reply = fetch({url, Reach{0, kBlockBytes}});
  const int64_t total = checked_total(reply, 0);
  const std::string version = version_in(reply, total);
  // With nothing to go by, what was fetched before is never used again.
  StandIn stand_in{url, version.empty() ? fmt("{}{}", kUnversioned, random_secret()) : version};
  const BlockCache cache(stand_in.address + "\n" + stand_in.version);
  cache.write("size", std::to_string(total));
  if (std::ssize(reply.body) == std::min(kBlockBytes, total)) cache.write("0", reply.body);
  return stand_in;
}

}  // namespace tensorloupe::remote
