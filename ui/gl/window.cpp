#include "ui/gl/window.h"

#include <GLFW/glfw3.h>
#include <glad/glad.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>
#include <png.h>

#include <algorithm>
#include <vector>

#include "core/base/system.h"
#include "core/base/text.h"
#include "ui/gl/heatmap_layer.h"

namespace tensorloupe::embedded {
std::string_view icon();
}

namespace tensorloupe::ui {
namespace {

class GlBitmap final : public Bitmap {
 public:
  explicit GlBitmap(const Image& image) : texture_(image) {}
  ImTextureID id() const override { return texture_.name(); }

 private:
  Texture texture_;
};

class GlHeatmap final : public HeatmapPainter {
 public:
  explicit GlHeatmap(Route::Kind route) : overview_(route), detail_(route) {}
  void draw(const HeatmapGrids& heatmap) override {
    if (!heatmap.detail_covers_all) overview_.draw(heatmap.overview, heatmap.coloring, heatmap.camera, heatmap.corner);
    if (heatmap.detail) detail_.draw(heatmap.detail, heatmap.coloring, heatmap.camera, heatmap.corner);
  }

 private:
  HeatmapLayer overview_;
  HeatmapLayer detail_;
};

[[noreturn]] void fail_without_display(std::string_view action) {
  const char* description = nullptr;
  glfwGetError(&description);
  throw NoDisplay(fmt("{} ({})", action, description != nullptr ? description : "no reason given"));
}

// Wayland takes it from the desktop entry instead.
void set_icon(GLFWwindow* window) {
  const std::string_view file = embedded::icon();
  png_image png{.version = PNG_IMAGE_VERSION};
  if (glfwGetPlatform() == GLFW_PLATFORM_WAYLAND ||
      png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0)
    return;
  png.format = PNG_FORMAT_RGBA;
  std::vector<unsigned char> pixels(size_t{4} * png.width * png.height);
  if (png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr) == 0) return;
  const GLFWimage image{static_cast<int>(png.width), static_cast<int>(png.height), pixels.data()};
  glfwSetWindowIcon(window, 1, &image);
}

// Within the screen, whatever its scale.
void size_for_screen(GLFWwindow* window, float scale) {
  PixelSize size{static_cast<int>(kUsualSize.width * scale), static_cast<int>(kUsualSize.height * scale)};
  if (GLFWmonitor* monitor = glfwGetPrimaryMonitor()) {
    PixelSize area = size;
    glfwGetMonitorWorkarea(monitor, nullptr, nullptr, &area.width, &area.height);
    if (area.width > 0 && area.height > 0)
      size = {std::min(size.width, area.width), std::min(size.height, area.height)};
  }
  glfwSetWindowSizeLimits(window, 640, 400, GLFW_DONT_CARE, GLFW_DONT_CARE);
  glfwSetWindowSize(window, size.width, size.height);
}

}  // namespace

// Undoes, in reverse, as much of the set-up as was done.
struct Window::Contexts {
  ~Contexts() {
    while (!undo.empty()) {
      undo.back()();
      undo.pop_back();
    }
  }

  std::vector<void (*)()> undo;
};

Window::Window(bool visible) : contexts_(std::make_unique<Contexts>()) {
  if (environment_variable("DISPLAY").empty() && environment_variable("WAYLAND_DISPLAY").empty()) {
    throw NoDisplay("there is no display (DISPLAY and WAYLAND_DISPLAY are not set)");
  }
  // Otherwise GLFW tries Wayland first, which complains on stderr.
  if (environment_variable("WAYLAND_DISPLAY").empty()) glfwInitHint(GLFW_PLATFORM, GLFW_PLATFORM_X11);
  if (glfwInit() == GLFW_FALSE) fail_without_display("there is no display");
  contexts_->undo.push_back(glfwTerminate);  // Destroys the window too.

  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 3);
  glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_CORE_PROFILE);
  glfwWindowHint(GLFW_VISIBLE, GLFW_FALSE);
  glfwWindowHint(GLFW_DEPTH_BITS, 0);
  glfwWindowHint(GLFW_STENCIL_BITS, 0);
  glfwWindowHintString(GLFW_X11_CLASS_NAME, "tensorloupe");
  glfwWindowHintString(GLFW_WAYLAND_APP_ID, "tensorloupe");
  handle_ = glfwCreateWindow(kUsualSize.width, kUsualSize.height, "Tensorloupe", nullptr, nullptr);
  if (handle_ == nullptr) fail_without_display("the display has no OpenGL 3.3");
  glfwMakeContextCurrent(handle_);
  if (gladLoadGLLoader(reinterpret_cast<GLADloadproc>(glfwGetProcAddress)) == 0)
    fail_without_display("the display's OpenGL does not load");
  glfwSwapInterval(1);
  size_for_screen(handle_, content_scale());
  set_icon(handle_);
  glfwSetWindowUserPointer(handle_, this);
  glfwSetDropCallback(handle_, [](GLFWwindow* window, int count, const char** paths) {
    std::vector<std::filesystem::path>& dropped = static_cast<Window*>(glfwGetWindowUserPointer(window))->dropped_;
    dropped.insert(dropped.end(), paths, paths + count);
  });

  if (!ImGui_ImplGlfw_InitForOpenGL(handle_, true)) fail("ImGui could not start on GLFW");
  contexts_->undo.push_back(ImGui_ImplGlfw_Shutdown);
  if (!ImGui_ImplOpenGL3_Init("#version 330 core")) fail("ImGui could not start on OpenGL");
  contexts_->undo.push_back(ImGui_ImplOpenGL3_Shutdown);
  if (visible) glfwShowWindow(handle_);
}

Window::~Window() = default;

std::string Window::renderer() const {
  glfwMakeContextCurrent(handle_);
  return reinterpret_cast<const char*>(glGetString(GL_RENDERER));
}

PixelSize Window::framebuffer_size() const {
  PixelSize size;
  glfwGetFramebufferSize(handle_, &size.width, &size.height);
  return size;
}

float Window::content_scale() const {
  const double requested = parse_real(environment_variable("TENSORLOUPE_SCALE")).value_or(0);
  if (requested >= 0.5 && requested <= 4) return static_cast<float>(requested);
  // Wayland scales the framebuffer instead, and ImGui follows that by itself.
  float scale = 1;
  if (glfwGetPlatform() != GLFW_PLATFORM_WAYLAND) glfwGetWindowContentScale(handle_, &scale, nullptr);
  return std::clamp(scale, 1.0F, 4.0F);
}

void Window::set_title(const std::string& title) {
  if (std::exchange(title_, title) != title) glfwSetWindowTitle(handle_, title.c_str());
}

bool Window::keeps_up() const { return glfwGetWindowAttrib(handle_, GLFW_ICONIFIED) == 0; }

void Window::wait_for_events(std::optional<double> seconds) {
  if (!seconds) {
    glfwWaitEvents();
  } else if (*seconds > 0) {
    glfwWaitEventsTimeout(*seconds);
  } else {
    glfwPollEvents();
  }
}

void Window::wake() { glfwPostEmptyEvent(); }
bool Window::take_close_request() {
  const bool requested = glfwWindowShouldClose(handle_) != 0;
  glfwSetWindowShouldClose(handle_, GLFW_FALSE);
  return requested;
}

void Window::prepare_frame() {
  ImGui_ImplOpenGL3_NewFrame();
  ImGui_ImplGlfw_NewFrame();
}

std::unique_ptr<Bitmap> Window::make_bitmap(const Image& image) { return std::make_unique<GlBitmap>(image); }

std::unique_ptr<HeatmapPainter> Window::make_heatmap_painter(Route::Kind route) {
  return std::make_unique<GlHeatmap>(route);
}

void Window::paint(bool /*is_final*/) {
  const PixelSize size = framebuffer_size();
  const ImVec4 background = ImGui::GetStyleColorVec4(ImGuiCol_WindowBg);
  glViewport(0, 0, size.width, size.height);
  glClearColor(background.x, background.y, background.z, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
}

void Window::wait_for_gpu() { glFinish(); }

Image Window::screenshot() const {
  const PixelSize size = framebuffer_size();
  Image image(size, {});
  glPixelStorei(GL_PACK_ALIGNMENT, 1);
  glReadPixels(0, 0, size.width, size.height, GL_RGB, GL_UNSIGNED_BYTE, &image.at(0, 0));
  for (int y = 0; y < size.height / 2; ++y)
    std::swap_ranges(&image.at(0, y), &image.at(0, y) + size.width, &image.at(0, size.height - 1 - y));
  return image;
}

void Window::present() { glfwSwapBuffers(handle_); }

}  // namespace tensorloupe::ui
