#include <chrono>

#include "core/compute/memory.h"
#include "core/compute/reduction.h"
#include "core/compute/streaming.h"
#include "core/compute/summarize.h"
#include "core/compute/walk.h"

namespace tensorloupe {
namespace {

// Some consecutive rows, or columns, of the plane.
struct Lines1d {
  // Of all their offsets, and perhaps more where they span several tiles.
  Reach reach() const {
    Reach result{walk->offset, walk->offset + 1};
    int64_t from = first;
    int64_t last = end - 1;
    bool is_spanning = false;
    for (int axis = walk->rank - 1; axis >= 0; --axis) {
      const int64_t low = is_spanning ? 0 : from / pace(axis);
      const int64_t high = is_spanning ? walk->sizes[axis] - 1 : last / pace(axis);
      result.first += std::min(low * walk->strides[axis], high * walk->strides[axis]);
      result.end += std::max(low * walk->strides[axis], high * walk->strides[axis]);
      is_spanning = low != high || is_spanning;
      from %= pace(axis);
      last %= pace(axis);
    }
    return result;
  }

  // Near the middle: between tiles if it spans several, else between cells.
  int64_t cut(const Bins& bins) const {
    for (int axis = walk->rank - 1; axis > 0; --axis) {
      const int64_t low = first / pace(axis);
      const int64_t high = (end - 1) / pace(axis);
      if (low != high) return (low + high + 1) / 2 * pace(axis);
    }
    const int64_t middle = (first + end) / 2;
    const int64_t edge = bins.edge(bins.cell_of(middle));
    return edge > first ? edge : middle;
  }

  int64_t pace(int axis) const {
    int64_t product = 1;
    for (int inner = 0; inner < axis; ++inner) product *= walk->sizes[inner];
    return product;
  }

  const Walk* walk;
  int64_t first;
  int64_t end;
};

struct Piece {
  Reach reach() const {
    return {rows.reach().first + columns.reach().first, rows.reach().end + columns.reach().end - 1};
  }

  Lines1d rows;
  Lines1d columns;
};

// The summary of two parts of a cell, of which the second has `share` of the elements.
double merged(double a, double b, double share, Summary summary) {
  const bool is_averaged = summary == Summary::mean || summary == Summary::rms;
  if (!is_averaged || !std::isfinite(a) || !std::isfinite(b)) {
    Cell<double> cell;
    for (const double part : {a, b}) cell.widen(part, part);
    return cell.result(summary, 2);
  }
  if (summary == Summary::mean) return std::lerp(a, b, share);
  return a == b ? a : std::hypot(a * std::sqrt(1 - share), b * std::sqrt(share));
}

class StreamedSummary {
 public:
  StreamedSummary(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary)
      : tensor_(tensor),
        row_axes_(row_axes),
        rows_(rows),
        columns_(columns),
        summary_(summary),
        cells_(allocate_tensor(Device::cpu, DType::f64, {rows.cells, columns.cells})),
        counts_(rows.cells * columns.cells) {
    zero(cells_.storage);
  }

  Tensor run(const OnPartial& on_partial) {
    const Walk row_walk = walk_over_axes(tensor_.layout, 0, row_axes_, tensor_.layout.offset);
    const Walk column_walk = walk_over_axes(tensor_.layout, row_axes_, tensor_.layout.rank(), 0);
    split({{&row_walk, rows_.first, rows_.end}, {&column_walk, columns_.first, columns_.end}});
    auto shown = std::chrono::steady_clock::now();
    for_each_piece(tensor_.device(), std::ssize(pieces_), [&](int64_t number, Device device) -> Sequel {
      const Piece& piece = pieces_[number];
      const Tensor part = summarize(load_reach(tensor_, piece.reach(), device), row_axes_,
                                    rows_.clipped(piece.rows.first, piece.rows.end),
                                    columns_.clipped(piece.columns.first, piece.columns.end), summary_);
      return [&, values = download_values(part)] {
        add(piece, values);
        const auto now = std::chrono::steady_clock::now();
        if (!on_partial || now - shown < std::chrono::milliseconds(100)) return;
        on_partial(partial());
        shown = now;
      };
    });
    return cells_;
  }

 private:
  void split(const Piece& piece) {
    const bool cuts_rows = piece.rows.reach().length() >= piece.columns.reach().length();
    const Lines1d& longer = cuts_rows ? piece.rows : piece.columns;
    const int64_t lines = longer.end - longer.first;
    const int64_t gap = longer.reach().length() / lines - (cuts_rows ? piece.columns : piece.rows).reach().length();
    if (longer.reach().length() == 1 ||
        (piece.reach().length() <= slab_elements(tensor_) && gap <= skippable_elements(tensor_)))
      return pieces_.push_back(piece);
    std::array halves{piece, piece};
    (cuts_rows ? halves[0].rows : halves[0].columns).end = (cuts_rows ? halves[1].rows : halves[1].columns).first =
        longer.cut(cuts_rows ? rows_ : columns_);
    for (const Piece& half : halves) split(half);
  }

  void add(const Piece& piece, std::span<const double> values) {
    const Bins rows = rows_.clipped(piece.rows.first, piece.rows.end);
    const Bins columns = columns_.clipped(piece.columns.first, piece.columns.end);
    std::vector<int64_t> widths(columns.cells);
    for (int64_t column = 0; column < columns.cells; ++column) widths[column] = columns.size(column);
    auto* cells = reinterpret_cast<double*>(cells_.storage.data());
    for (int64_t row = 0; row < rows.cells; ++row) {
      const int64_t start = (rows_.cell_of(rows.first) + row) * columns_.cells + columns_.cell_of(columns.first);
      const int64_t height = rows.size(row);
      for (int64_t column = 0; column < columns.cells; ++column) {
        const double value = values[row * columns.cells + column];
        const int64_t count = height * widths[column];
        const int64_t total = counts_[start + column] += count;
        cells[start + column] =
            total == count ? value : merged(cells[start + column], value, static_cast<double>(count) / total, summary_);
      }
    }
  }

  PartialSummary partial() const {
    PartialSummary result{dense_copy(cells_), rows_.cells, columns_.cells};
    for (int64_t row = 0; row < rows_.cells; ++row) {
      const int64_t height = rows_.size(row);
      for (int64_t column = 0; column < (row < result.whole_rows ? columns_.cells : result.whole_columns); ++column) {
        if (counts_[row * columns_.cells + column] == height * columns_.size(column)) continue;
        result.whole_rows = std::min(result.whole_rows, row);
        result.whole_columns = std::min(result.whole_columns, column);
      }
    }
    return result;
  }

  const Tensor& tensor_;
  int row_axes_;
  Bins rows_;
  Bins columns_;
  Summary summary_;
  Tensor cells_;
  std::vector<int64_t> counts_;  // Of the elements that each cell has taken in.
  std::vector<Piece> pieces_;
};

}  // namespace

Tensor summarize_streamed(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary,
                          const OnPartial& on_partial) {
  return StreamedSummary(tensor, row_axes, rows, columns, summary).run(on_partial);
}

}  // namespace tensorloupe
