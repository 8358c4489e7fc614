#include "app/commands/layout/arguments.h"
#include "core/base/names.h"

namespace tensorloupe::app {
namespace {

constexpr int64_t kMostPrinted = 32;

void add_table(LayoutReport& report, const CuteStudy& study) {
  const CuteLayout& layout = study.layout;
  const int64_t rows = std::min(study.rows(), kMostPrinted);
  const int64_t columns = std::min(study.columns(), study.has_threads() ? kMostPrinted / 2 : kMostPrinted);
  std::vector<std::string> cells;
  size_t width = 0;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t index = study.index_at(i / columns, i % columns);
    cells.push_back(index < 0             ? "."
                    : study.has_threads() ? fmt("T{}V{}", index % layout.rows(), index / layout.rows())
                                          : std::to_string(layout.offset_of(index)));
    width = std::max(width, cells.back().size());
  }
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  for (int64_t row = 0; row < rows; ++row)
    report.rows.emplace_back(row > 0               ? ""
                             : study.has_threads() ? "threads"
                                                   : "offsets",
                             join(std::span(cells).subspan(row * columns, columns), " "));
  if (rows < study.rows() || columns < study.columns())
    report.rows.emplace_back("", fmt("That is the first {}×{} of {}×{}. --json has all, and -o draws it.", rows,
                                     columns, study.rows(), study.columns()));
}

}  // namespace

LayoutReport report_cute(const LayoutArguments& arguments, Scene& scene) {
  if (arguments.cute->find_first_of("(<:") == std::string::npos && !parse_integer(*arguments.cute))
    row_named(cute_presets(), *arguments.cute, "preset");
  TypedLayout typed = named_layout(*arguments.cute);
  if (!arguments.dtype.empty() || typed.text == *arguments.cute) typed.dtype = arguments.chosen_dtype();
  if (!arguments.tile.empty()) typed.tile = parse_shape(arguments.tile);
  typed.vector = arguments.vector.value_or(typed.vector);
  scene.cute = std::make_shared<const CuteStudy>(typed, arguments.chosen_swizzle());
  const CuteStudy& study = *scene.cute;
  scene.choices.topic = Topic::cute;
  scene.choices.shows_banks = arguments.shows_banks;
  if (!arguments.at.empty()) {
    scene.choices.cute_place = parse_sizes(arguments.at, "a row and a column; write them like 1,2");
    check_index(scene.choices.cute_place, {study.rows(), study.columns()});
  }
  if (study.has_threads() && (arguments.finds_swizzle || arguments.measures || arguments.vector))
    fail("a thread-value layout gives places in a tile, not addresses, so it has no cost");

  LayoutReport report;
  report.answer = study.verdict();
  report.rows = {{"layout", study.layout.text()},
                 {"size", fmt("{}, at {} from {} to {}", with_commas(study.layout.size()),
                              counted(study.distinct, "offset"), study.offsets.first, study.offsets.end - 1)}};
  if (arguments.json) {
    std::vector<int64_t> offsets(study.layout.size());
    for (int64_t index = 0; index < study.layout.size(); ++index) offsets[index] = study.layout.offset_of(index);
    report.json = {{"layout", study.layout.text()}, {"dtype", info(study.typed.dtype).name}, {"offsets", offsets}};
    if (study.has_threads()) report.json["tile"] = study.typed.tile;
  }
  add_table(report, study);
  if (!arguments.at.empty())
    report.rows.emplace_back("at", study.describe(scene.choices.cute_place.front(), scene.choices.cute_place.back()));
  if (!study.has_threads()) report.add_cost(study.cost);
  if (arguments.finds_swizzle) report.add_swizzle(study.cure);
  return report;
}

}  // namespace tensorloupe::app
