// Patterns in which the values are right, but their places are not.
#include <algorithm>
#include <cmath>

#include "core/analysis/compare/wrong_cells.h"
#include "core/analysis/finding.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

// A move that is right leaves next to nothing, where much was wrong before.
bool accounts_for(const WrongCells& cells, const Layout& of_a, const Layout& of_b) {
  const int64_t before = cells.count_between(of_a, of_b);
  return 500 * before <= of_a.count() && 4 * of_a.count() >= cells.a.layout.count() && 20 * before < cells.total();
}

std::optional<Pattern> find_shift(const WrongCells& cells) {
  constexpr int64_t kFarthest = 64;
  constexpr size_t kFewestAnchors = 6;
  const int64_t row = cells.rows / 2;
  const int64_t column = cells.columns / 2;
  const int64_t reach = cells.rows > 2 ? 3 : 12;
  const Patch middle{row - 2, row + 2, column - reach, column + reach};
  const Patch found = cells.patch_of(cells.b, middle);
  const auto anchors = cells.within(middle);
  if (anchors.size() < kFewestAnchors) return std::nullopt;
  const Patch around = cells.patch_of(
      cells.a, {middle.top - kFarthest, middle.bottom + kFarthest, middle.left - kFarthest, middle.right + kFarthest});
  std::optional<std::array<int64_t, 2>> nearest;
  const auto length = [](std::array<int64_t, 2> by) { return std::abs(by[0]) + std::abs(by[1]); };
  for (int64_t down = -kFarthest; down <= kFarthest; ++down) {
    for (int64_t right = -kFarthest; right <= kFarthest; ++right) {
      size_t met = 0;
      const bool fits = std::ranges::all_of(anchors, [&](const auto& cell) {
        if (!around.holds(cell[0] - down, cell[1] - right)) return true;
        ++met;
        return !cells.is_wrong(around.at(cell[0] - down, cell[1] - right), found.at(cell[0], cell[1]));
      });
      if (fits && met >= kFewestAnchors && (!nearest || length({down, right}) < length(*nearest)))
        nearest = {down, right};
    }
  }
  if (!nearest) return std::nullopt;
  const auto [down, right] = *nearest;
  const auto overlap = [&](int64_t rows, int64_t columns) {
    return cells.box(std::max<int64_t>(rows, 0), cells.rows + std::min<int64_t>(rows, 0), std::max<int64_t>(columns, 0),
                     cells.columns + std::min<int64_t>(columns, 0));
  };
  if (!accounts_for(cells, overlap(-down, -right).within(cells.a.layout), overlap(down, right).within(cells.b.layout)))
    return std::nullopt;
  std::vector<std::string> ways;
  if (down != 0) ways.push_back(fmt("{} {}", counted(std::abs(down), "row"), down > 0 ? "down" : "up"));
  if (right != 0) {
    ways.push_back(fmt("{} to the {}", counted(std::abs(right), cells.rows > 1 ? "column" : "place"),
                       right > 0 ? "right" : "left"));
  }
  return Pattern{.kind = Pattern::Kind::shifted,
                 .clause = "A moved " + join(ways, " and "),
                 .boxes = {overlap(down, right)},
                 .by = *nearest};
}

// The second row of one lies a pitch into the memory of the other.
std::optional<Pattern> find_pitch(const WrongCells& cells, bool was_written) {
  constexpr int64_t kTelling = 8;
  constexpr int64_t kWidest = int64_t{1} << 16;
  const Tensor& pitched = was_written ? cells.b : cells.a;
  const Tensor& plain = was_written ? cells.a : cells.b;
  const int64_t columns = cells.columns;
  if (cells.rows < 3 || columns < kTelling || columns > kWidest || !pitched.layout.is_dense(Order::row_major))
    return std::nullopt;
  const std::vector<float> second = cells.patch_of(plain, {1, 2, 0, kTelling}).values;
  const std::vector<float> memory = cells.patch_of(pitched, {0, 5 + 512 / columns, 0, columns}).values;
  const auto match = std::ranges::search(memory.begin() + kTelling, memory.end(), second.begin(), second.end(),
                                         [&](float x, float y) { return !cells.is_wrong(x, y); });
  const int64_t pitch = match.begin() - memory.begin();
  if (match.empty() || pitch == columns) return std::nullopt;
  const int64_t width = std::min(pitch, columns);
  const int64_t height = std::min(cells.rows, (cells.rows * columns - width) / pitch + 1);
  const Slab whole_rows = cells.box(0, height, 0, width);
  Layout apart = whole_rows.within(pitched.layout);
  apart.strides[cells.rank - 2] = pitch;
  const Layout together = whole_rows.within(plain.layout);
  if (height < 3 || !accounts_for(cells, was_written ? together : apart, was_written ? apart : together))
    return std::nullopt;
  return Pattern{.kind = Pattern::Kind::pitch,
                 .clause = fmt("A {} with a pitch of {}, though its rows are {} long", was_written ? "written" : "read",
                               pitch, columns),
                 .boxes = {cells.box(1, cells.rows, 0, columns)},
                 .pitch = pitch};
}

// In the matrix that holds the worst cell.
class TileSearch {
 public:
  explicit TileSearch(const WrongCells& cells)
      : cells_(cells),
        a_(cells.patch_of(cells.a, {0, cells.rows, 0, cells.columns})),
        b_(cells.patch_of(cells.b, {0, cells.rows, 0, cells.columns})) {}

  std::optional<Pattern> run() const {
    constexpr std::array<int64_t, 12> kSizes{256, 128, 96, 64, 48, 32, 24, 16, 12, 8, 4, 2};
    std::vector<Place> sizes;
    for (const int64_t height : kSizes) {
      for (const int64_t width : kSizes) {
        if (height <= cells_.rows && width <= cells_.columns && height * width < cells_.rows * cells_.columns)
          sizes.push_back({height, width});
      }
    }
    std::ranges::stable_sort(sizes, std::greater(), [](Place size) { return size[0] * size[1]; });
    for (const Place size : sizes) {
      if (std::optional<Pattern> found = size[0] == size[1] ? try_size(size, true) : std::nullopt) return found;
      if (std::optional<Pattern> found = size[0] * size[1] >= 8 ? try_size(size, false) : std::nullopt) return found;
    }
    return std::nullopt;
  }

 private:
  using Place = std::array<int64_t, 2>;

  std::string where_in_batch() const {
    int64_t own = 0;
    for (size_t i = 0; i < a_.values.size(); ++i) own += cells_.is_wrong(a_.values[i], b_.values[i]) ? 1 : 0;
    return fmt(", in the matrix at {}{}", index_text({cells_.worst.begin(), cells_.worst.end() - 2}),
               10 * cells_.total() > 11 * own ? "; others differ too" : "");
  }

  bool is_whole(Place tile, Place size) const { return a_.holds(tile[0] + size[0] - 1, tile[1] + size[1] - 1); }

  bool comes_from(Place tile, Place source, Place size, bool is_transposed = false) const {
    for (int64_t row = 0; row < size[0]; ++row) {
      for (int64_t column = 0; column < size[1]; ++column) {
        const float expected =
            a_.at(source[0] + (is_transposed ? column : row), source[1] + (is_transposed ? row : column));
        if (cells_.is_wrong(expected, b_.at(tile[0] + row, tile[1] + column))) return false;
      }
    }
    return true;
  }

  std::optional<Place> source_of(Place tile, Place size, bool is_transposed) const {
    if (!is_whole(tile, size)) return std::nullopt;
    if (is_transposed) return comes_from(tile, tile, size, true) ? std::optional(tile) : std::nullopt;
    // A blank tile is like any other blank one.
    if (b_.at(tile[0], tile[1]) == b_.at(tile[0] + size[0] - 1, tile[1] + size[1] - 1) &&
        b_.at(tile[0], tile[1]) == b_.at(tile[0] + size[0] / 2, tile[1] + size[1] / 2 - 1))
      return std::nullopt;
    for (Place source{0, 0}; source[0] + size[0] <= cells_.rows; source = {source[0] + size[0], 0}) {
      for (; source[1] + size[1] <= cells_.columns; source[1] += size[1]) {
        if (comes_from(tile, source, size)) return source;
      }
    }
    return std::nullopt;
  }

  std::optional<Pattern> try_size(Place size, bool is_transposed) const {
    constexpr size_t kMostSearched = 64;
    constexpr int64_t kFewestCells = 12;
    const Place worst{cells_.worst[cells_.rank - 2] / size[0] * size[0], cells_.worst.back() / size[1] * size[1]};
    const std::optional<Place> source = source_of(worst, size, is_transposed);
    if (!source || cells_.total() < kFewestCells) return std::nullopt;
    std::vector<Place> tiles;
    for (Place tile{0, 0}; tile[0] < cells_.rows; tile = {tile[0] + size[0], 0}) {
      for (; tile[1] < cells_.columns; tile[1] += size[1]) {
        if (!comes_from(tile, tile,
                        {std::min(size[0], cells_.rows - tile[0]), std::min(size[1], cells_.columns - tile[1])}))
          tiles.push_back(tile);
      }
    }
    for (size_t i = 0; i < tiles.size(); i += is_transposed ? 1 : 1 + tiles.size() / kMostSearched) {
      if (!source_of(tiles[i], size, is_transposed)) return std::nullopt;
    }
    const std::string which = fmt("{} of {}×{}", counted(std::ssize(tiles), "tile"), size[0], size[1]);
    Pattern pattern{.kind = is_transposed ? Pattern::Kind::tiles_transposed : Pattern::Kind::tiles_moved,
                    .clause = is_transposed ? fmt("A with {} transposed in place", which)
                                            : fmt("A with {} out of place: the one at [{}, {}] belongs at [{}, {}]",
                                                  which, worst[0], worst[1], (*source)[0], (*source)[1]),
                    .tile = size};
    if (cells_.rank > 2) pattern.clause += where_in_batch();
    tiles.resize(std::min(tiles.size(), Pattern::kMostBoxes));
    for (const auto& [top, left] : tiles) {
      Slab& box = pattern.boxes.emplace_back(cells_.box(top, top + size[0], left, left + size[1]));
      std::copy_n(cells_.worst.begin(), cells_.rank - 2, box.origin.begin());
      std::fill_n(box.shape.begin(), cells_.rank - 2, 1);
    }
    return pattern;
  }

  const WrongCells& cells_;
  Patch a_;
  Patch b_;
};

bool may_have_moved_tiles(const WrongCells& cells, const PairSums& sums) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  const int64_t top = cells.worst[cells.rank - 2] / 4 * 4;
  const int64_t left = cells.worst.back() / 4 * 4;
  if (cells.rows < 2 || cells.rows * cells.columns > kLargest ||
      cells.within({top, top + 4, left, left + 4}).size() < 4)
    return false;
  // Moving values keeps their sum.
  return cells.share() < 0.3 || std::abs(sums.sum_d) < 0.02 * std::sqrt(sums.dd) ||
         cells.rows * cells.columns < kLargest / 64;
}

}  // namespace

std::optional<Pattern> find_move(const WrongCells& cells, const PairSums& sums) {
  std::optional<Pattern> found;
  if (cells.share() > 0.3) {
    found = find_shift(cells);
    for (const bool was_written : {true, false}) found = found ? found : find_pitch(cells, was_written);
  }
  return found || !may_have_moved_tiles(cells, sums) ? found : TileSearch(cells).run();
}

}  // namespace tensorloupe
