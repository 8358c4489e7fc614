#include "core/analysis/report/page.h"

#include <algorithm>
#include <array>

#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 system-ui, sans-serif; color: #1c2128;
       background: #fff; overflow-wrap: anywhere }
h1 { font-size: 1.35rem; line-height: 1.35; font-weight: 600 }
p { margin: .15rem 0; color: #57606a }
p b { display: inline-block; min-width: 4.5rem; color: #1c2128 }
details { border-top: 1px solid #d8dee4; padding: .55rem 0 }
p + details { margin-top: 1.25rem }
summary { cursor: pointer }
mark { border-radius: 4px; padding: .1em .5em; margin-right: .5em; font-size: .8em; font-weight: 600; vertical-align: .08em }
.bad { background: #ffe2e0; color: #a40e26 } .doubtful { background: #fff1c2; color: #7d4e00 }
.good { background: #d7f5dd; color: #116329 } .quiet { background: #eaeef2; color: #57606a }
.figures { display: flex; flex-wrap: wrap; gap: 1rem; margin: .75rem 0 }
figure { margin: 0; width: 300px; font-size: .82rem; color: #57606a }
img { display: block; max-width: 100%; image-rendering: pixelated; border: 1px solid #d8dee4 }
table { border-collapse: collapse; margin: .5rem 0; font-size: .85rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .15rem 1rem .15rem 0; min-width: 4.5rem }
th { color: #57606a; font-weight: 500 }
@media (min-width: 50rem) { td:not(:last-child) { width: max-content; max-width: 22rem; overflow-wrap: break-word } }
</style>
)";

std::string_view class_of(Page::Tone tone) {
  return std::array{"bad", "doubtful", "good", "quiet"}.at(static_cast<size_t>(tone));
}

std::string base64(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - first);
    unsigned bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= std::to_integer<unsigned>(bytes[first + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[bits >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

}  // namespace

void check_page_name(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension != ".html" && extension != ".htm")
    fail("{}: a report's name must end in .html", printable(path.string()));
}

Page::Page(std::string_view title) : html_(fmt("{}<title>{}</title>\n", kHead, markup_text(title))) {}

Page::Figure Page::figure_of(std::string caption, const Tensor& tensor, const std::optional<Coloring>& coloring) {
  constexpr int kWidth = 300;
  constexpr double kLeastHeight = 28;
  StillRequest request = StillRequest::of_everything("", tensor, {.dark_background = false});
  request.coloring = coloring;
  const double aspect = static_cast<double>(request.plane.rows()) / static_cast<double>(request.plane.columns());
  const auto height = static_cast<int>(std::clamp(kWidth * aspect, kLeastHeight, double{kWidth}));
  return {std::move(caption), render_heatmap(request, {kWidth, height}, CellSizes::equal)};
}

void Page::add_answer(std::string_view word, std::string_view sentence, Tone tone) {
  html_ += fmt("<h1><mark class=\"{}\">{}</mark>{}</h1>\n", class_of(tone), markup_text(word), markup_text(sentence));
}

void Page::add_line(std::string_view label, std::string_view text) {
  html_ += fmt("<p><b>{}</b> {}</p>\n", markup_text(label), markup_text(text));
}

void Page::begin_section(std::string_view word, std::string_view heading, Tone tone, bool is_open) {
  html_ += fmt("<details{}><summary><mark class=\"{}\">{}</mark>{}</summary>\n", is_open ? " open" : "", class_of(tone),
               markup_text(word), markup_text(heading));
}

void Page::end_section() { html_ += "</details>\n"; }

void Page::add_figures(std::span<const Figure> figures) {
  html_ += "<div class=\"figures\">\n";
  for (const auto& [caption, heatmap] : figures) {
    const ColorScale& scale = heatmap.coloring.scale;
    const std::string range = heatmap.statistics.finite() == 0
                                  ? "No finite values"
                                  : fmt("Colours from {} to {}", short_real(scale.low, 2), short_real(scale.high, 2));
    html_ += fmt(
        "<figure><img alt=\"Heatmap\" src=\"data:image/png;base64,{}\"><figcaption>{}<br>{}</figcaption></figure>\n",
        base64(heatmap.image.png()), markup_text(caption), range);
  }
  html_ += "</div>\n";
}

void Page::add_table(std::span<const std::vector<std::string>> rows) {
  constexpr size_t kMostRows = 501;
  html_ += "<table>\n";
  for (const std::vector<std::string>& row : rows.first(std::min(rows.size(), kMostRows))) {
    html_ += "<tr>";
    for (const std::string& cell : row)
      html_ += fmt("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", markup_text(cell));
    html_ += "</tr>\n";
  }
  html_ += "</table>\n";
  if (rows.size() > kMostRows)
    html_ += fmt("<p>And {} more.</p>\n", with_commas(static_cast<int64_t>(rows.size() - kMostRows)));
}

void Page::save(const std::filesystem::path& path) const {
  check_page_name(path);
  in_context(printable(path.string()), [&] {
    OutputFile out(path);
    out.write(html_);
    out.commit();
  });
}

}  // namespace tensorloupe
