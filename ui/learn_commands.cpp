#include "ui/learn_commands.h"

#include "core/base/text.h"
#include "core/diagram/cells.h"
#include "core/store/reinterpret.h"
#include "ui/commands.h"
#include "ui/memory_commands.h"

namespace tensorloupe::ui {

bool diagram_replaces_heatmap(const Session& session) {
  const Viewer& viewer = session.viewer;
  if (session.preferences.drawer != Drawer::memory || !viewer.tensor()) return false;
  return session.lesson.is_active() || is_small_enough_to_show(viewer.tensor().state().view.shape(), viewer.axes());
}

void lay_out_tensor(Session& session, const LaidOutTensor& laid_out, std::string label) {
  const TensorHandle current = session.workspace.current();
  const LazyTensor old = current.state().whole;
  if (laid_out.whole == old) {
    current.document->set_index_map(current.index, laid_out.map, std::move(label));
  } else {
    replace_tensor(session, laid_out.whole, std::move(label));
  }
}

void restride_view(Session& session, const Layout& layout) {
  const LaidOutTensor before = laid_out_tensor_of(session.workspace.current().state());
  const LaidOutTensor after = restrided(before, layout);
  std::string label =
      fmt("Shape {}, strides ({}), offset {}", shape_text(layout.shape), join(layout.strides, ", "), layout.offset);
  if (after.whole == before.whole)
    return change_view(session, [&](View& view) { view = after.view; }, std::move(label));
  reinterpret_tensor(session, {after.whole, 0, keeps_every_element(before, after)}, std::move(label));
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
