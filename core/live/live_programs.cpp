#include "core/live/live_programs.h"

#include <algorithm>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/document/results.h"
#include "core/live/live_source.h"

namespace tensorloupe {

LivePrograms::LivePrograms(TensorCache& cache, Jobs& jobs, Workspace& workspace, std::function<void()> wake)
    : cache_(cache), jobs_(jobs), workspace_(workspace), wake_(std::move(wake)) {}

LivePrograms::~LivePrograms() = default;

void LivePrograms::listen(std::unique_ptr<ListeningSocket> socket) {
  socket->listen();
  listener_ = std::make_unique<Listener>(std::move(socket), cache_, wake_);
}

// A program that is run again takes over from the one that ended, so the view stays.
LiveSource& LivePrograms::source_for(const Arrival& arrival) {
  LiveSource* ended = nullptr;
  bool is_taken = false;
  bool is_taken_by_namesake = false;
  for (LiveSource& source : sources_) {
    if (source.name() != arrival.source) continue;
    if (source.peer() == arrival.peer) return source;
    is_taken = true;
    if (source.program() != arrival.program) continue;
    if (!source.is_connected() && ended == nullptr) ended = &source;
    is_taken_by_namesake = true;
  }
  if (ended != nullptr) return *ended;
  if (!is_taken) return sources_.emplace_back(arrival.source);
  const std::string owner = is_taken_by_namesake ? fmt("process {}", arrival.process) : arrival.program;
  return sources_.emplace_back(fmt("{} ({})", arrival.source, owner));
}

void LivePrograms::finish_fetching(LiveSource& source) {
  const bool has_answer = source.document() && source.is_all_of_one_step();
  if (!has_answer && source.takes_requests() && source.document()) return;
  fetching_ = nullptr;
  if (!source.document()) return;
  const auto is_fresh = [&](const LiveSource::Entry& entry) {
    return entry.latest && entry.latest->step == source.step();
  };
  if (!has_answer || std::ranges::none_of(source.entries(), is_fresh))
    return jobs_.notify("The program could not send them all, so these values are from different steps.", true);
  source.drop_older_values();
  is_paused = true;
}

bool LivePrograms::take_news(bool holds_still) {
  if (!listener_) return false;
  Listener::News news = listener_->take_news();
  for (const std::string& problem : news.problems) jobs_.notify(problem, true);
  const auto note_departures = [&] {
    for (LiveSource& source : sources_) {
      if (std::ranges::count(news.departed, source.peer()) > 0) source.lose_program();
    }
  };
  for (Arrival& arrival : news.arrivals) {
    note_departures();
    source_for(arrival).receive(std::move(arrival));
  }
  note_departures();

  bool has_begun = false;
  for (LiveSource& source : sources_) {
    if (source.document() && std::ranges::count(workspace_.documents(), source.document()) == 0)
      source.forget_document();
    if (holds_still) continue;
    const std::shared_ptr<Document> before = source.document();
    if (source.apply(workspace_, is_paused && &source != fetching_) && source.is_watched()) has_begun = true;
    if (before && before != source.document() && before->is_modified())
      jobs_.notify(fmt("This is now {}. The program goes on in the document below it.", printable(before->title())));
    if (&source == fetching_) finish_fetching(source);
    if (source.take_alarm() && (blown_up_ == nullptr || source.blow_up()->step < blown_up_->blow_up()->step))
      blown_up_ = &source;
  }
  if (blown_up_ != nullptr) {
    is_paused = true;
    workspace_.select({blown_up_->document(), 0});
  }
  if (!holds_still)
    sources_.remove_if([](const LiveSource& source) { return !source.document() && !source.is_connected(); });
  is_paused = is_paused && !sources_.empty();
  // Software OpenGL has a thread for each core, and would push the program off its own at every frame.
  if (has_begun && !std::exchange(gives_way_, true)) lower_other_threads_priority();
  return has_begun;
}

void LivePrograms::ask(const TensorHandle& current, std::span<const TensorHandle> listed, bool looks_at_all) {
  for (LiveSource& source : sources_) {
    const auto is_wanted = [&](const TensorHandle& tensor) {
      return tensor && tensor.document == source.document() && tensor.index() < source.entries().size() &&
             !(is_paused && source.entries()[tensor.index()].latest);
    };
    const auto add_to = [&](std::vector<size_t>& indices, const TensorHandle& shown) {
      for (const TensorHandle& tensor : tensors_behind(shown, workspace_)) {
        if (is_wanted(tensor) && std::ranges::count(indices, tensor.index()) == 0) indices.push_back(tensor.index());
      }
    };
    std::vector<size_t> needed;
    std::vector<size_t> others;
    add_to(needed, current);
    for (const TensorHandle& tensor : is_paused ? std::span<const TensorHandle>() : listed) add_to(others, tensor);
    const bool wants_all =
        &source == fetching_ || (looks_at_all && !is_paused && current.document == source.document());
    if (std::optional<link::Want> want = source.next_want(needed, others, wants_all))
      listener_->ask(source.peer(), std::move(*want));
  }
}

bool LivePrograms::has_running_program() const { return std::ranges::any_of(sources_, &LiveSource::is_connected); }

std::shared_ptr<Document> LivePrograms::latest_document() const {
  std::shared_ptr<Document> latest;
  for (const LiveSource& source : sources_) {
    if (source.document() && (!latest || source.takes_requests())) latest = source.document();
  }
  return latest;
}

const LiveSource* LivePrograms::source_of(const std::shared_ptr<Document>& document) const {
  const auto found = std::ranges::find(sources_, document, &LiveSource::document);
  return !document || found == sources_.end() ? nullptr : &*found;
}

}  // namespace tensorloupe
