#include "ui/web/frame_stream.h"

#include <imgui_internal.h>

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe::ui {
namespace {

static_assert(sizeof(ImDrawVert) == 20 && sizeof(ImDrawIdx) == 2 && sizeof(Rgb) == 3, "painter.js counts on these");

template <class Range>
std::string_view bytes_in(const Range& range) {
  return {reinterpret_cast<const char*>(&*range.begin()), range.size() * sizeof *range.begin()};
}

// Each byte of a record, for all records, as the change from the record before. That deflates to a third as much.
std::string as_planes(std::string_view bytes, size_t record) {
  std::string planes;
  planes.reserve(bytes.size());
  for (size_t plane = 0; plane < record; ++plane) {
    for (size_t at = plane; at < bytes.size(); at += record)
      planes += static_cast<char>(bytes[at] - (at < record ? 0 : bytes[at - record]));
  }
  return planes;
}

Json axis_json(const AxisCamera& axis, const AxisCamera& fitted, const AxisCamera& closest) {
  return {{"extent", axis.extent},  {"pixels", axis.pixels},   {"origin", axis.origin},    {"step", axis.step},
          {"bin", axis.bin_size()}, {"mostStep", fitted.step}, {"leastStep", closest.step}};
}

// Never called: its place among the commands is what counts.
void heatmap_marker(const ImDrawList* /*list*/, const ImDrawCmd* /*command*/) {}

}  // namespace

class FrameStream::PageBitmap final : public Bitmap {
 public:
  PageBitmap(FrameStream& stream, const Image& image) : stream_(stream), id_(++stream.last_id_) {
    const std::span pixels(&image.at(0, 0), static_cast<size_t>(image.width()) * image.height());
    stream.pictures_[id_] =
        std::make_shared<const Picture>(PixelSize{image.width(), image.height()}, false, std::string(bytes_in(pixels)));
  }
  PageBitmap(const PageBitmap&) = delete;
  PageBitmap& operator=(const PageBitmap&) = delete;
  ~PageBitmap() override { stream_.pictures_.erase(id_); }

  ImTextureID id() const override { return id_; }

 private:
  FrameStream& stream_;
  ImTextureID id_;
};

class FrameStream::PagePainter final : public HeatmapPainter {
 public:
  explicit PagePainter(FrameStream& stream) : stream_(stream) {}

  void draw(const HeatmapGrids& heatmap) override {
    size_t place = stream_.heatmaps_.size();
    // With the pointer's gestures the page moves the picture at once, unless a menu or dialog has them.
    const Json placing{{"corner", {std::lround(heatmap.corner.x), std::lround(heatmap.corner.y)}},
                       {"camera", reinterpret_cast<uintptr_t>(&heatmap.camera)},
                       {"takesGestures", !ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopup)},
                       {"dragPans", heatmap.drag_pans}};
    stream_.heatmaps_.push_back({sheets_,
                                 {heatmap.overview, heatmap.detail},
                                 heatmap.detail_covers_all,
                                 heatmap.coloring,
                                 heatmap.camera,
                                 placing});
    ImGui::GetWindowDrawList()->AddCallback(heatmap_marker, &place, sizeof place);
  }

 private:
  FrameStream& stream_;
  std::shared_ptr<Sheets> sheets_ = std::make_shared<Sheets>();
};

FrameStream::FrameStream() {
  ImGui::GetIO().BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset | ImGuiBackendFlags_RendererHasTextures;
  constexpr int kLargestEverywhere = 4096;
  ImGui::GetPlatformIO().Renderer_TextureMaxWidth = ImGui::GetPlatformIO().Renderer_TextureMaxHeight =
      kLargestEverywhere;
}

std::unique_ptr<Bitmap> FrameStream::make_bitmap(const Image& image) {
  return std::make_unique<PageBitmap>(*this, image);
}

std::unique_ptr<HeatmapPainter> FrameStream::make_heatmap_painter() { return std::make_unique<PagePainter>(*this); }

void FrameStream::take_font_updates() {
  for (ImTextureData* texture : ImGui::GetPlatformIO().Textures) {
    if (texture->Status == ImTextureStatus_WantCreate) texture->SetTexID(++last_id_);
    if (texture->Status == ImTextureStatus_WantCreate || texture->Status == ImTextureStatus_WantUpdates) {
      pictures_[texture->TexID] = std::make_shared<const Picture>(
          PixelSize{texture->Width, texture->Height}, true,
          std::string(static_cast<const char*>(texture->GetPixels()), texture->GetSizeInBytes()));
      texture->SetStatus(ImTextureStatus_OK);
    } else if (texture->Status == ImTextureStatus_WantDestroy && texture->UnusedFrames > 0) {
      pictures_.erase(texture->TexID);
      texture->SetTexID(ImTextureID_Invalid);
      texture->SetStatus(ImTextureStatus_Destroyed);
    }
  }
}

// Only the rows from the first change to the last.
void FrameStream::add_picture(ImTextureID id, const SharedPicture& picture, Packet& packet) const {
  const std::string& bytes = picture->bytes;
  const auto pitch = static_cast<int64_t>(bytes.size()) / picture->size.height;
  Reach rows{0, picture->size.height};
  if (const auto old = on_page_.pictures.find(id); old != on_page_.pictures.end()) {
    if (old->second == picture || old->second->bytes == bytes) return;
    const std::string& before = old->second->bytes;
    rows.first = (std::ranges::mismatch(bytes, before).in1 - bytes.begin()) / pitch;
    rows.end -= (std::mismatch(bytes.rbegin(), bytes.rend(), before.rbegin()).first - bytes.rbegin()) / pitch;
  }
  packet.add({{"kind", "picture"},
              {"id", id},
              {"isFont", picture->is_font},
              {"size", {picture->size.width, picture->size.height}},
              {"rows", {rows.first, rows.length()}}},
             std::string_view(bytes).substr(rows.first * pitch, rows.length() * pitch));
}

Json FrameStream::describe(const PlacedHeatmap& heatmap, OnPage& next, Packet& packet) const {
  const Colormap* colormap = heatmap.coloring.colormap;
  Json about = heatmap.placing;
  about["palette"] = reinterpret_cast<uintptr_t>(colormap);
  if (std::ranges::count(next.palettes, colormap) + std::ranges::count(on_page_.palettes, colormap) == 0)
    packet.add({{"kind", "palette"}, {"id", about["palette"]}}, bytes_in(colormap->palette));
  next.palettes.push_back(colormap);

  const Camera& camera = heatmap.camera;
  Camera closest = camera;
  closest.zoom_axes(1e30, 1e30, 0, 0);
  about["x"] = axis_json(camera.x(), camera.fitted_x(), closest.x());
  about["y"] = axis_json(camera.y(), camera.fitted_y(), closest.y());
  for (size_t layer = 0; layer < heatmap.grids.size(); ++layer) {
    ShadeSheet& sheet = heatmap.sheets->at(layer);
    if (const std::shared_ptr<const Grid>& grid = heatmap.grids.at(layer)) {
      about["sheets"].push_back(
          sheet.describe(grid, heatmap.coloring.scale, camera, layer > 0 || !heatmap.detail_covers_all));
    } else {
      sheet.forget();
    }
  }
  next.sheets.push_back(heatmap.sheets);
  return about;
}

Json FrameStream::describe(const ImDrawList& list, OnPage& next, Packet& packet) const {
  Json commands = Json::array();
  for (const ImDrawCmd& command : list.CmdBuffer) {
    if (command.UserCallback == heatmap_marker) {
      size_t place = 0;
      std::memcpy(&place, command.UserCallbackData, sizeof place);
      commands.push_back(describe(heatmaps_.at(place), next, packet));
    }
    if (command.UserCallback != nullptr || command.ElemCount == 0) continue;
    const auto picture = pictures_.find(command.GetTexID());
    if (picture == pictures_.end()) continue;
    if (next.pictures.insert(*picture).second) add_picture(picture->first, picture->second, packet);
    const ImVec4& clip = command.ClipRect;
    commands.push_back(
        {picture->first, command.VtxOffset, command.IdxOffset, command.ElemCount, clip.x, clip.y, clip.z, clip.w});
  }
  const std::string name = fmt("{:x}", reinterpret_cast<uintptr_t>(&list));
  constexpr size_t kQuadOfIndices = 6 * sizeof(ImDrawIdx);
  const std::string vertices = list.VtxBuffer.empty() ? "" : as_planes(bytes_in(list.VtxBuffer), sizeof(ImDrawVert));
  const std::string& geometry = next.geometry[name] =
      vertices + (list.IdxBuffer.empty() ? "" : as_planes(bytes_in(list.IdxBuffer), kQuadOfIndices));
  if (const auto old = on_page_.geometry.find(name); old == on_page_.geometry.end() || old->second != geometry)
    packet.add({{"kind", "geometry"}, {"list", name}, {"vertexBytes", vertices.size()}}, geometry);
  return {{"name", name}, {"commands", std::move(commands)}};
}

std::optional<std::string> FrameStream::frame_packet(Json header) {
  OnPage next;
  Packet packet;
  const ImDrawData& frame = *ImGui::GetDrawData();
  const ImVec4 background = ImGui::GetStyleColorVec4(ImGuiCol_WindowBg);
  header["size"] = {frame.DisplaySize.x, frame.DisplaySize.y};
  header["background"] = {background.x, background.y, background.z};
  header["lists"] = Json::array();
  for (const ImDrawList* list : frame.CmdLists) header["lists"].push_back(describe(*list, next, packet));
  for (const std::shared_ptr<Sheets>& sheets : on_page_.sheets) {
    if (std::ranges::count(next.sheets, sheets) == 0) std::ranges::for_each(*sheets, &ShadeSheet::forget);
  }
  next.header = header;
  if (std::exchange(on_page_, std::move(next)).header == header && packet.is_empty()) return std::nullopt;
  header["owed"] = tiles_owed_in_sight();
  return packet.sealed(std::move(header));
}

std::optional<std::string> FrameStream::tile_packet() {
  Packet packet;
  // An overview comes before a margin, since it serves every gesture.
  for (const auto& [layer, in_sight_only] : {std::pair(1, true), {0, true}, {0, false}, {1, false}}) {
    for (const std::shared_ptr<Sheets>& sheets : on_page_.sheets) {
      if (sheets->at(layer).add_next_tile(packet, in_sight_only))
        return packet.sealed({{"owed", tiles_owed_in_sight()}}, Packet::Contents::noisy);
    }
  }
  return std::nullopt;
}

int64_t FrameStream::tiles_owed_in_sight() const {
  int64_t count = 0;
  for (const std::shared_ptr<Sheets>& sheets : on_page_.sheets) {
    for (const ShadeSheet& sheet : *sheets) count += sheet.tiles_owed(true);
  }
  return count;
}

void FrameStream::start_over() {
  for (const std::shared_ptr<Sheets>& sheets : on_page_.sheets) std::ranges::for_each(*sheets, &ShadeSheet::forget);
  on_page_ = {};
}

}  // namespace tensorloupe::ui
