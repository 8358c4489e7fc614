#include "ui/kit/frame_log.h"

#include <fstream>

#include "core/formats/json/fields.h"

namespace tensorloupe::ui {
namespace {

FrameLog* current_log() { return static_cast<FrameLog*>(ImGui::GetIO().UserData); }

}  // namespace

FrameLog::FrameLog(std::filesystem::path path) : path_(std::move(path)) { ImGui::GetIO().UserData = this; }
FrameLog::~FrameLog() { ImGui::GetIO().UserData = nullptr; }

void FrameLog::begin_frame() {
  areas_.clear();
  texts_.clear();
}

void FrameLog::publish(bool idle) {
  const std::filesystem::path partial = path_.string() + ".partial";
  std::ofstream(partial) << dump_json({{"frame", ++published_}, {"idle", idle}, {"areas", areas_}, {"texts", texts_}});
  std::filesystem::rename(partial, path_);
}

bool is_logging() { return current_log() != nullptr; }

void log_area(std::string_view name, ImVec2 min, ImVec2 max) {
  if (FrameLog* log = current_log()) log->areas_[std::string(name)] = {min.x, min.y, max.x, max.y};
}

void log_item(std::string_view name) {
  if (ImGui::IsItemVisible()) log_area(name, ImGui::GetItemRectMin(), ImGui::GetItemRectMax());
}

void log_text(std::string_view name, std::string_view text) {
  if (FrameLog* log = current_log()) log->texts_[std::string(name)] = text;
}

}  // namespace tensorloupe::ui
