#include <fcntl.h>
#include <fnmatch.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "core/base/remote_files.h"
#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr size_t kWriteBuffer = size_t{1} << 20;

// Linux keeps a priority for each thread.
void lower_priority_of(id_t thread) {
  setpriority(PRIO_PROCESS, thread, std::min(getpriority(PRIO_PROCESS, thread) + 6, 19));
}

[[noreturn]] void fail_with_errno(std::string_view action) {
  const int number = errno;
  fail("cannot {}: {}", action, std::generic_category().message(number));
}

struct stat status_of(const FileDescriptor& descriptor) {
  struct stat status{};
  if (fstat(descriptor.get(), &status) != 0) fail_with_errno("read");
  return status;
}

int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

// Every shard stays open, and the usual soft limit is only 1,024.
int open_for_reading(const std::filesystem::path& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  const int number = open(path.c_str(), kFlags);
  rlimit limit{};
  if (number >= 0 || errno != EMFILE || getrlimit(RLIMIT_NOFILE, &limit) != 0) return number;
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? open(path.c_str(), kFlags) : -1;
}

std::filesystem::path xdg_folder(const char* variable, const char* below_home) {
  const std::filesystem::path chosen = environment_variable(variable);
  if (chosen.is_absolute()) return chosen / "tensorloupe";
  const std::filesystem::path home = environment_variable("HOME");
  return home.empty() ? home : home / below_home / "tensorloupe";
}

// Best effort: some file systems have none of these, and only root may give a file away.
void copy_permissions(const std::filesystem::path& from, const struct stat& status, const FileDescriptor& to) {
  const bool has_owner = fchown(to.get(), status.st_uid, status.st_gid) == 0;
  const bool has_group = has_owner || fchown(to.get(), static_cast<uid_t>(-1), status.st_gid) == 0;
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = getxattr(from.c_str(), kAccessList, list.data(), list.size()); size > 0) {
    fsetxattr(to.get(), kAccessList, list.data(), size, 0);
  } else {
    fremovexattr(to.get(), kAccessList);  // One that the folder handed down.
  }
  // Another group gets no more than everyone had.
  const mode_t mode = has_group ? status.st_mode : status.st_mode & (0707 | (status.st_mode & 07) << 3);
  fchmod(to.get(), mode & (has_owner ? 07777 : 0777));
}

bool names_hub_cache(const std::filesystem::path& path) {
  std::filesystem::path above;
  for (const std::filesystem::path& part : path) {
    const std::string folder = above.filename().string();
    const bool is_repository =
        folder.starts_with("models--") || folder.starts_with("datasets--") || folder.starts_with("spaces--");
    if (is_repository && (part == "snapshots" || part == "blobs" || part == "refs")) return true;
    // Blobs that repositories share lie beside them.
    std::error_code error;
    for (std::filesystem::directory_iterator entry(part == "blobs" ? above : "", error), end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename().string().starts_with("models--")) return true;
    }
    above /= part;
  }
  return false;
}

}  // namespace

bool is_in_hub_cache(const std::filesystem::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  std::filesystem::path next = std::filesystem::absolute(path, error);
  for (int link = 0; link < kMostLinks && !error; ++link) {
    const std::filesystem::path folder = std::filesystem::weakly_canonical(next.parent_path(), error);
    if (names_hub_cache(folder / next.filename())) return true;
    next = folder / std::filesystem::read_symlink(next, error);
  }
  return false;
}

void check_outside_hub_cache(const std::filesystem::path& destination) {
  if (is_address(destination) || is_stand_in(destination))
    fail("nothing is written to servers; save it to a local file");
  if (!is_in_hub_cache(destination)) return;
  std::filesystem::path instead = destination.filename();
  instead.replace_filename(instead.stem().string() + "-edited" + instead.extension().string());
  fail("that is in the Hugging Face cache, whose files other revisions share; save elsewhere, such as to {}",
       printable((std::filesystem::path(environment_variable("HOME")) / instead).string()));
}

void FileDescriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

FileStamp stamp_of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
          modified_ns(status)};
}

// The kernel refuses a read lease on such a file. One that it grants ends with the descriptor.
bool is_open_for_writing(const std::filesystem::path& path) {
  const FileDescriptor descriptor(open_for_reading(path));
  // A writer that comes meanwhile sends a signal. This one is ignored; the usual one would end the program.
  if (descriptor.get() < 0 || fcntl(descriptor.get(), F_SETSIG, SIGURG) != 0) return false;
  return fcntl(descriptor.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

TemporaryFile::TemporaryFile() {
  const std::string folder = environment_variable("TMPDIR");
  std::string name = (folder.empty() ? "/tmp" : folder) + "/tensorloupe-XXXXXX";
  descriptor_.reset(mkostemp(name.data(), O_CLOEXEC));
  if (descriptor_.get() < 0 || unlink(name.c_str()) != 0) fail_with_errno("make a temporary file; check TMPDIR");
}

void TemporaryFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write a temporary file; check TMPDIR");
    bytes = bytes.subspan(std::max<ssize_t>(written, 0));
  }
}

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)), descriptor_(open_for_reading(path_)) {
  take_stock();
  if (!is_stand_in(path_)) return;
  indirect_ = open_stand_in(path_);
  size_ = indirect_->size();
}

InputFile::InputFile(std::filesystem::path path, const TemporaryFile& contents)
    : path_(std::move(path)), descriptor_(fcntl(contents.descriptor_.get(), F_DUPFD_CLOEXEC, 0)), stands_in_(true) {
  take_stock();
}

InputFile::InputFile(std::filesystem::path path, std::shared_ptr<IndirectBytes> contents)
    : path_(std::move(path)), size_(contents->size()), stands_in_(true), indirect_(std::move(contents)) {}

void InputFile::take_stock() {
  if (descriptor_.get() < 0) fail_with_errno("open");
  const struct stat status = status_of(descriptor_);
  if (!S_ISREG(status.st_mode)) fail("not a regular file");
  size_ = status.st_size;
  modified_ns_ = modified_ns(status);
}

void InputFile::check_range(int64_t offset, int64_t length) const {
  if (offset < 0 || length < 0 || offset > size_ || length > size_ - offset) {
    fail("needs {} at offset {}, but the file has only {}; the download or save may be unfinished",
         counted(length, "byte"), with_commas(offset), with_commas(size_));
  }
}

void InputFile::read(int64_t offset, std::span<std::byte> out) const {
  check_range(offset, std::ssize(out));
  if (indirect_) return indirect_->read(offset, out);
  while (!out.empty()) {
    const ssize_t got = pread(descriptor_.get(), out.data(), out.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_with_errno("read");
    if (got == 0) break;
    out = out.subspan(got);
    offset += got;
  }
  const struct stat status = status_of(descriptor_);
  if (!out.empty() || status.st_size != size_ || modified_ns(status) != modified_ns_) {
    fail(
        "the file changed on disk after it was opened{}. Open it again; tensors that were edited can still be saved "
        "one by one",
        status.st_size == size_ ? "" : fmt(" (from {} to {})", counted(size_, "byte"), with_commas(status.st_size)));
  }
}

std::string InputFile::read_text(int64_t offset, int64_t length) const {
  check_range(offset, length);
  std::string text(length, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(const std::filesystem::path& destination) {
  check_outside_hub_cache(destination);
  std::error_code error;
  // Saving through a symbolic link replaces what it points to.
  destination_ = std::filesystem::weakly_canonical(std::filesystem::absolute(destination), error);
  if (error) fail("cannot write: {}", error.message());

  struct stat old{};
  const bool replacing = stat(destination_.c_str(), &old) == 0;
  if (replacing && !S_ISREG(old.st_mode)) fail("cannot write: not a regular file");
  if (replacing && access(destination_.c_str(), W_OK) != 0) fail_with_errno("write");

  static std::atomic<int> serial = 0;
  sibling_ = destination_.parent_path() / fmt(".tensorloupe-{}-{}.partial", getpid(), serial++);
  // A file without a name vanishes if we are killed. Naming it later needs /proc and a file system that can.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_.reset(open(destination_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (descriptor_.get() < 0) {
    descriptor_.reset(open(sibling_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (descriptor_.get() < 0) fail_with_errno("write");
    sibling_exists_ = true;
  }
  if (replacing) copy_permissions(destination_, old, descriptor_);
}

OutputFile::~OutputFile() {
  if (sibling_exists_) unlink(sibling_.c_str());
}

void OutputFile::write(std::string_view text) {
  if (buffer_.size() + text.size() > kWriteBuffer) flush();
  if (text.size() > kWriteBuffer) {
    write_through(text);
  } else {
    buffer_ += text;
  }
}

void OutputFile::write(std::span<const std::byte> bytes) {
  write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void OutputFile::seek(int64_t position) {
  flush();
  buffer_offset_ = position;
}

void OutputFile::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void OutputFile::write_through(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = pwrite(descriptor_.get(), text.data(), text.size(), buffer_offset_);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno("write");
    text.remove_prefix(written);
    buffer_offset_ += written;
  }
}

void OutputFile::commit() {
  flush();
  if (fsync(descriptor_.get()) != 0) fail_with_errno("write");
  if (!sibling_exists_) {
    const std::string unnamed = fmt("/proc/self/fd/{}", descriptor_.get());
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, sibling_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_with_errno("write");
    sibling_exists_ = true;
  }
  if (rename(sibling_.c_str(), destination_.c_str()) != 0) fail_with_errno("replace the file");
  sibling_exists_ = false;
  // Best effort: the file is already whole under its name, and some file systems cannot sync a folder.
  const FileDescriptor folder(open(destination_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());
}

std::byte* allocate_host_memory(int64_t bytes) {
  if (bytes > physical_memory_bytes()) return nullptr;
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : 64, bytes) != 0) return nullptr;
  // Only a hint. Without it, page faults cost more than filling the memory.
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void free_host_memory(std::byte* memory) { std::free(memory); }

int64_t physical_memory_bytes() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::optional<TerminalSize> terminal_size(Stream stream) {
  winsize size{};
  if (ioctl(stream == Stream::out ? STDOUT_FILENO : STDERR_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return TerminalSize{size.ws_col > 0 ? size.ws_col : 80, size.ws_row > 0 ? size.ws_row : 24};
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string expand_variables(std::string_view path) {
  std::string expanded;
  for (size_t at = 0; (at = path.find('$')) != std::string_view::npos;) {
    expanded += path.substr(0, at);
    path.remove_prefix(at);
    const bool has_braces = path.starts_with("${");
    const auto is_in_name = [](char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; };
    const size_t start = has_braces ? 2 : 1;
    const std::string name(path.begin() + start, std::find_if_not(path.begin() + start, path.end(), is_in_name));
    const bool is_whole = !has_braces || path.substr(start + name.size()).starts_with('}');
    const char* value = is_whole && !name.empty() ? std::getenv(name.c_str()) : nullptr;
    expanded += value != nullptr ? value : "$";
    path.remove_prefix(value != nullptr ? start + name.size() + (has_braces ? 1 : 0) : 1);
  }
  expanded += path;
  return expanded == "~" || expanded.starts_with("~/") ? environment_variable("HOME") + expanded.substr(1) : expanded;
}

std::filesystem::path state_folder() { return xdg_folder("XDG_STATE_HOME", ".local/state"); }

std::filesystem::path config_folder() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }

std::filesystem::path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

std::string random_secret() {
  std::array<uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) fail_with_errno("get random numbers");
  return fmt("{:016x}{:016x}", bits[0], bits[1]);
}

void check_disk_room(const std::filesystem::path& folder, double bytes) {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(folder.empty() ? "." : folder, unknown);
  if (unknown || space.capacity == 0 || bytes <= static_cast<double>(space.available)) return;
  fail("it needs at least {}, but the disk has {} free", short_bytes(static_cast<int64_t>(std::min(bytes, 0x1p62))),
       short_bytes(static_cast<int64_t>(space.available)));
}

void lower_thread_priority() { lower_priority_of(0); }

void lower_other_threads_priority() {
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end; task != end; task.increment(error)) {
    const auto thread = static_cast<id_t>(std::stoul(task->path().filename()));
    if (std::cmp_not_equal(thread, syscall(SYS_gettid))) lower_priority_of(thread);
  }
}

bool matches_glob(const std::string& text, const std::string& pattern) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void ignore_file_size_signal() { std::signal(SIGXFSZ, SIG_IGN); }

}  // namespace tensorloupe
