#include <ranges>

#include "app/commands/layout/arguments.h"

namespace tensorloupe::app {
namespace {

std::map<std::string, int64_t> assignments(const std::vector<std::string>& texts) {
  std::map<std::string, int64_t> values;
  for (const std::string_view text : texts) {
    const size_t sign = text.find('=');
    const std::optional<int64_t> value =
        sign == std::string_view::npos ? std::nullopt : parse_integer(trimmed(text.substr(sign + 1)));
    if (!value) fail("{} is not NAME=NUMBER, with a whole number", in_quotes(text));
    values[std::string(trimmed(text.substr(0, sign)))] = *value;
  }
  return values;
}

// The window brings these within range; here they would give the answer to another question.
void check_choices(const TypedAccess& asked, const KernelStudy& study) {
  if (asked.warp != study.typed.warp) fail("the block has {}, counted from 0", counted(study.warps, "warp"));
  if (asked.site && asked.site != study.typed.site) fail("the last access is number {}", study.typed.site.value());
  for (const auto& [name, iteration] : asked.iterations) {
    const auto loop = std::ranges::find(study.loops, name, &KernelStudy::Loop::name);
    if (loop == study.loops.end()) fail("no loop over {} leads to this access", in_quotes(name));
    if (loop->iteration != iteration)
      fail("the loop over {} has {}, counted from 0", name, counted(loop->trips, "iteration"));
  }
}

void add_code(LayoutReport& report, std::string name, std::string_view code) {
  for (const auto& line : std::views::split(code, '\n'))
    report.rows.emplace_back(std::exchange(name, ""), printable({line.begin(), line.end()}));
}

void add_fixes(LayoutReport& report, const KernelStudy& study) {
  const Remedies& remedies = *study.remedies;
  report.add_swizzle(remedies.swizzle);
  if (study.space == ArraySpace::global) report.rows.pop_back();
  if (!remedies.obstacle.empty()) report.answer += "\n" + remedies.obstacle;
  if (study.swizzled) add_code(report, "", study.swizzled->rewrite.lines);
  if (remedies.padding)
    report.rows.emplace_back(
        "padding", fmt("{} after each row of {}", counted(remedies.padding->extra, "element"), remedies.padding->row));
  if (!remedies.padding && remedies.swizzle != Swizzle() && study.space != ArraySpace::global)
    report.rows.emplace_back("padding", "none removes every conflict");
  if (study.padded) add_code(report, "", study.padded->rewrite.lines);
  report.json.update(
      {{"padding",
        remedies.padding ? Json{{"row", remedies.padding->row}, {"extra", remedies.padding->extra}} : Json()},
       {"padded_index", remedies.padded ? Json(remedies.padded->source) : Json()},
       {"swizzled_index", remedies.swizzled ? Json(remedies.swizzled->source) : Json()}});
}

}  // namespace

LayoutReport report_kernel(const LayoutArguments& arguments, Scene& scene) {
  const std::optional<int64_t> warp = arguments.warp.empty() ? 0 : parse_integer(arguments.warp);
  if (!warp) fail("with --index, --warp is a number, not {}", in_quotes(arguments.warp));
  const TypedAccess typed{*arguments.index,
                          parse_shape(arguments.block.empty() ? "32" : arguments.block),
                          arguments.vector.value_or(1),
                          arguments.chosen_swizzle(),
                          assignments(arguments.constants),
                          assignments(arguments.iterations),
                          arguments.site,
                          *warp};
  Backing backing{scene.model->dtype()};
  if (!arguments.path.empty() || !arguments.shape.empty()) backing.tensor = scene.model->addressing();
  scene.kernel =
      std::make_shared<const KernelStudy>(study_kernel(typed, backing, OpenNames::refused, arguments.finds_swizzle));
  scene.choices.topic = Topic::access;
  scene.choices.is_typed = true;
  scene.choices.shows_fixes = arguments.finds_swizzle;
  const KernelStudy& study = *scene.kernel;
  check_choices(typed, study);

  LayoutReport report;
  report.answer = study.verdict(study.space);
  const KernelStudy::Extremes& worst = study.extremes;
  std::vector<std::string> sites;
  for (const AccessSite& site : access_sites(typed.source)) sites.push_back(site.text_in(typed.source));
  report.json = {{"dtype", info(study.dtype).name},
                 {"block", typed.block},
                 {"vector", study.vector},
                 {"accesses", sites},
                 {"access", study.typed.site.value()},
                 {"worst",
                  {{"loads", worst.loads},
                   {"complete", worst.is_complete},
                   {"sectors", worst.sectors},
                   {"wavefronts", worst.wavefronts},
                   {"ideal_wavefronts", worst.ideal_wavefronts},
                   {"fault", worst.fault.empty() ? Json() : Json(worst.fault)}}}};
  for (size_t i = 0; i < sites.size(); ++i) {
    if (sites.size() > 1)
      report.rows.emplace_back(
          fmt("access {}", i),
          printable(sites[i]) + (std::cmp_equal(i, study.typed.site.value()) ? "   ← this one" : ""));
  }
  report.rows.emplace_back("warp", fmt("{} of a block of {}: {}, {} of {} each", typed.warp, shape_text(typed.block),
                                       counted(std::ssize(study.cost.threads), "thread"),
                                       counted(study.cost.load_bytes, "byte"), info(study.dtype).name));
  report.add_cost(study.cost);
  using enum AccessCost::Fault;
  for (const auto& [fault, key, label] :
       {std::tuple(outside, "out_of_bounds", "outside"), {misaligned, "misaligned", "unaligned"}}) {
    std::vector<int64_t> lanes;
    for (const AccessCost::Thread& thread : study.cost.threads) {
      if (thread.fault == fault) lanes.push_back(thread.lane);
    }
    report.json[key] = lanes;
    if (!lanes.empty()) report.rows.emplace_back(label, "lanes " + join(lanes, " "));
  }
  if (study.remedies) add_fixes(report, study);
  return report;
}

}  // namespace tensorloupe::app
