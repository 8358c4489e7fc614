#pragma once

#include "core/document/workspace.h"
#include "core/document/workspace_file.h"
#include "core/tasks/queues.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

struct Pane {
  Pane(TensorCache& cache, Queues& queues, uint64_t pane_number)
      : number(pane_number),
        viewer(cache, queues.picture, queues.statistics),
        diff_view(cache, queues.picture, queues.statistics) {}

  uint64_t number;  // No other has had it.
  Viewer viewer;
  DiffView diff_view;  // Only the pane in focus is set against anything.
};

// One to four tensors side by side. The one in focus is the current tensor.
class Panes final : public Focus {
 public:
  static constexpr size_t kMost = 4;

  Panes(TensorCache& cache, Queues& queues);

  size_t count() const { return panes_.size(); }
  Pane& at(size_t place) const { return *panes_.at(place); }
  size_t focus() const { return focus_; }
  Pane& focused() const { return at(focus_); }

  void set_focus(size_t place);
  // The new one takes the focus, and begins with the same colours.
  void split(const TensorHandle& tensor);
  void close(size_t place);
  // Call once a frame, when the pane in focus has been moved and before the others are drawn.
  void follow_links();

  const TensorHandle& current() const override { return focused().viewer.tensor(); }
  void select(const TensorHandle& tensor) override { focused().viewer.show(tensor); }
  void turn_to(const TensorHandle& tensor, const View& view) override;
  void catch_up() override;
  void hand_over(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next) override;

  void record(SavedWorkspace& workspace) const;
  void restore(const SavedWorkspace& workspace);

  bool links_cameras() const { return links_cameras_; }
  void link_cameras(bool is_linked) {
    links_cameras_ = is_linked;
    led_.reset();
  }
  // Whether follow_links has more to do.
  bool has_stale_links() const { return links_ranges && count() > 1 && common_coloring() != shared_; }

  bool links_ranges = false;

 private:
  Pane& add();
  std::optional<Coloring> common_coloring() const;

  TensorCache& cache_;
  Queues& queues_;
  std::vector<std::unique_ptr<Pane>> panes_;
  size_t focus_ = 0;
  bool links_cameras_ = true;
  std::optional<Coloring> shared_;
  uint64_t last_number_ = 0;
  std::optional<std::pair<uint64_t, Camera::Pose>> led_;  // The scene in focus, and how it stood when last looked at.
};

}  // namespace tensorloupe
