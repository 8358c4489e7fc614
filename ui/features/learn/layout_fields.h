#pragma once

#include <array>

#include "ui/state/session.h"

namespace tensorloupe::ui {

// The line of the memory panel that edits shape, strides, offset, pitch and layout.
class LayoutFields {
 public:
  // There must be a model in the diagram's scene.
  void draw(Session& session);

 private:
  enum Field : uint8_t { kShape, kStrides, kOffset, kPitch };
  using Texts = std::array<std::string, 4>;

  static Texts texts_of(const MemoryModel& model);
  void draw_scheme(Session& session, const LaidOutTensor& laid_out);
  void apply(Session& session, const MemoryModel& model, Field entered) const;
  void attempt(const std::function<void()>& change);

  std::weak_ptr<const MemoryModel> model_;
  Texts texts_;
  std::string tile_;
  std::string error_;
};

}  // namespace tensorloupe::ui
