#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/diagram/cells.h"
#include "core/diagram/diagram.h"

namespace tensorloupe {
namespace {

constexpr float kCuteRuler = 16;
constexpr float kCuteHeadings = 52;
constexpr float kSmallestLabel = 11;

// The least that holds a label.
Point least_cell(const CuteStudy& study) {
  const auto width = [](int64_t number) {
    return static_cast<float>(std::to_string(number).size()) * kSmallestLabel / 2;
  };
  if (study.has_threads()) return {std::max(width(study.layout.rows() - 1), width(study.layout.columns() - 1)) + 9, 23};
  return {std::max({width(study.offsets.first), width(study.offsets.end - 1), 11.0F}) + 3, 14};
}

float row_ruler_room(const CuteStudy& study) { return 8 + 6 * static_cast<float>(std::to_string(study.rows()).size()); }

class CuteDiagram {
 public:
  explicit CuteDiagram(Sheet& sheet)
      : sheet_(sheet), scene_(sheet.scene), study_(*scene_.cute), hides_(scene_.choices.conceals) {
    const auto inside = [&](const Index& place) {
      return Index{std::clamp<int64_t>(place.front(), 0, study_.rows() - 1),
                   std::clamp<int64_t>(place.back(), 0, study_.columns() - 1)};
    };
    marked_ = inside(scene_.choices.cute_place);
    pointed_ = inside(scene_.hovered.place.value_or(marked_));
  }

  void draw(Rect area) {
    const Rect heading = area.cut_top(20);
    area.cut_top(6);
    const Rect footer = area.cut_bottom(26);
    if (hides_) {
      sheet_.state("veil", heading, "The numbers are hidden until you answer.", sheet_.label(15));
      sheet_.facts["veil"] = "shown";
    } else {
      sheet_.state("cute", heading, study_.verdict(),
                   {Face::label, 15, study_.has_conflict ? sheet_.ink.warning : sheet_.ink.text});
      sheet_.state("place", footer, study_.describe(pointed_.front(), pointed_.back()), sheet_.number(15));
    }
    const Part whole{0, 0, study_.rows(), study_.columns()};
    if (const Part fitting = part_that_fits(area, marked_);
        fitting.rows == whole.rows && fitting.columns == whole.columns)
      return draw_cells(area, whole);
    // A wide layout has its lens below it.
    const bool is_wide =
        static_cast<float>(whole.columns) * area.height() > 1.5F * static_cast<float>(whole.rows) * area.width();
    Rect overview = is_wide ? area.cut_top(area.height() * 0.45F) : area.cut_left(area.width() * 0.5F);
    is_wide ? area.cut_top(10) : area.cut_left(14);
    const Part lens = part_that_fits(area, scene_.hovered.is_in_overview ? pointed_ : marked_);
    draw_overview(overview, lens);
    draw_cells(area, lens);
  }

 private:
  struct Part {
    int64_t top, left, rows, columns;
  };

  Rect without_rulers(const Rect& area) const {
    return {area.left + row_ruler_room(study_), area.top + kCuteRuler, area.right, area.bottom};
  }

  Part part_that_fits(const Rect& area, const Index& middle) const {
    const Rect room = without_rulers(area);
    const Point cell = least_cell(study_);
    const int64_t rows = std::clamp<int64_t>(static_cast<int64_t>(room.height() / cell.y), 1, study_.rows());
    const int64_t columns = std::clamp<int64_t>(static_cast<int64_t>(room.width() / cell.x), 1, study_.columns());
    return {std::clamp<int64_t>(middle.front() - rows / 2, 0, study_.rows() - rows),
            std::clamp<int64_t>(middle.back() - columns / 2, 0, study_.columns() - columns), rows, columns};
  }

  // What cells have in common, so that pointing at one lights the rest: a thread, a bank or an offset.
  std::optional<int64_t> group_of(int64_t row, int64_t column) const {
    const int64_t index = study_.index_at(row, column);
    if (index < 0 || hides_) return std::nullopt;
    if (study_.has_threads()) return index % study_.layout.rows();
    const int64_t offset = study_.layout.offset_of(index);
    if (!scene_.choices.shows_banks) return offset;
    if (offset < 0) return std::nullopt;
    return offset * info(study_.typed.dtype).encoding.bits / 8 / kBankBytes % kBanks;
  }

  Rgb color_of(const std::optional<int64_t>& group) const {
    if (!group) return sheet_.ink.well;
    const Reach range = scene_.choices.shows_banks ? Reach{0, kBanks} : study_.offsets;
    const Rgb color =
        study_.has_threads()
            ? category_color(*group)
            : rank_color(static_cast<double>(*group - range.first) / std::max<int64_t>(range.length() - 1, 1));
    const bool has_groups =
        study_.has_threads() || scene_.choices.shows_banks || study_.distinct < study_.layout.size();
    const bool steps_back = scene_.hovered.place && has_groups && group != group_of(pointed_.front(), pointed_.back());
    return steps_back ? mixed(color, sheet_.ink.background, 0.6F) : color;
  }

  void draw_rulers(const Rect& grid, const Part& part) {
    TextStyle style{Face::number, 12, sheet_.ink.faint, 0.5F};
    const auto ticks = [](int64_t first, int64_t count, float length, float room, const auto& draw_at) {
      int64_t step = 1;
      while (length * step / count < room) step *= 2;
      for (int64_t line = divide_up(first, step) * step; line < first + count; line += step)
        draw_at(std::to_string(line), (static_cast<float>(line - first) + 0.5F) / count);
    };
    ticks(part.left, part.columns, grid.width(), text_width(fmt("{} ", study_.columns()), style),
          [&](const std::string& text, float share) { sheet_.text({grid.at(share, 0).x, grid.top - 9}, text, style); });
    style.align = 1;
    ticks(part.top, part.rows, grid.height(), 13, [&](const std::string& text, float share) {
      sheet_.text({grid.left - 5, grid.at(0, share).y}, text, style);
    });
  }

  static Rect rect_in(const Rect& grid, const Part& shown, const Part& part) {
    const auto corner = [&](int64_t row, int64_t column) {
      return grid.at(static_cast<float>(column - shown.left) / shown.columns,
                     static_cast<float>(row - shown.top) / shown.rows);
    };
    const Point first = corner(part.top, part.left);
    const Point end = corner(part.top + part.rows, part.left + part.columns);
    return {first.x, first.y, end.x, end.y};
  }

  void draw_label(const Rect& rect, int64_t index, Rgb color) {
    const Point least = least_cell(study_);
    const float size = std::min(std::floor(kSmallestLabel * std::min(rect.width() / least.x, rect.height() / least.y)),
                                study_.has_threads() ? 15.0F : 18.0F);
    const TextStyle style{Face::number, std::max(size, kSmallestLabel), ink_on(color), 0.5F};
    if (!study_.has_threads()) {
      sheet_.text(rect.centre(), std::to_string(study_.layout.offset_of(index)), style);
      return;
    }
    const Point middle = rect.centre();
    sheet_.text({middle.x, middle.y - style.size * 0.46F}, fmt("T{}", index % study_.layout.rows()), style);
    sheet_.text({middle.x, middle.y + style.size * 0.46F}, fmt("V{}", index / study_.layout.rows()),
                {style.face, style.size, {ink_on(color), 0.75F}, 0.5F});
  }

  // Where the first of a mode's parts begins again.
  void draw_borders(const Rect& grid, const Part& part) {
    const std::vector<CuteLayout::Mode>& modes = study_.layout.modes.parts;
    if (study_.has_threads() || modes.empty()) return;
    const auto period = [](const CuteLayout::Mode& mode) {
      return mode.parts.empty() ? mode.size : mode.parts.front().size;
    };
    for (int64_t row = part.top + 1; row < part.top + part.rows; ++row) {
      const float y = rect_in(grid, part, {row, 0, 1, 1}).top;
      if (row % period(modes.front()) == 0) sheet_.line({grid.left, y}, {grid.right, y}, sheet_.ink.text, 1.5F);
    }
    for (int64_t column = part.left + 1; column < part.left + part.columns; ++column) {
      const float x = rect_in(grid, part, {0, column, 1, 1}).left;
      if (column % period(modes.at(1)) == 0) sheet_.line({x, grid.top}, {x, grid.bottom}, sheet_.ink.text, 1.5F);
    }
  }

  void draw_cells(const Rect& area, const Part& part) {
    const Rect room = without_rulers(area);
    const float height = std::floor(std::min(
        {room.height() / part.rows, 58.0F, std::max(room.width() / part.columns * 1.3F, least_cell(study_).y)}));
    const float width =
        std::floor(std::min(room.width() / part.columns, std::max(height * 1.5F, least_cell(study_).x)));
    const Rect grid = Rect::sized(room.left, room.top, width * part.columns, height * part.rows);
    draw_rulers(grid, part);
    for (int64_t row = part.top; row < part.top + part.rows; ++row) {
      for (int64_t column = part.left; column < part.left + part.columns; ++column) {
        const Rect rect = rect_in(grid, part, {row, column, 1, 1});
        const Rgb color = color_of(group_of(row, column));
        Rect face = rect.inset(0.5F);
        // Neighbouring threads may have one colour.
        if (study_.has_threads() && column + 1 < study_.columns() && group_of(row, column) != group_of(row, column + 1))
          face.right -= 2;
        sheet_.fill(face, color);
        if (const int64_t index = study_.index_at(row, column); index >= 0 && !hides_) draw_label(rect, index, color);
      }
    }
    draw_borders(grid, part);
    for (const Index* place : {&marked_, &pointed_}) {
      const Rect rect = rect_in(grid, part, {place->front(), place->back(), 1, 1});
      if (grid.contains(rect.centre()))
        draw_ring(sheet_, rect, *place == marked_ ? sheet_.ink.accent : sheet_.ink.text);
    }
    sheet_.targets.push_back({grid, {.place = Index{part.top, part.left}}, part.rows, part.columns});
  }

  void draw_overview(const Rect& area, const Part& lens) {
    constexpr int64_t kMostSamples = 256;
    const Part whole{0, 0, study_.rows(), study_.columns()};
    const Rect room = without_rulers(area);
    const float cell = std::min(room.width() / whole.columns, room.height() / whole.rows);
    const Rect grid = Rect::sized(room.left, room.top, std::min(std::max(cell * whole.columns, 40.0F), room.width()),
                                  std::min(std::max(cell * whole.rows, 24.0F), room.height()));
    // Odd, since a power of two would meet the same bank or thread every time.
    const auto step_for = [&](int64_t count, float length) {
      return divide_up(count, std::clamp<int64_t>(static_cast<int64_t>(length / 1.5F), 1, kMostSamples)) | 1;
    };
    const int64_t down = step_for(whole.rows, grid.height());
    const int64_t across = step_for(whole.columns, grid.width());
    draw_rulers(grid, whole);
    for (int64_t row = 0; row < whole.rows; row += down) {
      for (int64_t first = 0, end = 0; first < whole.columns; first = end) {
        const Rgb color = color_of(group_of(row, first));
        while (end < whole.columns && color_of(group_of(row, end)) == color) end += across;
        sheet_.fill(
            rect_in(grid, whole, {row, first, std::min(down, whole.rows - row), std::min(end, whole.columns) - first}),
            color);
      }
    }
    const Rect frame = rect_in(grid, whole, lens).inset(-2);
    sheet_.outline(frame.inset(-1), sheet_.ink.background, 4);
    sheet_.outline(frame, sheet_.ink.text, 2);
    sheet_.targets.push_back({grid, {.place = Index{0, 0}, .is_in_overview = true}, whole.rows, whole.columns});
  }

  Sheet& sheet_;
  const Scene& scene_;
  const CuteStudy& study_;
  bool hides_;
  Index marked_;
  Index pointed_;
};

}  // namespace

std::optional<Point> room_for_cute(const CuteStudy& study) {
  constexpr int64_t kMostLabelled = 65'536;
  if (study.rows() * study.columns() > kMostLabelled) return std::nullopt;
  const Point cell = least_cell(study);
  return Point{(cell.x + 1) * study.columns() + row_ruler_room(study),
               (cell.y + 1) * study.rows() + kCuteRuler + kCuteHeadings};
}

void draw_cute(Sheet& sheet, Rect area) {
  if (sheet.scene.cute) CuteDiagram(sheet).draw(area);
}

}  // namespace tensorloupe
