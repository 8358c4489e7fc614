#include "core/document/recovery.h"

#include <algorithm>

#include "core/base/process.h"
#include "core/base/text.h"
#include "core/document/document_record.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

std::filesystem::path lock_path(std::filesystem::path workspace) { return workspace += ".lock"; }

}  // namespace

Recovery::Recovery(std::filesystem::path folder, std::function<void()> wake)
    : path_(std::move(folder)), queue_(1, std::move(wake)) {
  if (path_.empty()) return;
  path_ /=
      fmt("{}-{}{}", std::chrono::system_clock::now().time_since_epoch().count(), this_process(), kWorkspaceExtension);
}

void Recovery::Orphan::discard() const {
  std::error_code ignored;
  for (const std::filesystem::path& file : {path, lock_path(path)}) std::filesystem::remove(file, ignored);
}

std::vector<Recovery::Orphan> Recovery::orphans() const {
  std::vector<Orphan> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (path.extension() != kWorkspaceExtension || path == path_) continue;
    Orphan orphan{path, try_to_lock(lock_path(path))};
    if (!orphan.lock) continue;
    const Json contents = read_settings_beside(path, path.filename().c_str());
    for (const Json& record : nested(contents, {"documents"})) {
      const Json& title = nested(record, {"title"});
      if (title.is_string() && !(nested(record, {"edits"}).empty() && nested(record, {"notes"}).empty()))
        orphan.titles.push_back(title);
    }
    orphan.titles.empty() && contents.is_object() ? orphan.discard() : found.push_back(std::move(orphan));
  }
  std::ranges::sort(found, {}, &Orphan::path);
  return found;
}

void Recovery::keep_up(std::span<const std::shared_ptr<Document>> documents,
                       const std::function<SavedWorkspace()>& snapshot) {
  if (path_.empty()) return;
  Work work;
  for (const std::shared_ptr<Document>& document : documents) {
    if (document->has_unkept_work())
      work.push_back({document->lineage(), document->work(), static_cast<uint64_t>(document->file().stamp.back())});
  }
  if (work.empty() && !lock_) return;
  writing_.request_made_by(work, [&]() -> std::function<std::vector<std::string>()> {
    if (work.empty())
      return [path = path_] {
        std::filesystem::remove(path);
        return std::vector<std::string>();
      };
    if (!lock_) {
      std::filesystem::create_directories(path_.parent_path());
      std::filesystem::permissions(path_.parent_path(), std::filesystem::perms::owner_all);
      lock_ = try_to_lock(lock_path(path_));
    }
    return [path = path_, workspace = snapshot()]() mutable {
      // A running program's document is no loss, unless it was edited.
      for (std::shared_ptr<Document>& document : workspace.documents) {
        if (!document->has_unkept_work() && !can_be_made_again(*document)) document = nullptr;
      }
      return write_workspace(workspace, path, Travels::no);
    };
  });
  if (!writing_.is_current()) return;
  for (const Orphan& orphan : std::exchange(adopted_, {})) orphan.discard();
}

std::string Recovery::take_warning() {
  if (writing_.is_busy()) return "";
  const std::vector<std::string>* problems = writing_.result();
  const std::string problem = writing_.has_failed()                       ? writing_.error()
                              : problems != nullptr && !problems->empty() ? problems->front()
                                                                          : "";
  return std::exchange(warned_, problem) == problem || problem.empty()
             ? ""
             : "Save, or a crash would lose this. " + problem + ".";
}

void Recovery::clear() {
  writing_.poll(Clock::time_point::max());
  if (lock_) Orphan{path_}.discard();
  for (const Orphan& orphan : adopted_) orphan.discard();
  path_.clear();
}

}  // namespace tensorloupe
