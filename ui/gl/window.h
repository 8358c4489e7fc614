#pragma once

#include <utility>

#include "tensorloupe/error.h"
#include "ui/kit/surface.h"

struct GLFWwindow;

namespace tensorloupe::ui {

class NoDisplay : public Error {
 public:
  using Error::Error;
};

// The desktop window, with its OpenGL context.
class Window final : public Surface {
 public:
  // Throws NoDisplay.
  explicit Window(bool visible);
  ~Window() override;

  std::string renderer() const override;
  float content_scale() const override;
  void set_title(const std::string& title) override;
  bool keeps_up() const override;

  void wait_for_events(std::optional<double> seconds) override;
  void wake() override;
  bool take_close_request() override;
  std::vector<std::filesystem::path> take_dropped_paths() override { return std::exchange(dropped_, {}); }

  void paint(bool is_final) override;
  // Between paint() and present().
  static void wait_for_gpu();
  Image screenshot() const;
  void present() override;

  std::unique_ptr<Bitmap> make_bitmap(const Image& image) override;
  std::unique_ptr<HeatmapPainter> make_heatmap_painter(Route::Kind route) override;

 private:
  struct Contexts;
  void prepare_frame() override;
  PixelSize framebuffer_size() const;

  std::unique_ptr<Contexts> contexts_;
  GLFWwindow* handle_ = nullptr;
  std::string title_;
  std::vector<std::filesystem::path> dropped_;
};

}  // namespace tensorloupe::ui
