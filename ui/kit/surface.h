#pragma once

#include <imgui.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/picture/image.h"
#include "ui/gl/route.h"

namespace tensorloupe {
class Camera;
struct Coloring;
struct Grid;
}  // namespace tensorloupe

namespace tensorloupe::ui {

inline constexpr PixelSize kUsualSize{1480, 920};

// An image that ImGui can draw. It is not filtered.
class Bitmap {
 public:
  virtual ~Bitmap() = default;
  virtual ImTextureID id() const = 0;
};

struct HeatmapGrids {
  std::shared_ptr<const Grid> overview;
  std::shared_ptr<const Grid> detail;  // Drawn over it. May be null.
  bool detail_covers_all;
  const Coloring& coloring;
  const Camera& camera;
  ImVec2 corner;
  bool drag_pans;
};

class HeatmapPainter {
 public:
  virtual ~HeatmapPainter() = default;
  // Adds itself to the current window's draw list; once a frame at most.
  virtual void draw(const HeatmapGrids& heatmap) = 0;
};

// Where frames go and input comes from, with its ImGui context: a desktop window, or a browser's page. One at a time.
class Surface {
 public:
  Surface();
  Surface(const Surface&) = delete;
  Surface& operator=(const Surface&) = delete;
  virtual ~Surface();

  // Of its OpenGL context. Empty if it has none.
  virtual std::string renderer() const { return ""; }
  // ImGui units per design pixel.
  virtual float content_scale() const = 0;
  virtual void set_title(const std::string& title) = 0;
  // Whether newer values would be seen.
  virtual bool keeps_up() const = 0;

  // Returns once something happens or the time is up.
  virtual void wait_for_events(std::optional<double> seconds) = 0;
  virtual void wake() = 0;  // From any thread.
  virtual bool take_close_request() { return false; }
  virtual std::vector<std::filesystem::path> take_dropped_paths() { return {}; }
  static bool has_queued_input();
  static bool is_tooltip_coming();
  static void ignore_mouse();

  void begin_frame();
  static void end_frame();
  // `is_final` says that no frame will follow until something happens.
  virtual void paint(bool is_final) = 0;
  virtual void present() {}

  virtual std::unique_ptr<Bitmap> make_bitmap(const Image& image) = 0;
  virtual std::unique_ptr<HeatmapPainter> make_heatmap_painter(Route::Kind route) = 0;
  // For a user who sits at another machine.
  virtual void hand_over(const std::filesystem::path& /*exported*/) {}

 private:
  virtual void prepare_frame() = 0;
};

}  // namespace tensorloupe::ui
