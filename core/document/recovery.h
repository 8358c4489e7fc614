#pragma once

#include "core/base/local_socket.h"
#include "core/document/workspace_file.h"
#include "core/tasks/latest.h"

namespace tensorloupe {

// Keeps a workspace file of whatever is not saved, for as long as this window lives. One that outlives its window is
// there to be offered.
class Recovery {
 public:
  // With an empty folder, nothing is kept.
  explicit Recovery(std::filesystem::path folder, std::function<void()> wake);
  Recovery(const Recovery&) = delete;
  Recovery& operator=(const Recovery&) = delete;
  ~Recovery() = default;

  struct Orphan {
    void discard() const;

    std::filesystem::path path;
    SharedDescriptor lock;  // So that two windows do not both offer it.
    std::vector<std::string> titles;
  };
  std::vector<Orphan> orphans() const;

  // Call once a frame. `snapshot` is called only if there is something new to write.
  void keep_up(std::span<const std::shared_ptr<Document>> documents, const std::function<SavedWorkspace()>& snapshot);
  // Its work is in this window now. It goes once this window's own file has that.
  void adopt(Orphan orphan) { adopted_.push_back(std::move(orphan)); }
  // What would not come back, the first time that it is so. Otherwise empty.
  std::string take_warning();
  bool is_busy() const { return writing_.is_busy(); }
  // For a window that closes as it should.
  void clear();

 private:
  using Work = std::vector<std::array<uint64_t, 3>>;

  std::filesystem::path path_;
  SharedDescriptor lock_;
  std::vector<Orphan> adopted_;
  TaskQueue queue_;
  Latest<Work, std::vector<std::string>> writing_{queue_};
  std::string warned_;
};

}  // namespace tensorloupe
