#include "core/formats/hub_cache.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/remote_files.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// By the first of the variables that is set, or else in the home of huggingface_hub.
fs::path hub_path(std::initializer_list<const char*> variables, const char* name) {
  const auto value_of = [](const char* variable) { return fs::path(expand_variables(environment_variable(variable))); };
  for (const char* variable : variables) {
    if (!value_of(variable).empty()) return value_of(variable);
  }
  if (!value_of("HF_HOME").empty()) return value_of("HF_HOME") / name;
  const fs::path caches = value_of("XDG_CACHE_HOME");
  return (caches.empty() ? value_of("HOME") / ".cache" : caches) / "huggingface" / name;
}

// Empty unless the path could be an id.
std::vector<std::string> words_of(const fs::path& id) {
  std::vector<std::string> words;
  for (const fs::path& word : id) {
    if (word == "/" || word == "." || word == "..") return {};
    if (!word.empty()) words.push_back(word.string());
  }
  return words;
}

fs::path snapshot_of(const fs::path& repository, const std::string& revision) {
  const fs::path reference = repository / "refs" / (revision.empty() ? "main" : revision);
  if (is_there(reference)) {
    const InputFile file(reference);
    const std::string commit = file.read_text(0, std::min<int64_t>(file.size(), 64));
    return repository / "snapshots" / fs::path(trimmed(commit)).filename();
  }
  std::vector<fs::path> matches;
  std::error_code error;
  for (fs::directory_iterator entry(repository / "snapshots", error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(revision)) matches.push_back(entry->path());
  }
  if (matches.size() == 1) return matches.front();
  fail("the Hugging Face cache has {} of this model{}; name one as OWNER/MODEL@COMMIT",
       counted(std::ssize(matches), "revision"), revision.empty() ? "" : " like " + in_quotes(revision));
}

std::optional<fs::path> find_in_cache(const fs::path& id) {
  const std::vector<std::string> words = words_of(id);
  // The oldest models have no owner.
  for (size_t length = std::min<size_t>(words.size(), 2); length > 0; --length) {
    const std::string name = join(std::span(words).first(length), "--");
    const size_t at = std::min(name.find('@'), name.size());
    const fs::path repository = hub_cache_folder() / ("models--" + name.substr(0, at));
    if (!is_there(repository)) continue;
    fs::path path = snapshot_of(repository, name.substr(std::min(at + 1, name.size())));
    for (const std::string& word : std::span(words).subspan(length)) path /= word;
    return path;
  }
  return std::nullopt;
}

}  // namespace

fs::path hub_cache_folder() { return hub_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub"); }

fs::path hub_token_path() { return hub_path({"HF_TOKEN_PATH"}, "token"); }

fs::path locate_model(const fs::path& path) {
  if (is_address(path)) return locate_address(path);
  if (is_there(path)) return path;
  if (const std::optional<fs::path> cached = find_in_cache(path)) return *cached;
  if (words_of(path).size() == 2 && !is_there(*path.begin()) && !is_tensor_extension(extension_of(path))) {
    fail("there is no such file, and no such model in the Hugging Face cache at {}; hf://{} reads it from the Hub",
         printable(hub_cache_folder().string()), printable(path.string()));
  }
  return path;
}

bool is_cached_model(const fs::path& id) { return find_in_cache(id).has_value(); }

}  // namespace tensorloupe
