#include "core/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe {

int this_process() { return getpid(); }

std::string this_login() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string user = environment_variable("USER");
  return (user.empty() ? "" : user + "@") + host.data();
}

WindowProcess::WindowProcess(const std::string& program, std::filesystem::path log) : log_(std::move(log)) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owned_files(
      &files, posix_spawn_file_actions_destroy);
  // Whoever reads the program's pipes would otherwise wait for the window to close.
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unlisted)) {
    if (const int64_t number = parse_integer(entry.path().filename().string()).value_or(0); number > STDERR_FILENO)
      posix_spawn_file_actions_addclose(&files, static_cast<int>(number));
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> owned_attributes(&attributes,
                                                                                         posix_spawnattr_destroy);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::string name = program;
  std::string flag = "--for-program";
  const std::array<char*, 3> words{name.data(), flag.data(), nullptr};
  if (const int error = posix_spawnp(&process_, name.c_str(), &files, &attributes, words.data(), environ); error != 0) {
    fail("cannot start {}: {}. Open a window yourself, put it on PATH, or set TENSORLOUPE_PROGRAM", in_quotes(program),
         std::generic_category().message(error));
  }
}

std::optional<std::string> WindowProcess::outcome() {
  int status = 0;
  if (outcome_ || waitpid(process_, &status, WNOHANG) == 0) return outcome_;
  outcome_ = "";
  if (status == 0) return outcome_;
  const InputFile log(log_);
  const std::string text = log.read_text(0, std::min<int64_t>(log.size(), 1000));
  std::string_view said = trimmed(text);
  if (constexpr std::string_view kName = "tensorloupe: "; said.starts_with(kName)) said.remove_prefix(kName.size());
  return outcome_ = said.empty() ? "the window ended as it started" : std::string(said);
}

}  // namespace tensorloupe
