#pragma once

#include "core/document/stored_file.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// Keeps the theme and the arrangement of the window between runs.
class Settings {
 public:
  // Applies what is stored. A fault in the file becomes a notice.
  Settings(std::filesystem::path path, Session& session);

  void save_changes(const Session& session);

 private:
  StoredFile file_;
  Json saved_;
};

}  // namespace tensorloupe::ui
