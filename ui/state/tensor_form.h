#pragma once

#include "core/document/edit.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {

// A form about the tensor that was current when it opened.
class TensorForm : public Form {
 public:
  TensorForm(const Session& session, std::string form_title, float design_width = 460);

 protected:
  const TensorHandle& handle() const { return handle_; }
  const LazyTensor& tensor() const { return whole_; }
  // A file that finished opening may have taken its place.
  void check_still_showing(const Session& session) const;
  // `confirm` runs only if that tensor is still current and unchanged.
  void draw_tensor_buttons(const Session& session, const char* label, const std::function<void()>& confirm);

 private:
  TensorHandle handle_;
  LazyTensor whole_;
};

// A form that gives the tensor new memory, and says as one types what would come of it.
class RebuildForm : public TensorForm {
 public:
  RebuildForm(const Session& session, const char* form_title, const char* button_label)
      : TensorForm(session, form_title), button_label_(button_label) {}
  void draw(Session& session) final;

 protected:
  virtual void draw_fields(Session& session) = 0;
  // Fails while the fields make no sense.
  virtual Edit edit() const = 0;
  // What would be lost.
  virtual std::string warning() const { return ""; }

 private:
  const char* button_label_;
};

std::string tensor_text(const LazyTensor& tensor);  // f32 64×32

}  // namespace tensorloupe::ui
