#pragma once

#include <map>

#include "ui/kit/surface.h"
#include "ui/web/shade_sheet.h"

namespace tensorloupe::ui {

// Turns ImGui's frames into packets. The page keeps just what the last frame used, and is sent what differs from that.
class FrameStream {
 public:
  FrameStream();
  FrameStream(const FrameStream&) = delete;
  FrameStream& operator=(const FrameStream&) = delete;
  ~FrameStream() = default;

  std::unique_ptr<Bitmap> make_bitmap(const Image& image);
  std::unique_ptr<HeatmapPainter> make_heatmap_painter();

  void begin_frame() { heatmaps_.clear(); }
  // After every frame that is painted, whether or not it is sent.
  void take_font_updates();
  // Empty if the page shows that already.
  std::optional<std::string> frame_packet(Json header);
  // What is in sight goes first. Empty if the page has everything.
  std::optional<std::string> tile_packet();
  int64_t tiles_owed_in_sight() const;
  // For a page that has nothing.
  void start_over();

 private:
  struct Picture {
    PixelSize size;
    bool is_font;  // RGBA and filtered, or else RGB and sharp.
    std::string bytes;
  };
  using SharedPicture = std::shared_ptr<const Picture>;
  using Sheets = std::array<ShadeSheet, 2>;  // The overview, and the detail.

  struct PlacedHeatmap {
    std::shared_ptr<Sheets> sheets;
    std::array<std::shared_ptr<const Grid>, 2> grids;
    bool detail_covers_all;
    Coloring coloring;
    Camera camera;
    Json placing;
  };

  struct OnPage {
    Json header;
    std::map<ImTextureID, SharedPicture> pictures;
    std::map<std::string, std::string> geometry;
    std::vector<std::shared_ptr<Sheets>> sheets;
    std::vector<const Colormap*> palettes;
  };

  class PageBitmap;
  class PagePainter;

  Json describe(const PlacedHeatmap& heatmap, OnPage& next, Packet& packet) const;
  Json describe(const ImDrawList& list, OnPage& next, Packet& packet) const;
  void add_picture(ImTextureID id, const SharedPicture& picture, Packet& packet) const;

  std::map<ImTextureID, SharedPicture> pictures_;
  ImTextureID last_id_ = 0;
  std::vector<PlacedHeatmap> heatmaps_;
  OnPage on_page_;
};

}  // namespace tensorloupe::ui
