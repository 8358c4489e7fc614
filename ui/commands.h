#pragma once

#include <functional>

#include "core/picture/image.h"
#include "ui/session.h"

// What the user can do, whichever menu, key or button asks for it. Failures throw.
namespace tensorloupe::ui {

// The values on screen; see DiffView::subject. Fails while a comparison has yet to make them.
LazyTensor subject_on_screen(const Session& session);

void change_view(Session& session, const std::function<void(View&)>& change, std::string label);
// The two axes on screen.
void transpose_view(Session& session);
void flip_view(Session& session, bool rows);
void slice_to_selection(Session& session);

// Holding shows a change of scale. But trained weights' range would hide a fresh tensor, and so a change of seed.
enum class RangeAfter : uint8_t { refit, hold, refit_then_hold };
// The selection, or else the view. See Document::edit for `gesture`.
void reinitialize(Session& session, RangeAfter range = RangeAfter::refit, uint64_t gesture = 0);
void fill_target(Session& session, std::string_view text);
// As a new tiny-cuda-nn Trainer with the chosen seed would.
void reinitialize_network(Session& session);
void select_shown(Session& session);
void set_element(Session& session, const Index& index, std::string_view text);
void step_history(Session& session, size_t steps_done);

enum class Destination : uint8_t { least, greatest, next_nan, next_infinity };
void go_to(Session& session, Destination destination);
void go_to(Session& session, const Index& index);
void zoom_to_values(Session& session);
// Through the tensors that pass the filter.
void step_tensor(Session& session, int direction);
// Through the slices in index order, unless they are tiled.
// Between a quantized weight as stored and as decoded.
void show_counterpart(Session& session);
void paste(Session& session);
void step_scrub(Session& session, int direction);
void change_display(Session& session, const std::function<void(DisplaySettings&)>& change);

// Asks for a name if there is none. `then` runs once the file is written.
void save_document(Session& session, const std::shared_ptr<Document>& document, std::function<void()> then = {});
void export_figure(Session& session, const std::filesystem::path& path, PixelSize size, bool bare);
// These ask before unsaved edits are lost.
void close_document(Session& session, const std::shared_ptr<Document>& document);
void request_quit(Session& session);

}  // namespace tensorloupe::ui
