#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/compute/initializers.h"
#include "core/document/workspace.h"
#include "core/inspect/comparison.h"
#include "core/inspect/document_checks.h"
#include "core/inspect/quant_preview.h"
#include "core/learn/lesson_player.h"
#include "core/live/live_programs.h"
#include "core/runs/training_run.h"
#include "core/viewing/viewer.h"
#include "ui/gl/route.h"

namespace tensorloupe::ui {

struct Session;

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

enum class Drawer : uint8_t { closed, memory, findings, map, compare, quantize, timeline, live, metadata };

struct Preferences {
  float zoom = 1;
  bool is_presenting = false;
  bool show_tree = true;
  bool show_inspector = true;
  Drawer drawer = Drawer::closed;
  bool show_change = false;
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

struct InitSettings {
  bool operator==(const InitSettings&) const = default;

  Initializer initializer = initializer_named("xavier");
  uint64_t seed = 1337;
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
  std::optional<Index> hovered;
  std::string hover_text;
  std::function<void()> suggested_repair;  // Opens the dialog for the chosen finding.
  std::vector<TensorHandle> listed;        // In sight, and so worth asking a running program for.
};

enum class Focus : uint8_t { none, filter, expression, metadata };

// The state that the panels share. It has no behaviour of its own: see commands.h.
struct Session {
  // `wake` is called from other threads when there is something new to draw.
  Session(std::function<TensorCache::Setup()> choose_device, const std::function<void()>& wake,
          const std::filesystem::path& recent_store)
      : cache(std::move(choose_device)),
        picture_queue(2, wake),
        statistics_queue(1, wake),
        thumbnail_queue(1, wake),
        model_queue(2, wake),
        folder_queue(2, wake),
        jobs(wake),
        workspace(cache, jobs, recent_store),
        viewer(cache, picture_queue, statistics_queue),
        diff_view(cache, picture_queue, statistics_queue),
        checks(cache, model_queue),
        comparison(cache, model_queue),
        run(cache, jobs, workspace, picture_queue, model_queue, wake),
        diagram(cache, picture_queue, model_queue),
        lesson(workspace, viewer, diagram),
        live(cache, jobs, workspace, wake) {}

  std::optional<Route> route;  // Empty while CUDA starts.
  TensorCache cache;
  TaskQueue picture_queue;     // The picture.
  TaskQueue statistics_queue;  // Statistics.
  TaskQueue thumbnail_queue;   // Thumbnails.
  TaskQueue model_queue;       // Passes over whole models.
  TaskQueue folder_queue;      // Listing folders.
  Jobs jobs;
  Workspace workspace;
  Viewer viewer;
  DiffView diff_view;
  DocumentChecks checks;
  Comparison comparison;
  QuantPreview quant;
  TrainingRun run;
  DiagramView diagram;
  LessonPlayer lesson;
  LivePrograms live;

  Preferences preferences;
  InitSettings init;
  FrameNotes frame;
  Focus wanted_focus = Focus::none;
  int wanted_list_step = 0;  // In the drawer.
  std::string filter;
  std::unique_ptr<Dialog> next_dialog;
  bool quitting = false;
};

}  // namespace tensorloupe::ui
