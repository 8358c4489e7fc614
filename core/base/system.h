#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Every call into the operating system that the standard library does not cover.
namespace tensorloupe {

class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { reset(-1); }

  void reset(int number);
  int get() const { return number_; }

 private:
  int number_;
};

// Differs once a path names other contents. All zeros if it names nothing.
using FileStamp = std::array<int64_t, 4>;
FileStamp stamp_of(const std::filesystem::path& path);
// By any program on this machine. False where that cannot be told, as for another user's file.
bool is_open_for_writing(const std::filesystem::path& path);

// Unnamed, so that it is gone once nothing has it open.
class TemporaryFile {
 public:
  TemporaryFile();
  void append(std::span<const std::byte> bytes);

 private:
  friend class InputFile;
  FileDescriptor descriptor_;
};

// Of a file that is on a server, or within another.
class IndirectBytes {
 public:
  virtual ~IndirectBytes() = default;
  virtual int64_t size() = 0;
  // From any thread.
  virtual void read(int64_t offset, std::span<std::byte> out) = 0;
  virtual int64_t bytes_to_fetch() { return 0; }
};

// Positional reads, from any thread. Not mapped, because a mapped file that is truncated raises SIGBUS. The path may be
// a stand-in for a file on a server; see remote_files.h.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  // Stands for the file at `path`, such as a compressed one, but reads `contents`.
  InputFile(std::filesystem::path path, const TemporaryFile& contents);
  InputFile(std::filesystem::path path, std::shared_ptr<IndirectBytes> contents);

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return size_; }

  // Fails if the range leaves the file, or the file was written to since it was opened.
  void read(int64_t offset, std::span<std::byte> out) const;
  std::string read_text(int64_t offset, int64_t length) const;
  void check_range(int64_t offset, int64_t length) const;
  // Empty if offsets here are not those of the file at path().
  std::optional<int64_t> offset_on_disk(int64_t offset) const {
    return stands_in_ ? std::nullopt : std::optional(offset);
  }

 private:
  void take_stock();

  std::filesystem::path path_;
  FileDescriptor descriptor_;
  int64_t size_ = 0;
  int64_t modified_ns_ = 0;
  bool stands_in_ = false;
  std::shared_ptr<IndirectBytes> indirect_;
};

// Whether the path, or a link that it goes through, lies among the models of a Hugging Face cache.
bool is_in_hub_cache(const std::filesystem::path& path);
// Fails there: its files are named by their contents, and revisions share them.
void check_outside_hub_cache(const std::filesystem::path& destination);

// Replaces its destination in one step on commit(), and keeps its owner and permissions. Until then, even a kill leaves
// the old file whole.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& destination);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void write(std::span<const std::byte> bytes);
  int64_t position() const { return buffer_offset_ + static_cast<int64_t>(buffer_.size()); }
  void seek(int64_t position);
  void commit();

 private:
  void flush();
  void write_through(std::string_view text);

  std::filesystem::path destination_;
  std::filesystem::path sibling_;
  bool sibling_exists_ = false;
  FileDescriptor descriptor_;
  std::string buffer_;
  int64_t buffer_offset_ = 0;
};

// What is streamed has no limit but the disk, which a mistyped shape must not fill before it fails.
void check_disk_room(const std::filesystem::path& folder, double bytes);

// Threads that this one starts inherit it.
void lower_thread_priority();
// Of all the others in this process, libraries' included. It cannot be raised again.
void lower_other_threads_priority();

// Aligned for any vector type. Null if the memory is not to be had.
std::byte* allocate_host_memory(int64_t bytes);
void free_host_memory(std::byte* memory);
int64_t physical_memory_bytes();

struct TerminalSize {
  int columns;
  int rows;
};

enum class Stream : uint8_t { out, error };
// Empty if the stream is not a terminal.
std::optional<TerminalSize> terminal_size(Stream stream);

// Empty if unset.
std::string environment_variable(const char* name);
// With $NAME, ${NAME} and a leading ~ replaced, as Python does. What is unset stays as it is written.
std::string expand_variables(std::string_view path);
// Where the app keeps what it remembers between runs. Empty if the user has no home.
std::filesystem::path state_folder();
// Likewise, for what the user chose.
std::filesystem::path config_folder();
// Likewise, for what can be had again.
std::filesystem::path cache_folder();

// 128 bits from the system's generator, as hexadecimal digits.
std::string random_secret();

// Shell-style wildcards: *, ? and [set].
bool matches_glob(const std::string& text, const std::string& pattern);

// A file-size limit then fails the write, instead of killing the program.
void ignore_file_size_signal();

}  // namespace tensorloupe
