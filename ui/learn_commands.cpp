#include "ui/learn_commands.h"

#include "core/diagram/cells.h"
#include "core/store/reinterpret.h"
#include "ui/memory_commands.h"

namespace tensorloupe::ui {

bool diagram_replaces_heatmap(const Session& session) {
  const Viewer& viewer = session.viewer;
  if (session.preferences.drawer != Drawer::memory || !viewer.tensor()) return false;
  return session.preferences.is_presenting || session.lesson.is_active() ||
         is_small_enough_to_show(viewer.tensor().state().view.shape(), viewer.axes());
}

void show_specimen(Session& session, const Specimen& specimen, std::string label) {
  const TensorHandle current = session.workspace.current();
  const LazyTensor old = current.state().whole;
  if (specimen.whole == old) {
    if (specimen.view != current.state().view) {
      current.document->set_view(current.index, specimen.view, std::move(label));
    } else {
      current.document->set_index_map(current.index, specimen.map, std::move(label));
    }
  } else if (specimen.whole.storage == old.storage) {
    reinterpret_tensor(session, {specimen.whole, 0}, std::move(label));
  } else {
    replace_tensor(session, specimen.whole, std::move(label), specimen.view == current.state().view);
  }
  session.viewer.follow(session.workspace.current());
}

void start_lesson(Session& session, const std::string& name_or_path) {
  session.jobs.start("Preparing the lesson", [&session, name_or_path]() -> Jobs::Sequel {
    const auto lesson = std::make_shared<const Lesson>(load_lesson(name_or_path, session.cache));
    return [&session, lesson] {
      session.lesson.start(lesson);
      session.preferences.drawer = Drawer::memory;
    };
  });
}

}  // namespace tensorloupe::ui
