#include "core/document/workspace_file.h"

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/document/document_record.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

constexpr const char* kWorkspaceFormat = "tensorloupe-workspace";
constexpr int64_t kWorkspaceVersion = 1;
constexpr size_t kMostSavedDocuments = 1000;

std::filesystem::path folder_around(const std::filesystem::path& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path)).parent_path();
}

}  // namespace

std::vector<std::string> write_workspace(const SavedWorkspace& workspace, const std::filesystem::path& path,
                                         Travels travels) {
  std::vector<std::string> problems;
  in_context(printable(path.string()), [&] {
    OutputFile out(path);
    Json documents = Json::array();
    for (const std::shared_ptr<Document>& document : workspace.documents) {
      const ProgressScope scope(std::ssize(documents), 1, std::ssize(workspace.documents));
      documents.push_back(!document ? Json()
                                    : record_of(*document, {travels == Travels::yes ? folder_around(path) : "",
                                                            problems, workspace.documents}));
    }
    const Json root{{"format", kWorkspaceFormat},
                    {"version", kWorkspaceVersion},
                    {"documents", documents},
                    {"screen", workspace.screen}};
    const std::string text = root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
    check_header_size(std::ssize(text));
    out.write(text);
    out.commit();
  });
  return problems;
}

SavedWorkspace read_workspace(const std::filesystem::path& path) {
  return in_context(printable(path.string()), [&] {
    const InputFile file(path);
    check_header_size(file.size());
    const Json root = parse_json(file.read_text(0, file.size()));
    if (!root.contains("format") || root["format"] != kWorkspaceFormat) fail("it is not a workspace");
    if (const int64_t version = count_field(root, "version"); version > kWorkspaceVersion)
      fail("it is of version {}, which needs a later Tensorloupe", version);
    const Json& documents = field(root, "documents");
    if (documents.size() > kMostSavedDocuments) fail("it lists over {} documents", with_commas(kMostSavedDocuments));
    SavedWorkspace workspace{.screen = root.value("screen", Json::object())};
    if (!documents.is_array()) fail("its documents are no list");
    workspace.documents.resize(documents.size());
    // A result may come before its operands.
    std::vector<bool> is_begun(documents.size());
    RecordPlace place{folder_around(path), workspace.problems};
    place.read = [&](size_t number) -> std::shared_ptr<Document> {
      if (number >= documents.size()) return nullptr;
      if (is_begun[number] || documents[number].is_null()) return workspace.documents[number];
      is_begun[number] = true;
      return workspace.documents[number] = document_from(documents[number], place);
    };
    for (int64_t number = 0; number < std::ssize(documents); ++number) {
      const ProgressScope scope(number, 1, std::ssize(documents));
      try {
        place.read(number);
      } catch (const Json::exception& error) {
        fail("document {} is damaged: {}", number + 1, error.what());
      }
    }
    return workspace;
  });
}

std::shared_ptr<Document> document_numbered(const SavedWorkspace& workspace, const Json& number) {
  const bool is_there = number.is_number_unsigned() && number.get<size_t>() < workspace.documents.size();
  return is_there ? workspace.documents[number.get<size_t>()] : nullptr;
}

}  // namespace tensorloupe
