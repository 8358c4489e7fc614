#include "core/viewing/view_state.h"

#include "core/base/names.h"
#include "core/compute/summarize.h"
#include "core/document/json_fields.h"
#include "core/document/workspace.h"

namespace tensorloupe {
namespace {

void describe_display(JsonFields fields, DisplaySettings& display) {
  fields
      .spelled(
          "colormap", display.colormap, [](const Colormap* map) { return map != nullptr ? map->name : "auto"; },
          [](const std::string& name) { return name == "auto" ? nullptr : &colormap_named(name); })
      .spelled(
          "summary", display.summary, [](Summary summary) { return info(summary).name; },
          [](const std::string& name) { return row_named(all_summaries(), name, "summary").summary; })
      .spelled(
          "part", display.part, [](ComplexPart part) { return info(part).name; },
          [](const std::string& name) { return row_named(all_complex_parts(), name, "part").part; })
      .spelled("range", display.range, std::mem_fn(&RangeRule::text), RangeRule::parse)("symlog", display.symlog);
}

void describe_held(JsonFields fields, Coloring& coloring) {
  ColorScale& scale = coloring.scale;
  fields("low", scale.low)("high", scale.high)("centred", scale.centred)("log_knee", scale.log_knee)("quiet",
                                                                                                     scale.quiet)
      .spelled(
          "colormap", coloring.colormap, [](const Colormap* map) { return map->name; },
          [](const std::string& name) { return &colormap_named(name); })("whole_numbers", coloring.whole_numbers);
}

void describe_pose(JsonFields fields, Camera::Pose& pose) {
  fields("fitted", pose.is_fitted)("zoomed_apart", pose.is_zoomed_apart)("centre", pose.centre)("step", pose.step)
      .choice("fit", pose.fit, {"auto", "square", "stretch"});
}

void describe_state(JsonFields fields, ViewState& state) {
  AxisChoice& axes = state.axes;
  fields("row_axis", axes.row_axis)("column_axis", axes.column_axis)("tiled", axes.tiled)("slice", axes.scrub);
  fields("sorts", state.sorts).choice("hold", state.hold, {"none", "held", "locked"});
  describe_display(fields, state.display);
}

bool suits(const AxisChoice& axes, const Shape& shape) {
  const auto is_axis = [&](int axis) { return axis >= 0 && axis < std::ssize(shape); };
  return is_axis(axes.row_axis) && is_axis(axes.column_axis) && axes.row_axis != axes.column_axis &&
         is_inside(axes.scrub, shape);
}

}  // namespace

Json view_record(ViewState state) {
  Json record{{"tensor", state.tensor ? state.tensor.name() : ""}, {"view", state.view.text()}};
  describe_state(JsonFields::writing(record), state);
  Camera::Pose pose = state.camera.pose();
  describe_pose(JsonFields::writing(record["camera"]), pose);
  if (state.hold != ViewState::Hold::none) describe_held(JsonFields::writing(record["held"]), *state.coloring);
  if (state.selection) record["selection"] = {{"first", state.selection->first}, {"last", state.selection->last}};
  return record;
}

ViewState view_from(const Json& record, const std::shared_ptr<Document>& document, bool dark_background) {
  ViewState state{.display = {.dark_background = dark_background}};
  describe_state(JsonFields::reading(record), state);
  if (record.contains("held")) describe_held(JsonFields::reading(record["held"]), state.coloring.emplace());
  if (!state.coloring || state.coloring->colormap == nullptr ||
      !(state.coloring->scale.low <= state.coloring->scale.high)) {
    state.coloring.reset();
    state.hold = ViewState::Hold::none;
  }
  try {
    state.tensor = {document, index_of(document->file(), string_field(record, "tensor"))};
    state.view = parse_view(record.value("view", ""), state.tensor.state().whole.layout.shape);
  } catch (const Error&) {
    state.tensor = namesake_in(document, state.tensor);
    state.view = state.tensor ? state.tensor.state().view : View(Shape{0});
    state.axes = AxisChoice::usual(state.view.shape());
    return state;
  }
  const Shape shape = state.view.shape();
  if (!suits(state.axes, shape)) state.axes = AxisChoice::usual(shape);
  Camera::Pose pose;
  if (record.contains("camera")) describe_pose(JsonFields::reading(record["camera"]), pose);
  state.camera.set_pose(pose);
  if (!record.contains("selection")) return state;
  const Selection box{counts_field(record["selection"], "first"), counts_field(record["selection"], "last")};
  if (is_inside(box.first, shape) && is_inside(box.last, shape) && box.contains(box.first)) state.selection = box;
  return state;
}

}  // namespace tensorloupe
