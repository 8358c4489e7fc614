#include "core/document/workspace.h"

#include <algorithm>
#include <set>

#include "core/analysis/file_scope.h"
#include "core/analysis/spared.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/document/edit.h"
#include "core/document/workspace_file.h"
#include "core/formats/fetching.h"
#include "core/formats/text/table.h"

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

// The nearest folder that no other path has in that place. Not a revision's hash, which says nothing.
std::string telling_folder(std::filesystem::path path, std::vector<std::filesystem::path> others) {
  if (is_stand_in(path) && path.parent_path().parent_path() == stand_in_folder())
    return StandIn::at(path).version.substr(0, 7) + "/";
  std::string fallback;
  while ((path = path.parent_path()).has_filename()) {
    for (std::filesystem::path& other : others) other = other.parent_path();
    const std::string name = path.filename().string();
    if (std::ranges::count(others, path.filename(), &std::filesystem::path::filename) > 0) continue;
    if (name.size() != 40) return (name.starts_with("models--") ? name.substr(name.rfind("--") + 2) : name) + "/";
    fallback = name.substr(0, 7) + "/";
  }
  return fallback;
}

}  // namespace

TensorHandle namesake_in(const std::shared_ptr<Document>& document, const TensorHandle& tensor) {
  const std::vector<NamedTensor>& tensors = document->file().tensors;
  const auto same = tensor ? std::ranges::find(tensors, tensor.name(), &NamedTensor::name) : tensors.end();
  return {document, same != tensors.end() ? same - tensors.begin() : most_telling_tensor(document->file())};
}

size_t most_telling_tensor(const TensorFile& file) {
  const auto merit = [is_remote = is_stand_in(file.source)](const NamedTensor& named) {
    const bool is_quick = !is_remote || named.tensor.storage->input_bytes() < kNotableFetch;
    const Shape& shape = named.tensor.layout.shape;
    const auto long_axes = std::ranges::count_if(shape, [](int64_t size) { return size > 1; });
    const bool is_sliver = shape.size() == 2 && std::ranges::min(shape) < 8 && std::ranges::max(shape) >= 64;
    return std::tuple(named.tensor.storage->damage() == nullptr, is_quick, !named.is_auxiliary,
                      std::min<int64_t>(long_axes, 2), !named.name.ends_with("bias"), named.decoding != nullptr,
                      !is_sliver);
  };
  return std::ranges::max_element(file.tensors, {}, merit) - file.tensors.begin();
}

std::filesystem::path Workspace::full_path(const std::filesystem::path& path) {
  if (is_address(path)) return path;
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
                  if (extension_of(path) == kWorkspaceExtension) fail("a workspace holds no tensors of its own");
                  // Here, since a document of a great many tensors takes a while to set up.
                  TensorFile file = open_tensor_file(path, options);
                  const std::filesystem::path located = full_path(file.source);
                  auto document = std::make_shared<Document>(
                      std::move(file), located, (is_stand_in(located) ? located : full_path(path)).filename().string());
                  return [this, document, then, path] {
                    recent_.add(is_address(path) ? path.string() : address_or_path(document->path()));
                    add(document);
                    if (document->file().is_untyped && asks_ && !question_) question_.emplace();
                    if (then) then();
                  };
                } catch (const Error& error) {
                  for (const Opener& opener : openers) {
                    if (is_address(path) || !opener.takes(path)) continue;
                    return [this, path, options, then, open = opener.open] {
                      recent_.add(full_path(path));
                      open(path, options, then);
                    };
                  }
                  if (dynamic_cast<const UnknownFormat*>(&error) != nullptr)
                    return [this, question = Question{path, error.what()}] { ask(question); };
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
      const Provenance provenance = FromText{text, dialect};
      return [this, document = std::make_shared<Document>(made_from(provenance), "", "Pasted", provenance)] {
        add(document);
      };
    } catch (const Error& error) {
      const std::string reason = fmt("Cannot paste: {}", error.what());
      if (!may_be_table(text)) throw Error(reason);
      return [this, text, reason] {
        ask({{}, reason, [this, text](const TableDialect& settled) { paste(text, settled); }});
      };
    }
  });
}

void Workspace::add(const Provenance& provenance, std::string title) {
  TensorFile file = made_from(provenance);
  if (std::holds_alternative<FromInitializer>(provenance))
    cache_.check_room(file.tensors.front().tensor.storage->bytes());
  add(std::make_shared<Document>(std::move(file), "", std::move(title), provenance));
}

void Workspace::add(std::shared_ptr<Document> document) {
  pass_on(jobs_, document->title(), document->file().notes);
  const std::filesystem::path& path = document->path();
  const auto stale = std::ranges::find_if(documents_, [&](const auto& open) {
    return !path.empty() && open->path() == path && !open->is_modified() && !open->has_unkept_work();
  });
  if (stale != documents_.end()) {
    document->set_letter((*stale)->letter());
    focus_.hand_over(std::exchange(*stale, document), document);
  } else {
    give_letter(*document);
    documents_.push_back(document);
  }
  tell_titles_apart();
  keep_originals(document->history());
  const size_t first = most_telling_tensor(document->file());
  select({std::move(document), first});
}

// The letter of a closed file stays its own while a result depends on it.
void Workspace::give_letter(Document& document) const {
  std::set<std::string> taken;
  std::string former;
  for (const std::shared_ptr<Document>& open : documents_) taken.insert(open->letter());
  const std::set<std::string> shown = taken;
  std::vector<std::shared_ptr<const Document>> users(documents_.begin(), documents_.end());
  for (size_t place = 0; place < users.size(); ++place) {
    const FromFormula* formula = users[place]->formula();
    if (formula == nullptr) continue;
    for (const FormulaSource& source : formula->sources) {
      if (std::ranges::count(users, source.document) == 0) users.push_back(source.document);
      const std::string& letter = source.document->letter();
      if (!document.path().empty() && source.document->path() == document.path() && !shown.contains(letter))
        former = letter;
      if (source.document.get() != &document) taken.insert(letter);
    }
  }
  if (!former.empty()) return document.set_letter(former);
  for (size_t number = 0; document.letter().empty() || taken.contains(document.letter()); ++number)
    document.set_letter(file_letter(number));
}

void Workspace::tell_titles_apart() {
  for (const std::shared_ptr<Document>& document : documents_) {
    std::vector<std::filesystem::path> others;
    for (const std::shared_ptr<Document>& other : documents_) {
      if (other->plain_title() == document->plain_title() && other->path() != document->path())
        others.push_back(other->path());
    }
    document->qualify_title(others.empty() ? "" : telling_folder(document->path(), others));
  }
}

void Workspace::succeed(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next, bool takes_focus) {
  next->succeed(*old);
  next->set_letter(old->letter());
  if (takes_focus) select(namesake_in(next, current()));
  const auto place = std::ranges::find(documents_, old);
  if (old->is_modified()) {
    old->set_aside();
    documents_.insert(place + 1, next);
    give_letter(*old);
  } else {
    focus_.hand_over(old, next);
    *place = next;
  }
  tell_titles_apart();
}

// By value, here and below: the caller's pointer may be one that this replaces.
void Workspace::close(std::shared_ptr<Document> document) {  // NOLINT(performance-unnecessary-value-param)
  std::erase(documents_, document);
  tell_titles_apart();
  focus_.hand_over(document, nullptr);
  if (current().document == document) select(documents_.empty() ? TensorHandle() : namesake_in(documents_.back(), {}));
}

// Undo needs what was there before, and an added tensor may come from another file.
void Workspace::keep_originals(std::span<const Document::Step> steps) {
  std::set<LazyStorage::Pointer> storages;
  for (const Document::Step& step : steps) {
    for (const Document::Change& change : step.changes) {
      if (change.after.whole != change.before.whole)
        storages.insert({change.after.whole.storage, change.before.whole.storage});
    }
    if (!step.contents) continue;
    std::set<TensorId> known;
    for (const NamedTensor& named : step.contents->front().file.tensors) known.insert(named.id);
    for (const NamedTensor& named : step.contents->back().file.tensors) {
      if (!known.contains(named.id)) storages.insert(named.tensor.storage);
    }
  }
  if (std::ranges::none_of(storages, TensorCache::depends_on_file)) return;
  jobs_.start("Keeping the original", [&cache = cache_, storages] {
    for (const LazyStorage::Pointer& storage : storages) cache.keep_source(storage);
    return Jobs::Sequel();
  });
}

void Workspace::apply(std::shared_ptr<Document> document, const Edit& edit, uint64_t gesture) {
  if (const std::optional<Rebuilt> rebuilt = rebuilt_by(*document, edit))
    cache_.check_room(rebuilt->replacement.whole.storage->bytes());
  const size_t count = document->file().tensors.size();
  const uint64_t version = document->version();
  apply_edit(*document, edit, gesture);
  if (document->version() != version) keep_originals(document->history().last(1));
  focus_.catch_up();
  if (document->file().tensors.size() <= count) return;
  const size_t added = document->place_of(document->history().back().tensor);
  select({std::move(document), added});
}

void Workspace::set_view(const View& view, std::string label) {
  current().document->set_view(current().index(), view, std::move(label));
  focus_.catch_up();
}

void Workspace::travel_to(size_t steps) {
  const std::shared_ptr<Document> document = current().document;
  const size_t done = document->steps_done();
  const size_t next = steps < done ? done - 1 : done;
  if (next < document->history().size() && !document->history()[next].changes.empty()) {
    const Document::Change& change = document->history()[next].changes.front();
    focus_.turn_to({document, change.tensor}, (steps < done ? change.after : change.before).view);
  }
  if (const std::optional<size_t> changed = document->travel_to(steps)) select({document, *changed});
  focus_.catch_up();
}

void Workspace::save(const std::shared_ptr<Document>& document, const std::filesystem::path& path,
                     const SaveOptions& options, std::function<void()> then) {
  // A result stays one, and goes on following.
  if (document->formula() != nullptr && !document->is_modified())
    return save_copy(document->file(), path, options, std::move(then));
  save_copy(document->file(), path, options,
            [this, document, milestone = document->milestone(), path, options, then = std::move(then)] {
              document->mark_saved(milestone, full_path(path), options);
              tell_titles_apart();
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
