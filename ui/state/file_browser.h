#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ui/state/session.h"

namespace tensorloupe::ui {

// A tensor's name may hold slashes and worse.
std::string file_name_for(std::string name, std::string_view extension);

// A folder's entries, and a field for a name in it or any other path.
class FileBrowser {
 public:
  enum class For : uint8_t { reading, writing };
  // Starts beside the current document, or else in the working folder. Never in the Hugging Face cache, for writing.
  FileBrowser(Session& session, std::string initial_name, For purpose = For::reading);

  // Returns whether a file was double-clicked.
  bool draw_list(Session& session, int lines);
  void draw_name_field();

  std::filesystem::path path() const;
  void go_to(const std::filesystem::path& file) {
    enter(file.parent_path());
    name = file.filename().string();
  }
  // If the path is a folder other than the one shown, goes there and returns true.
  bool enter_if_folder();
  // For a file about to be written: false the first time that it names one that exists, or with another `loss`.
  bool confirm_replacing(const std::string& loss = "");
  bool is_asking_to_replace() const { return !warned_.empty() && warned_ == path(); }

  std::string name;

 private:
  // Other files come last but stay listed, since a file's content decides its format.
  enum class Group : uint8_t { folder, tensors, other };

  struct Entry {
    bool is_folder() const { return group == Group::folder; }

    std::string name;
    Group group;
    int64_t bytes;
  };

  static std::vector<Entry> list(const std::filesystem::path& folder);
  void enter(const std::filesystem::path& folder);

  std::filesystem::path folder_;
  Latest<std::filesystem::path, std::vector<Entry>> listing_;
  std::filesystem::path warned_;
  std::string loss_;
  bool entered_ = false;
};

}  // namespace tensorloupe::ui
