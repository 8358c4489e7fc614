#include "core/document/workspace.h"

#include <algorithm>
#include <set>

#include "core/analysis/spared.h"
#include "core/base/text.h"
#include "core/formats/text/table.h"
#include "core/runs/checkpoints.h"

namespace tensorloupe {
namespace {

// Whether another separator, decimal mark or number of header rows could help.
bool may_be_table(std::string_view text) {
  return is_text(text) && text.find_first_of("0123456789") != std::string_view::npos &&
         text.find("[[") == std::string_view::npos && !trimmed(text).starts_with('<') && !text.starts_with("version ");
}

bool is_table_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  std::error_code ignored;
  return (extension == ".csv" || extension == ".tsv" || extension == ".txt") &&
         std::filesystem::is_regular_file(path, ignored) && may_be_table(first_bytes_of(InputFile(path)));
}

void pass_on(Jobs& jobs, const std::string& title, const std::vector<std::string>& notes) {
  constexpr size_t kMostNotes = 2;
  for (size_t i = 0; i < std::min(notes.size(), kMostNotes); ++i)
    jobs.notify(fmt("{}: {}", printable(title), notes[i]));
  if (notes.size() > kMostNotes)
    jobs.notify(fmt("{}: {} more like these", printable(title), notes.size() - kMostNotes));
}

}  // namespace

size_t most_telling_tensor(const TensorFile& file) {
  const auto merit = [](const NamedTensor& named) {
    const Shape& shape = named.tensor.layout.shape;
    const auto long_axes = std::ranges::count_if(shape, [](int64_t size) { return size > 1; });
    const bool is_sliver = shape.size() == 2 && std::ranges::min(shape) < 8 && std::ranges::max(shape) >= 64;
    return std::tuple(named.tensor.storage->damage() == nullptr, !named.is_auxiliary, std::min<int64_t>(long_axes, 2),
                      !named.name.ends_with("bias"), named.decoding != nullptr, !is_sliver);
  };
  return std::ranges::max_element(file.tensors, {}, merit) - file.tensors.begin();
}

std::filesystem::path Workspace::full_path(const std::filesystem::path& path) {
  const std::filesystem::path full = std::filesystem::absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

OpenOptions Workspace::for_window(OpenOptions options) {
  options.guesses_dims = true;
  options.decode = options.decode.value_or(Decode::beside_parts);
  return options;
}

void Workspace::open(const std::filesystem::path& path, const OpenOptions& given, std::function<void()> then) {
  const OpenOptions options = for_window(given);
  jobs_.start("Opening " + printable(path.filename().string()),
              [this, path, options, then = std::move(then)]() -> Jobs::Sequel {
                try {
                  // Here, since a document of a great many tensors takes a while to set up.
                  TensorFile file = open_tensor_file(path, options);
                  const std::filesystem::path located = full_path(file.source);
                  auto document =
                      std::make_shared<Document>(std::move(file), located, full_path(path).filename().string());
                  return [this, document, then] {
                    recent_.add(document->path());
                    add(document);
                    if (document->file().is_untyped && asks_ && !question_) question_.emplace();
                    if (then) then();
                  };
                } catch (const UnknownFormat& error) {
                  return [this, question = Question{path, error.what()}] { ask(question); };
                } catch (const Error& error) {
                  if (open_checkpoints && list_checkpoints(path).size() > 1) {
                    return [this, path, options, then] {
                      recent_.add(full_path(path));
                      open_checkpoints(path, options, then);
                    };
                  }
                  if (!is_table_file(path)) throw;
                  const auto again = [this, path, options, then](const TableDialect& dialect) {
                    OpenOptions settled = options;
                    settled.table = dialect;
                    open(path, settled, then);
                  };
                  return [this, question = Question{path, error.what(), again}] { ask(question); };
                }
              });
}

void Workspace::ask(Question question) {
  if (!asks_ || question_) throw Error(question.reason);
  question_ = std::move(question);
}

void Workspace::paste(std::string text, const TableDialect& dialect) {
  jobs_.start("Pasting", [this, text = std::move(text), dialect]() -> Jobs::Sequel {
    try {
      TensorFile file = dialect == TableDialect() ? read_pasted_text(text, "pasted")
                                                  : read_table(file_of_text(text, "pasted.txt"), dialect);
      file.partly_read.clear();
      return [this, file = std::move(file)] { add(file, {}, "Pasted"); };
    } catch (const Error& error) {
      const std::string reason = fmt("Cannot paste: {}", error.what());
      if (!may_be_table(text)) throw Error(reason);
      return [this, text, reason] {
        ask({{}, reason, [this, text](const TableDialect& settled) { paste(text, settled); }});
      };
    }
  });
}

void Workspace::add(TensorFile file, const std::filesystem::path& path, std::string title) {
  add(std::make_shared<Document>(std::move(file), path, std::move(title)));
}

void Workspace::add(std::shared_ptr<Document> document) {
  pass_on(jobs_, document->title(), document->file().notes);
  const size_t first = most_telling_tensor(document->file());
  const std::filesystem::path& path = document->path();
  const auto stale = std::ranges::find_if(
      documents_, [&](const auto& open) { return !path.empty() && open->path() == path && !open->is_modified(); });
  if (stale != documents_.end()) {
    *stale = document;
  } else {
    documents_.push_back(document);
  }
  current_ = {std::move(document), first};
}

void Workspace::succeed(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next, bool takes_focus) {
  next->succeed(*old);
  if (takes_focus) {
    const std::vector<NamedTensor>& tensors = next->file().tensors;
    const auto same = current_ ? std::ranges::find(tensors, current_.name(), &NamedTensor::name) : tensors.end();
    current_ = {next, same != tensors.end() ? same - tensors.begin() : most_telling_tensor(next->file())};
  }
  const auto place = std::ranges::find(documents_, old);
  if (old->is_modified()) {
    old->set_aside();
    documents_.insert(place + 1, next);
  } else {
    *place = next;
  }
}

// By value: the caller's pointer may be one that this removes.
void Workspace::close(std::shared_ptr<Document> document) {  // NOLINT(performance-unnecessary-value-param)
  std::erase(documents_, document);
  if (current_.document != document) return;
  current_ = documents_.empty() ? TensorHandle{}
                                : TensorHandle{documents_.back(), most_telling_tensor(documents_.back()->file())};
}

void Workspace::change(const std::function<void(Document&)>& step) {
  Document& document = *current_.document;
  step(document);
  // Undo needs what was there before, and an appended tensor may come from another file.
  std::set<LazyStorage::Pointer> storages;
  for (const Document::Change& change : document.history().back().changes) {
    storages.insert(change.after.whole.storage);
    if (change.before) storages.insert(change.before->whole.storage);
  }
  if (std::ranges::none_of(storages, TensorCache::depends_on_file)) return;
  jobs_.start("Keeping the original", [&cache = cache_, storages] {
    for (const LazyStorage::Pointer& storage : storages) cache.keep_source(storage);
    return Jobs::Sequel();
  });
}

void Workspace::edit(const std::function<LazyTensor(const LazyTensor&)>& apply, std::string label, uint64_t gesture) {
  change([&](Document& document) {
    document.edit(std::array{TensorEdit{current_.index, apply}}, std::move(label), gesture);
  });
}

void Workspace::travel_to(size_t steps) {
  current_.index = current_.document->travel_to(steps).value_or(current_.index);
}

void Workspace::save(const std::shared_ptr<Document>& document, const std::filesystem::path& path,
                     const SaveOptions& options, std::function<void()> then) {
  save_copy(document->file(), path, options,
            [document, revisions = document->revisions(), path, options, then = std::move(then)] {
              document->mark_saved(revisions, full_path(path), options);
              if (then) then();
            });
}

void Workspace::save_copy(TensorFile part, const std::filesystem::path& path, const SaveOptions& options,
                          std::function<void()> then) {
  // The dialog has said so. A lone tensor is left to fail with its reason.
  const auto is_damaged = [](const NamedTensor& named) { return named.tensor.storage->damage() != nullptr; };
  if (part.tensors.size() > 1) std::erase_if(part.tensors, is_damaged);
  jobs_.start(
      "Saving " + printable(path.filename().string()),
      [this, &cache = cache_, part = std::move(part), path, options, then = std::move(then)]() mutable -> Jobs::Sequel {
        const std::string spared = options.dtype ? spare_from_cast(part, *options.dtype, {}, cache) : "";
        std::vector<std::string> notes = save_tensor_file(part, path, options, cache);
        std::erase(notes, kReplacedNote);  // The dialog has asked.
        if (!spared.empty()) notes.insert(notes.begin(), spared);
        return [this, path, then, notes, count = std::ranges::count(part.tensors, nullptr, &NamedTensor::decoding)] {
          recent_.add(full_path(path));
          jobs_.notify(fmt("Saved {} to {}", counted(count, "tensor"), printable(path.string())));
          pass_on(jobs_, path.filename().string(), notes);
          if (then) then();
        };
      });
}

}  // namespace tensorloupe
