#include "ui/web/shade_sheet.h"

#include <algorithm>
#include <ranges>

#include "core/compute/memory.h"

namespace tensorloupe::ui {
namespace {

Json bins_json(const Bins& bins) {
  return {{"first", bins.first},        {"end", bins.end},        {"cells", bins.cells}, {"elements", bins.elements},
          {"perCells", bins.per_cells}, {"skipped", bins.skipped}};
}

Reach cells_in_sight(const AxisCamera& axis, const Bins& bins) {
  const int64_t first = std::max(axis.first_visible(), bins.first);
  const int64_t end = std::min(axis.end_visible(), bins.end);
  return first < end ? Reach{bins.cell_of(first), bins.cell_of(end - 1) + 1} : Reach{};
}

// Where the cells of `next` lie among those of `old`, if they are the same cells.
std::optional<Reach> same_cells_in(const Bins& old, const Bins& next, Reach cells) {
  const bool are_alike =
      old == next || (old.elements == next.elements && old.per_cells == 1 && next.per_cells == 1 && old.skipped == 0 &&
                      next.skipped == 0 && (next.first - old.first) % old.elements == 0);
  const int64_t shift = (next.first - old.first) / old.elements;
  const Reach moved{cells.first + shift, cells.end + shift};
  return are_alike && moved.first >= 0 && moved.end <= old.cells ? std::optional(moved) : std::nullopt;
}

}  // namespace

uint64_t ShadeSheet::new_number() {
  static uint64_t last = 0;
  return ++last;
}

Reach ShadeSheet::Shown::rows_of(int64_t tile) const {
  const int64_t first = tile / tiles_across() * kSide;
  return {first, std::min(first + kSide, rows.cells)};
}

Reach ShadeSheet::Shown::columns_of(int64_t tile) const {
  const int64_t first = tile % tiles_across() * kSide;
  return {first, std::min(first + kSide, columns.cells)};
}

bool ShadeSheet::Shown::gives_exactly(const Shown& next, int64_t tile) const {
  const Reach new_rows = next.rows_of(tile);
  const Reach new_columns = next.columns_of(tile);
  const std::optional<Reach> old_rows = same_cells_in(rows, next.rows, new_rows);
  const std::optional<Reach> old_columns = same_cells_in(columns, next.columns, new_columns);
  if (!old_rows || !old_columns) return false;
  for (const int64_t row : {old_rows->first, old_rows->end - 1}) {
    for (const int64_t column : {old_columns->first, old_columns->end - 1}) {
      if (is_owed[row / kSide * tiles_across() + column / kSide]) return false;
    }
  }
  return std::ranges::all_of(std::views::iota(int64_t{0}, new_rows.length()), [&](int64_t row) {
    const Shade* old = &shades[(old_rows->first + row) * columns.cells + old_columns->first];
    return std::equal(old, old + new_columns.length(),
                      &next.shades[(new_rows.first + row) * next.columns.cells + new_columns.first]);
  });
}

Json ShadeSheet::describe(const std::shared_ptr<const Grid>& grid, const ColorScale& scale, const Camera& camera,
                          bool is_on_top) {
  if (shown_.grid.lock() != grid || shown_.scale != scale) {
    Shown next{grid, scale, grid->key.plane, grid->key.rows, grid->key.columns, download_shades(grid->cells, scale)};
    next.version = new_number();
    next.inherits = shown_.plane == next.plane;
    next.is_owed.resize(divide_up(next.rows.cells, kSide) * next.tiles_across());
    for (int64_t tile = 0; tile < std::ssize(next.is_owed); ++tile)
      next.is_owed[tile] = !next.inherits || !shown_.gives_exactly(next, tile);
    shown_ = std::move(next);
  }
  rows_in_sight_ = is_on_top ? cells_in_sight(camera.y(), shown_.rows) : Reach{};
  columns_in_sight_ = cells_in_sight(camera.x(), shown_.columns);
  return {{"id", id_},
          {"version", shown_.version},
          {"inherits", shown_.inherits},
          {"rows", bins_json(shown_.rows)},
          {"columns", bins_json(shown_.columns)}};
}

bool ShadeSheet::is_due(int64_t tile, bool in_sight_only) const {
  return shown_.is_owed[tile] && (!in_sight_only || (shown_.rows_of(tile).meets(rows_in_sight_) &&
                                                     shown_.columns_of(tile).meets(columns_in_sight_)));
}

int64_t ShadeSheet::tiles_owed(bool in_sight_only) const {
  return std::ranges::count_if(std::views::iota(int64_t{0}, std::ssize(shown_.is_owed)),
                               [&](int64_t tile) { return is_due(tile, in_sight_only); });
}

bool ShadeSheet::add_next_tile(Packet& packet, bool in_sight_only) {
  int64_t tile = 0;
  while (tile < std::ssize(shown_.is_owed) && !is_due(tile, in_sight_only)) ++tile;
  if (tile == std::ssize(shown_.is_owed)) return false;
  shown_.is_owed[tile] = false;
  const Reach rows = shown_.rows_of(tile);
  const Reach columns = shown_.columns_of(tile);
  // The high bits of each, and then the three low ones of each pair, which are nearly noise.
  const int64_t count = rows.length() * columns.length();
  std::string bytes(count + divide_up(count, 2), '\0');
  int64_t place = 0;
  for (int64_t row = rows.first; row < rows.end; ++row) {
    for (const Shade shade :
         std::span(shown_.shades).subspan(row * shown_.columns.cells + columns.first, columns.length())) {
      bytes[place] = static_cast<char>(shade >> 3);
      bytes[count + place / 2] = static_cast<char>(bytes[count + place / 2] | (shade & 7) << (place % 2 * 3));
      ++place;
    }
  }
  packet.add({{"kind", "tile"}, {"sheet", id_}, {"box", {columns.first, rows.first, columns.length(), rows.length()}}},
             bytes);
  return true;
}

}  // namespace tensorloupe::ui
