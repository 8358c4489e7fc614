#include "core/document/stored_file.h"

#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

Json read_object(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return Json::object();
  return in_context(printable(path.string()), [&] {
    const InputFile file(path);
    Json stored = parse_json(file.read_text(0, std::min<int64_t>(file.size(), 1 << 20)));
    if (!stored.is_object()) fail("it must hold a JSON object");
    return stored;
  });
}

void rewrite(const std::filesystem::path& path, const std::function<void(Json&)>& edit) {
  try {
    Json stored = read_object(path);
    stored.emplace("version", 1);
    edit(stored);
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
    OutputFile out(path);
    out.write(stored.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
    out.commit();
  } catch (const Error&) {
    return;
  }
}

}  // namespace

Json StoredFile::read() const { return read_object(path_); }

void StoredFile::change(std::function<void(Json&)> edit) {
  if (path_.empty()) return;
  writing_ =
      std::async(std::launch::async, [earlier = std::move(writing_), path = path_, edit = std::move(edit)]() mutable {
        if (earlier.valid()) earlier.get();
        rewrite(path, edit);
      });
}

}  // namespace tensorloupe
