#include "core/analysis/report/reports.h"

#include "core/analysis/compare/difference.h"
#include "core/analysis/pass.h"
#include "core/analysis/report/page.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr int kMostPictured = 12;
constexpr int kMostOpen = 3;

// The rest of a path would tell a stranger too much.
std::string short_source(const TensorFile& file) {
  const std::filesystem::path path = file.source.has_filename() ? file.source : file.source.parent_path();
  return printable((path.parent_path().filename() / path.filename()).string());
}

std::string described(std::string_view name, const LazyTensor& tensor) {
  return fmt("{} ({} {})", name, dtype_name(tensor.dtype), shape_text(tensor.layout.shape));
}

void add_pictures(Page& page, const TensorFile& a, const TensorFile& b, const PairReport& report, TensorCache& cache) {
  const Alignment& alignment = report.explanation.alignment;
  // Where the order is the fault, it is left to be seen.
  const bool is_aligned = !alignment.is_plain() &&
                          (report.standing != Standing::different || report.a.layout.shape != report.b.layout.shape);
  const LazyTensor other = is_aligned ? b_arranged_as_a(report.b, alignment) : report.b;
  const Tensor ours = PassLoader(cache).load(report.a);
  const Tensor theirs = PassLoader(cache).load(other);
  std::vector<Page::Figure> figures;
  figures.push_back(Page::figure_of("A: " + described(report.pair.a->name(a), report.a), ours));
  const bool shares_colors = report.explanation.sums->relative_error() < 2 && !report.explanation.map;
  figures.push_back(
      Page::figure_of(fmt("B: {}{}", described(report.pair.b->name(b), report.b), is_aligned ? ", in A's order" : ""),
                      theirs, shares_colors ? std::optional(figures.front().heatmap.coloring) : std::nullopt));
  const Tensor change = PassLoader(cache).load(lazy_difference(report.a, other));
  figures.push_back(Page::figure_of("B − A", change));
  if (const Coloring fitted = figures.back().heatmap.coloring; !fitted.scale.centred)
    figures.back() = Page::figure_of("B − A", change, about_zero(fitted, {.dark_background = false}));
  page.add_figures(figures);
}

Page::Tone tone_of(Standing standing) {
  return standing == Standing::different  ? Page::Tone::bad
         : standing == Standing::left_out ? Page::Tone::quiet
                                          : Page::Tone::good;
}

Page::Tone tone_of(Severity severity) {
  return severity == Severity::error     ? Page::Tone::bad
         : severity == Severity::warning ? Page::Tone::doubtful
                                         : Page::Tone::quiet;
}

void add_findings(Page& page, const CheckedFile& checked, TensorCache& cache) {
  const auto& [file, report] = checked;
  int shown = 0;
  for (const FindingGroup& group : report.groups) {
    const Finding& first = report.findings[group.findings.front()];
    page.begin_section(fault_name(first.kind),
                       group.subject.empty() ? group.message : fmt("{}: {}", group.subject, group.message),
                       tone_of(first.severity), shown < kMostOpen && first.severity != Severity::note);
    const std::optional<size_t> index = first.first_tensor();
    if (index && report.tensors[*index].problem.empty() && work_for(file.tensors[*index].tensor) > 0 &&
        shown++ < kMostPictured) {
      const NamedTensor& named = file.tensors[*index];
      page.add_figures(std::array{
          Page::figure_of(described(printable(named.name), named.tensor), PassLoader(cache).load(named.tensor))});
    }
    std::vector<std::vector<std::string>> rows{{"Tensor", "Finding"}};
    for (const size_t member : group.findings) {
      const Finding& finding = report.findings[member];
      if (finding.tensor) rows.push_back({printable(file.tensors[*finding.tensor].name), finding.message});
      for (const size_t tensor : finding.tensors) rows.push_back({printable(file.tensors[tensor].name), ""});
    }
    if (rows.size() > 2) page.add_table(rows);
    page.end_section();
  }
}

}  // namespace

void save_diff_page(const TensorFile& a, const TensorFile& b, const DiffReport& report, TensorCache& cache,
                    const std::filesystem::path& path) {
  Page page(fmt("{} against {}", short_source(b), short_source(a)));
  page.add_answer(conclusion_name(report.conclusion), report.sentence,
                  report.conclusion == Conclusion::different ? Page::Tone::bad : Page::Tone::good);
  page.add_line("A", short_source(a));
  page.add_line("B", short_source(b));
  page.add_line("Tensors", report.verdict_counts());
  int shown = 0;
  for_each_sized(
      report.groups, [](const PairGroup&) { return 0; },
      [&](const PairGroup& group) {
        const std::span<const PairReport> pairs = report.pairs_of(group);
        const bool matters = (group.standing == Standing::different) == (report.conclusion == Conclusion::different);
        const bool has_pictures =
            !pairs.empty() && pairs.front().explanation.sums && work_for(pairs.front().a) > 0 &&
            (pairs.front().explanation.sums->differing > 0 || !pairs.front().explanation.alignment.is_plain());
        page.begin_section(
            group.standing == Standing::left_out ? "left out" : standing_name(group.standing), group.text(),
            tone_of(group.standing),
            matters && has_pictures && shown < (report.conclusion == Conclusion::different ? kMostOpen : 1));
        if (has_pictures && shown++ < kMostPictured) add_pictures(page, a, b, pairs.front(), cache);
        std::vector<std::vector<std::string>> rows{{"A", "B", "Error", "Largest", ""}};
        for (const PairReport& pair : pairs) {
          const auto [relative, largest, cosine] = pair.figures();
          rows.push_back({pair.pair.a ? pair.pair.a->name(a) : "", pair.pair.b ? pair.pair.b->name(b) : "", relative,
                          largest, pair.warning.empty() ? pair.message() : pair.message() + " " + pair.warning});
        }
        if (!pairs.empty()) page.add_table(rows);
        page.end_section();
      });
  page.save(path);
}

void save_check_page(std::span<const CheckedFile> files, TensorCache& cache, const std::filesystem::path& path) {
  Page page(files.size() == 1 ? "Check of " + short_source(files.front().file)
                              : "Check of " + counted(std::ssize(files), "file"));
  for (const CheckedFile& checked : files) {
    const std::vector<Finding>& findings = checked.report.findings;
    const Severity worst = findings.empty() ? Severity::note : findings.front().severity;
    page.add_answer(worst == Severity::note ? "healthy" : severity_name(worst), checked.report.sentence,
                    worst == Severity::note ? Page::Tone::good : tone_of(worst));
    page.add_line("File", short_source(checked.file));
    page.add_line("Found", checked.report.summary());
    add_findings(page, checked, cache);
  }
  page.save(path);
}

}  // namespace tensorloupe
