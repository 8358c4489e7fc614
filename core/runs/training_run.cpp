#include "core/runs/training_run.h"

#include <algorithm>

#include "core/analysis/finding.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/hub_cache.h"
#include "core/runs/checkpoint_names.h"
#include "core/runs/checkpoints.h"

namespace tensorloupe {
namespace fs = std::filesystem;

TrainingRun::Opened TrainingRun::open_step(const fs::path& path, const fs::path& before, const OpenOptions& options) {
  Opened opened{std::make_shared<Document>(open_tensor_file(path, options), path, path.filename().string())};
  try {
    if (!before.empty()) opened.before = std::make_shared<const TensorFile>(open_tensor_file(before, options));
  } catch (const Error&) {
    return opened;  // There is then no change to show.
  }
  return opened;
}

void TrainingRun::open_folder(const fs::path& folder, const OpenOptions& given, std::function<void()> then) {
  jobs_.start("Opening " + printable(folder.filename().string()),
              [this, folder = Workspace::full_path(folder), options = Workspace::for_window(given),
               then = std::move(then)]() -> Jobs::Sequel {
                const std::vector<fs::path> paths = list_checkpoints(folder);
                if (paths.empty())
                  fail("{} has no numbered checkpoints, such as step_100.pt", in_quotes(folder.string()));
                Opened opened;
                for (size_t step = paths.size() - 1; !opened.document; --step) {
                  try {
                    opened = open_step(paths[step], step > 0 ? paths[step - 1] : fs::path(), options);
                  } catch (const Error&) {
                    if (step == 0) throw;
                  }
                }
                return [this, folder, options, paths, opened, then, passed_over = passed_over_note(folder)] {
                  end();
                  std::tie(folder_, options_, document_, before_) =
                      std::tie(folder, options, opened.document, opened.before);
                  shown_ = wanted_ = document_->path();
                  history_.set_checkpoints(paths);
                  workspace_.add(document_);
                  if (!passed_over.empty()) jobs_.notify(as_sentence(passed_over));
                  if (then) then();
                };
              });
}

void TrainingRun::adopt(const std::shared_ptr<Document>& step) {
  jobs_.start("Listing the checkpoints",
              [this, step, path = step->path(), options = step->file().opened_with]() -> Jobs::Sequel {
                const std::vector<fs::path> paths = list_checkpoints(path.parent_path());
                const auto own = std::ranges::find(paths, path);
                if (own == paths.end()) return {};
                return [this, step, paths, options,
                        before = open_step(path, own == paths.begin() ? fs::path() : *(own - 1), options).before] {
                  end();
                  std::tie(options_, document_, before_) = std::tie(options, step, before);
                  shown_ = wanted_ = step->path();
                  folder_ = shown_.parent_path();
                  history_.set_checkpoints(paths);
                };
              });
}

void TrainingRun::end() {
  stop_watching();
  when_first_shown_ = nullptr;
  folder_.clear();
  document_.reset();
  before_.reset();
  shown_ = wanted_ = "";
  opening_.reset();
  history_.set_checkpoints({});
  history_.is_paused = false;
  history_.forget_spectra();
}

void TrainingRun::watch(const std::shared_ptr<Document>& document) {
  if (document->path().empty()) fail("This document has no file to watch.");
  if (document != document_ || !has_checkpoints()) end();
  document_ = document;
  TensorFile open = document->as_opened();
  // After Save as, it is the new file that matters, and nothing is known of that.
  if (document->was_saved()) open = {.opened_with = open.opened_with};
  start_watching(has_checkpoints() ? folder_ : document->path(), std::move(open));
}

void TrainingRun::watch(const fs::path& path, const OpenOptions& options, std::function<void()> then) {
  if (is_address(path)) fail("a file on a server cannot be watched");
  end();
  when_first_shown_ = std::move(then);
  start_watching(Workspace::full_path(locate_model(path)), {.opened_with = Workspace::for_window(options)});
}

void TrainingRun::start_watching(const fs::path& path, TensorFile open) {
  watched_ = path;
  options_ = open.opened_with;
  watch_ = std::make_unique<WatchThread>(path, std::move(open), cache_, wake_);
  is_starting_ = true;
}

void TrainingRun::stop_watching() {
  watch_.reset();
  waiting_for_.clear();
  is_starting_ = false;
}

size_t TrainingRun::step() const {
  const std::vector<Step>& steps = history_.steps();
  const auto found = std::ranges::find(steps, wanted_, &Step::path);
  return found != steps.end() ? found - steps.begin() : std::max<size_t>(steps.size(), 1) - 1;
}

void TrainingRun::want_spectra() {
  history_.want_spectra();
  if (watch_) watch_->wants_spectra = true;
}

void TrainingRun::go_to(size_t step) {
  if (has_checkpoints() && step < history_.steps().size()) wanted_ = history_.steps()[step].path;
}

void TrainingRun::show(Opened opened, bool was_asked_for) {
  if (document_) {
    const bool had_edits = document_->is_modified();
    const bool could_redo = document_->can_redo_an_edit();
    const std::shared_ptr<Document>& current = workspace_.current().document;
    // Scrubbing leaves edits that were set aside, but not a document that this one is compared with.
    workspace_.succeed(document_, opened.document,
                       current == document_ ? was_asked_for || !had_edits : was_asked_for && current->is_modified());
    if (had_edits) {
      jobs_.notify(fmt("Your edits stay in the list, as {}. The {} is listed below it.", printable(document_->title()),
                       was_asked_for ? "other step" : "new save"));
    } else if (could_redo) {
      jobs_.notify("Another version is showing now, so the edits that you undid cannot be redone.");
    }
  } else {
    workspace_.add(opened.document);
  }
  document_ = std::move(opened.document);
  before_ = std::move(opened.before);
  shown_ = document_->path();
}

void TrainingRun::take_news() {
  WatchThread::News news = watch_->take_news();
  waiting_for_ = std::move(news.waiting_for);
  is_starting_ = news.is_starting;
  for (Step& step : news.steps) history_.add_save(std::move(step));
  if (!news.version) return;
  const std::shared_ptr<Document>& next = news.version->document;
  const std::shared_ptr<const TensorFile>& before = news.version->before;
  const bool follows = !has_checkpoints() || step() + 1 >= history_.steps().size() || next->path() == wanted_ ||
                       (before && before->source == wanted_);
  if (!news.version->checkpoints.empty()) {
    folder_ = watched_;
    std::vector<fs::path>& paths = news.version->checkpoints;
    // The step that stays on screen keeps its place, even if the trainer has deleted it.
    if (!follows && std::ranges::count(paths, wanted_) == 0) {
      const auto is_later = [&](const fs::path& path) {
        return CheckpointName(wanted_.filename().string()).is_before(CheckpointName(path.filename().string()));
      };
      paths.insert(std::ranges::find_if(paths, is_later), wanted_);
    }
    history_.set_checkpoints(paths, next->path());
  }
  const bool is_own_save =
      document_ && next->path() == document_->path() && document_->was_saved() && !document_->is_outdated();
  if (!follows || is_own_save) return;
  show({next, before}, false);
  wanted_ = shown_;
  if (when_first_shown_) std::exchange(when_first_shown_, nullptr)();
}

void TrainingRun::open_wanted_step() {
  if (wanted_ == shown_ || !has_checkpoints()) {
    opening_.reset();
    return;
  }
  const size_t number = step();
  opening_.request(wanted_, [path = wanted_, before = number > 0 ? history_.steps()[number - 1].path : fs::path(),
                             options = options_] { return open_step(path, before, options); });
  if (opening_.is_busy()) return;
  if (opening_.has_failed()) {
    // The step stays chosen, so that scrubbing can go on past it.
    jobs_.notify(fmt("{} Still showing {}.", opening_.error() + ".", printable(document_->title())));
    shown_ = wanted_;
  } else {
    show(*opening_.result(), true);
  }
  opening_.reset();
}

void TrainingRun::update(bool holds_still) {
  if (document_ && std::ranges::count(workspace_.documents(), document_) == 0) end();
  if (!holds_still && watch_) take_news();
  if (!document_) return;
  if (!holds_still) open_wanted_step();
  history_.update(options_);
}

std::optional<Counterpart> TrainingRun::counterpart_of(const TensorHandle& tensor) const {
  if (tensor.document != document_ || !before_) return std::nullopt;
  const std::vector<NamedTensor>& earlier = before_->tensors;
  const bool lies_alike = tensor.index() < earlier.size() && earlier[tensor.index()].name == tensor.name();
  const auto found = lies_alike ? earlier.begin() + static_cast<int64_t>(tensor.index())
                                : std::ranges::find(earlier, tensor.name(), &NamedTensor::name);
  if (found == earlier.end() || found->tensor.layout.shape != tensor.state().whole.layout.shape) return std::nullopt;
  return Counterpart{.tensor = found->tensor,
                     .is_a = true,
                     .label_a = has_checkpoints() ? before_->source.filename().string() : "The save before",
                     .label_b = has_checkpoints() ? document_->title() : "Now",
                     .label_difference = "Change",
                     .needs_verdict = false};
}

}  // namespace tensorloupe
