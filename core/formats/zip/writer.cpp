#include "core/formats/zip/writer.h"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <utility>

#include "core/base/progress.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

using ZipHandle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// A libzip data source. An exception cannot pass through C, so it waits in `failure` until libzip has returned.
class Source {
 public:
  explicit Source(std::exception_ptr& failure) : failure_(failure) {}
  virtual ~Source() = default;

  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> handle() {
    zip_source_t* source = zip_source_function_create(callback, this, nullptr);
    if (source == nullptr) throw std::bad_alloc();
    return {source, zip_source_free};
  }

 protected:
  virtual zip_int64_t handle_command(zip_source_cmd_t command, std::span<std::byte> data) = 0;

  static zip_int64_t report_size(std::span<std::byte> data, int64_t size) {
    auto* stat = reinterpret_cast<zip_stat_t*>(data.data());
    zip_stat_init(stat);
    stat->size = size;
    stat->valid = ZIP_STAT_SIZE;
    return sizeof(zip_stat_t);
  }

  static int64_t seek_target(std::span<std::byte> data, int64_t position, int64_t size) {
    const int64_t target = zip_source_seek_compute_offset(position, size, data.data(), data.size(), nullptr);
    if (target < 0) fail("the zip archive points outside its {}", counted(size, "byte"));
    return target;
  }

 private:
  static zip_int64_t callback(void* context, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto* self = static_cast<Source*>(context);
    if (command == ZIP_SOURCE_ERROR) {
      const zip_error_t error{ZIP_ER_READ, 0, nullptr};
      return zip_error_to_data(&error, data, length);
    }
    try {
      return self->handle_command(command, {static_cast<std::byte*>(data), length});
    } catch (...) {
      self->failure_ = std::current_exception();
      return -1;
    }
  }

  std::exception_ptr& failure_;
};

[[noreturn]] void fail_in_zip(std::exception_ptr& failure, std::string_view action, zip_error_t* error) {
  if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  fail("{}: {}", action, zip_error_strerror(error));
}

ZipHandle open_zip(Source& source, int flags, std::exception_ptr& failure, std::string_view action) {
  auto handle = source.handle();
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> finish_error(&error, zip_error_fini);
  ZipHandle archive(zip_open_from_source(handle.get(), flags, &error), zip_discard);
  if (!archive) fail_in_zip(failure, action, &error);
  std::ignore = handle.release();  // The archive owns it now.
  return archive;
}

class ArchiveSink final : public Source {
 public:
  ArchiveSink(std::exception_ptr& failure, OutputFile& out) : Source(failure), out_(out) {}

 private:
  zip_int64_t handle_command(zip_source_cmd_t command, std::span<std::byte> data) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return report_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE:
        return out_.position();
      case ZIP_SOURCE_SEEK_WRITE:
        out_.seek(seek_target(data, out_.position(), size_));
        return 0;
      case ZIP_SOURCE_WRITE:
        out_.write(data);
        size_ = std::max(size_, out_.position());
        return std::ssize(data);
      default:
        return 0;
    }
  }

  OutputFile& out_;
  int64_t size_ = 0;
};

class MemberSource final : public Source {
 public:
  MemberSource(std::exception_ptr& failure, NewZipMember member, int64_t bytes_before, int64_t total_bytes)
      : Source(failure), member_(std::move(member)), bytes_before_(bytes_before), total_bytes_(total_bytes) {}

 private:
  zip_int64_t handle_command(zip_source_cmd_t command, std::span<std::byte> data) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return report_size(data, member_.bytes);
      case ZIP_SOURCE_CLOSE:
        member_.next_chunk = nullptr;
        return 0;
      case ZIP_SOURCE_READ:
        return read(data);
      default:
        return 0;
    }
  }

  int64_t read(std::span<std::byte> data) {
    if (chunk_.empty()) {
      const ProgressScope scope(bytes_before_, member_.bytes, total_bytes_);
      chunk_ = member_.next_chunk();
    }
    const size_t length = std::min(data.size(), chunk_.size());
    std::ranges::copy(chunk_.first(length), data.begin());
    chunk_ = chunk_.subspan(length);
    return static_cast<int64_t>(length);
  }

  NewZipMember member_;
  int64_t bytes_before_;
  int64_t total_bytes_;
  std::span<const std::byte> chunk_;
};

void check_member_name(const std::string& name) {
  std::string slashed = "/" + name;
  std::ranges::replace(slashed, '\\', '/');
  if (slashed.starts_with("//") || slashed.find("/../") != std::string::npos || name.find('\0') != std::string::npos) {
    fail("{} is not a safe name inside a zip archive; save to safetensors or JSON", in_quotes(name));
  }
}

}  // namespace

void write_zip(std::vector<NewZipMember> members, OutputFile& out) {
  constexpr std::string_view kAction = "cannot write the zip archive";
  std::exception_ptr failure;
  ArchiveSink sink(failure, out);
  std::deque<MemberSource> sources;
  ZipHandle archive = open_zip(sink, ZIP_CREATE | ZIP_TRUNCATE, failure, kAction);
  const auto check = [&](int64_t result) {
    if (result < 0) fail_in_zip(failure, kAction, zip_get_error(archive.get()));
    return result;
  };
  check(zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1));

  int64_t total = 0;
  for (const NewZipMember& member : members) total += member.bytes;
  int64_t done = 0;
  for (NewZipMember& member : members) {
    const std::string name = member.name;
    check_member_name(name);
    const int64_t before = std::exchange(done, done + member.bytes);
    auto handle = sources.emplace_back(failure, std::move(member), before, total).handle();
    const int64_t index = check(zip_file_add(archive.get(), name.c_str(), handle.get(), ZIP_FL_ENC_GUESS));
    std::ignore = handle.release();
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0));
    // As in NumPy, so that the same tensors give the same bytes.
    constexpr zip_uint16_t kNewYear1980 = 1 << 5 | 1;
    check(zip_file_set_dostime(archive.get(), index, 0, kNewYear1980, 0));
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();  // zip_close freed it.
}

}  // namespace tensorloupe
