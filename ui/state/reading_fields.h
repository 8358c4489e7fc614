#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/store/reinterpret.h"
#include "core/tasks/latest.h"
#include "ui/kit/surface.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// The fields of a Reading, beside a live picture of what it gives.
class ReadingFields {
 public:
  // Fails for a reading that does not fit the bytes.
  using Interpret = std::function<Reinterpreted(const Reading&)>;

  ReadingFields(Session& session, DType dtype, Order order, Interpret interpret);

  // `before_shape` runs just before the field that should have the keyboard.
  void draw(Session& session, const std::function<void()>& before_shape);
  Reading reading() const;
  // Empty while the fields make sense.
  const std::string& problem() const { return problem_; }

 private:
  struct Preview {
    Image image;
    std::string first_values;
    std::string range;
    std::string faults;
  };

  static Preview render(const Tensor& tensor, PixelSize room, bool dark);
  void draw_fields(const std::function<void()>& before_shape);
  void update();
  void draw_preview(Session& session);

  Interpret interpret_;
  std::optional<DType> dtype_;
  Order usual_order_;
  Order order_;
  ReadingText text_;

  std::optional<Reading> interpreted_;
  std::optional<Reinterpreted> result_;
  std::string problem_;
  Latest<LazyTensor, Preview> preview_;
  std::optional<LazyTensor> requested_;
  std::optional<LazyTensor> uploaded_;
  std::unique_ptr<Bitmap> texture_;
};

}  // namespace tensorloupe::ui
