#pragma once

#include <filesystem>
#include <functional>
#include <future>

#include "core/formats/json/fields.h"

namespace tensorloupe {

// A small JSON object that the app keeps between runs, and that other windows may write too.
class StoredFile {
 public:
  // With an empty path, nothing is kept.
  explicit StoredFile(std::filesystem::path path) : path_(std::move(path)) {}

  // Has no keys if there is no file. Fails for one that is not a JSON object.
  Json read() const;
  // In the background, since syncing can take longer than a frame. Keys that `edit` leaves alone stay as they are on
  // disk. A file that cannot be read or written is left alone: none is worth getting in the user's way.
  void change(std::function<void(Json&)> edit);

 private:
  std::filesystem::path path_;
  std::future<void> writing_;
};

}  // namespace tensorloupe
