#include "ui/state/thumbnails.h"

#include "core/picture/still.h"
#include "ui/kit/theme.h"

namespace tensorloupe::ui {

void Thumbnails::draw(Session& session, Key key, const LazyTensor& tensor, ImVec2 corner, float side, Source source) {
  // Scrolling past a huge tensor should not read it.
  constexpr int64_t kLargestUnasked = int64_t{256} << 20;

  const bool is_at_hand =
      session.viewer().tensor() && session.viewer().tensor().state().whole.storage == tensor.storage;
  const bool affordable = tensor.layout.count() > 0 && tensor.storage->damage() == nullptr &&
                          (source == Source::remote ? is_at_hand && session.viewer().tensor().state().shown == tensor
                                                    : is_at_hand || tensor.storage->bytes() <= kLargestUnasked);
  const bool is_part = tensor.byte_reach().length() < tensor.storage->bytes();
  const Subject subject{tensor.storage, tensor.dtype, tensor.layout, session.viewer().display().dark_background,
                        static_cast<int>(side * ImGui::GetIO().DisplayFramebufferScale.x)};

  Entry& entry = entries_.try_emplace(key, session.queues.thumbnails).first->second;
  entry.last_frame = ImGui::GetFrameCount();
  // A picture that is about to be replaced stays, or a running program's would flicker.
  if (entry.uploaded && entry.uploaded->storage.expired() && !affordable) entry.texture.reset();
  const bool heatmap_comes_first = session.viewer().feed().is_busy() || ImGui::IsMouseDown(ImGuiMouseButton_Left);
  // A running program's tensors change all the time, and drawing each of them would slow it down.
  const bool is_resting = entry.texture && entry.uploaded != subject && entry.uploaded->dark == subject.dark &&
                          !entry.image.is_busy() && Clock::now() < entry.rests_until;
  session.frame.has_timer = session.frame.has_timer || is_resting;
  if (affordable && !heatmap_comes_first && !is_resting) {
    entry.image.request(subject, [&cache = session.cache, tensor, subject, is_part] {
      // A storage that holds more than this tensor is worth keeping for the next thumbnail.
      return render_thumbnail(is_part ? cache.open(tensor) : cache.open(tensor, TensorCache::Use::in_passing),
                              subject.side, subject.dark);
    });
    session.frame.busy = session.frame.busy || entry.image.is_busy();
  }
  if (const auto* answer = entry.image.answer(); answer != nullptr && entry.uploaded != answer->key) {
    entry.texture = session.surface->make_bitmap(answer->result);
    entry.uploaded = answer->key;
    if (source == Source::live) entry.rests_until = Clock::now() + std::chrono::seconds(4);
  }

  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 far_corner = corner + ImVec2(side, side);
  if (entry.texture) {
    list.AddImageRounded(entry.texture->id(), corner, far_corner, {0, 0}, {1, 1}, IM_COL32_WHITE, dp(4));
  } else {
    list.AddRectFilled(corner, far_corner, colors().control, dp(4));
  }
}

void Thumbnails::sweep() {
  constexpr size_t kMostKept = 500;
  const bool crowded = entries_.size() > kMostKept;
  std::erase_if(entries_, [&](const auto& item) {
    return item.second.last_frame != ImGui::GetFrameCount() && (crowded || item.second.image.is_busy());
  });
}

}  // namespace tensorloupe::ui
