#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <typeindex>

#include "core/viewing/panes.h"
#include "ui/gl/route.h"

namespace tensorloupe::ui {

class Session;
class Surface;

// Fills the ImGui window that it is drawn in.
class Panel {
 public:
  virtual ~Panel() = default;
  virtual void draw(Session& session) = 0;
  // Whether a line or two are enough for it, so that its pane can leave the room to the heatmap.
  virtual bool is_brief(const Session& /*session*/) const { return false; }
};

class Dialog : public Panel {
 public:
  Dialog(std::string dialog_title, float design_width) : title(std::move(dialog_title)), width(design_width) {}

  std::string title;
  float width;
  bool finished = false;
};

struct Preferences {
  float zoom = 1;
  bool is_presenting = false;
  bool show_tree = true;
  bool show_inspector = true;
  std::string_view tab;  // Of the drawer. Empty if it is closed.
  bool show_profiles = false;
  bool show_head_borders = false;
  int64_t head_size = 0;  // 0 takes it from the file.
  bool show_block_borders = true;
  bool show_landmarks = true;
  bool show_line_plot = true;
  bool drag_selects = false;
  // In design pixels.
  float tree_width = 280;
  float inspector_width = 296;
  float drawer_share = 0.36F;
};

// An element that a thread of the memory panel's warp touches.
struct ThreadMark {
  Index index;
  int lane;
  Rgb color;
  bool is_lit;
};

// What panels tell each other and the window loop. Cleared every frame.
struct FrameNotes {
  Clock::time_point deadline;           // Panels may wait this long for background work.
  bool busy = false;                    // Something on screen is not final yet.
  bool has_timer = false;               // Something changes with time alone.
  float notice_floor = 0;               // Notices stay this far above the status bar.
  bool is_animating = false;            // The next frame is due at once.
  std::optional<Index> hovered_before;  // In the heatmap, a frame ago, for the panels that are drawn before it.
  std::optional<Index> linked;          // Pointed at in the memory panel.
  std::vector<ThreadMark> threads;
  std::optional<Index> hovered;
  std::string hover_text;
  std::function<void()> suggested_repair;  // Opens the dialog for the chosen finding.
  std::vector<TensorHandle> listed;        // In sight, and so worth asking a running program for.
};

// What an action is about: the current tensor, or the row whose menu is open.
struct Subject {
  std::shared_ptr<Document> document;
  std::vector<size_t> tensors;
  std::string group;  // What their names begin with, if the row stands for several.
};

// What an action leaves for the shell or a panel to do.
struct Requests {
  std::unique_ptr<Dialog> dialog;
  std::string_view field;  // The text field that is to take the keyboard.
  int list_step = 0;       // In the drawer.
  bool quit = false;
};

// What every feature shares. Each keeps the rest as parts, which only those who use them need to know.
class Session {
 public:
  // `on_news` is called from other threads when there is something new to draw. With no `state_folder`, nothing is
  // kept.
  Session(std::function<TensorCache::Setup()> choose_device, std::function<void()> on_news,
          std::filesystem::path state_folder)
      : wake(std::move(on_news)),
        folder(std::move(state_folder)),
        cache(std::move(choose_device)),
        queues(wake),
        jobs(wake),
        panes(cache, queues),
        workspace(cache, jobs, panes, folder.empty() ? "" : folder / "recent.json") {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    requests.dialog.reset();
    while (!parts_.empty()) parts_.pop_back();
  }

  // Of the pane in focus.
  Viewer& viewer() const { return panes.focused().viewer; }
  DiffView& diff_view() const { return panes.focused().diff_view; }

  template <class Part, class... Arguments>
  void add(Arguments&&... arguments) {
    parts_.emplace_back(typeid(Part), std::make_shared<Part>(std::forward<Arguments>(arguments)...));
  }
  template <class Part>
  Part& get() const {
    for (const auto& [type, part] : parts_) {
      if (type == typeid(Part)) return *static_cast<Part*>(part.get());
    }
    throw std::logic_error("no feature has added this part");
  }

  std::function<void()> wake;
  std::filesystem::path folder;
  Surface* surface = nullptr;  // It outlives the session.
  std::optional<Route> route;  // Empty while CUDA starts.
  TensorCache cache;
  Queues queues;
  Jobs jobs;
  Panes panes;
  Workspace workspace;

  Preferences preferences;
  std::string filter;
  FrameNotes frame;
  Requests requests;
  std::optional<Subject> menu_subject;

 private:
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> parts_;
};

}  // namespace tensorloupe::ui
