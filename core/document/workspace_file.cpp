#include "core/document/workspace_file.h"

#include "core/base/progress.h"
#include "core/base/remote_files.h"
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

Json workspace_root(const std::filesystem::path& path) {
  const InputFile file(path);
  check_header_size(file.size());
  Json root = parse_json(file.read_text(0, file.size()));
  if (!root.contains("format") || root["format"] != kWorkspaceFormat) fail("it is not a workspace");
  return root;
}

}  // namespace

std::vector<std::string> addresses_in_workspace(const std::filesystem::path& path) {
  const Json root = in_context(printable(path.string()), [&] { return workspace_root(path); });
  std::vector<std::string> addresses;
  // A copied tensor has its source's record within an edit's.
  for (std::vector pending{&root}; !pending.empty();) {
    const Json& value = *pending.back();
    pending.pop_back();
    if (const auto where = value.find("path"); where != value.end() && where->is_string()) {
      const std::string text = *where;
      if (is_address(text) && std::ranges::count(addresses, text) == 0) addresses.push_back(text);
    }
    for (const Json& part : value) {
      if (part.is_structured()) pending.push_back(&part);
    }
  }
  return addresses;
}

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
    const Json root = workspace_root(path);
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
