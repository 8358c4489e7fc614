#pragma once

#include <functional>
#include <memory>

#include "core/document/workspace.h"
#include "core/runs/run_history.h"
#include "core/runs/watch_thread.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// One document that stands for a model through time: a step of a folder of checkpoints, or the latest save of a file
// that is watched.
class TrainingRun {
 public:
  TrainingRun(TensorCache& cache, Jobs& jobs, Workspace& workspace, TaskQueue& picture_queue, TaskQueue& model_queue,
              std::function<void()> wake)
      : cache_(cache),
        jobs_(jobs),
        workspace_(workspace),
        wake_(std::move(wake)),
        opening_(picture_queue),
        history_(cache, model_queue) {}

  // In the background. It shows the last step that can be read.
  void open_folder(const std::filesystem::path& folder, const OpenOptions& options, std::function<void()> then = {});
  // An open checkpoint becomes the step that is shown, among those beside it.
  void adopt(const std::shared_ptr<Document>& step);
  // The run's folder, if this is its document; otherwise the document's own file, as a new run.
  void watch(const std::shared_ptr<Document>& document);
  // As a new run. It need not exist yet; `then` runs once its first whole version is shown.
  void watch(const std::filesystem::path& path, const OpenOptions& options, std::function<void()> then);
  void stop_watching();
  void go_to(size_t step);
  // See RunHistory::want_spectra.
  void want_spectra();
  // Call once a frame. With `holds_still`, the document stays as it is for now.
  void update(bool holds_still);

  const std::shared_ptr<Document>& document() const { return document_; }  // Null if there is no run.
  bool has_checkpoints() const { return !folder_.empty(); }
  bool is_watching() const { return watch_ != nullptr; }
  bool is_busy() const { return opening_.is_busy() || is_starting_; }
  // Why the newest version on disk is not shown yet. Empty if it is.
  const std::string& waiting_for() const { return waiting_for_; }
  // The one that is shown, or about to be.
  size_t step() const;
  RunHistory& history() { return history_; }
  const RunHistory& history() const { return history_; }
  // The same tensor, a step before.
  std::optional<Counterpart> counterpart_of(const TensorHandle& tensor) const;

  bool shows_change = false;

 private:
  struct Opened {
    std::shared_ptr<Document> document;
    std::shared_ptr<const TensorFile> before;
  };

  static Opened open_step(const std::filesystem::path& path, const std::filesystem::path& before,
                          const OpenOptions& options);
  void end();
  void show(Opened opened, bool was_asked_for);
  void start_watching(const std::filesystem::path& path, TensorFile open);
  void take_news();
  void open_wanted_step();

  TensorCache& cache_;
  Jobs& jobs_;
  Workspace& workspace_;
  std::function<void()> wake_;
  std::filesystem::path folder_;
  OpenOptions options_;
  std::shared_ptr<Document> document_;
  std::shared_ptr<const TensorFile> before_;
  std::filesystem::path shown_;
  std::filesystem::path wanted_;
  Latest<std::filesystem::path, Opened> opening_;
  RunHistory history_;
  std::unique_ptr<WatchThread> watch_;
  std::filesystem::path watched_;
  std::function<void()> when_first_shown_;
  std::string waiting_for_;
  bool is_starting_ = false;
};

}  // namespace tensorloupe
