#include <implot.h>
#include <implot_internal.h>

#include "core/picture/ticks.h"
#include "ui/heatmap/overlays.h"
#include "ui/kit/fonts.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void draw_token_ruler(const Canvas& canvas, const Plane& plane, bool of_rows, const AxisTokens& tokens, float edge) {
  const AxisCamera& axis = of_rows ? canvas.camera.y() : canvas.camera.x();
  const float each = canvas.to_units(1 / axis.step);
  std::vector<std::string> shown;
  // Each line has its token where there is room, and otherwise each tick of the ruler.
  for (const Tick& tick :
       each >= dp(11) ? index_ticks(axis, 0) : index_ticks(axis, ruler_spacing(canvas, plane, of_rows))) {
    const int64_t exact = parse_integer(tick.label).value();
    const std::string label =
        cut_off(tokens.label(plane.order(of_rows) != nullptr ? plane.order(of_rows)->line_at[exact] : exact),
                dp(kTokenRoom - 6), Font::small);
    const float at = (of_rows ? canvas.min.y : canvas.min.x) + canvas.to_units(tick.place - 0.5);
    if (of_rows) {
      draw_text({edge, at}, {1, 0.5F}, label, colors().text, Font::small);
    } else {
      Fonts::want(label);
      const UseFont font(Font::small);
      ImPlot::AddTextVertical(ImGui::GetWindowDrawList(), {at - ImGui::GetFontSize() / 2, edge}, colors().text,
                              label.c_str());
    }
    shown.push_back(label);
  }
  log_text(of_rows ? "row tokens" : "column tokens", join(shown, "\n"));
}

}  // namespace tensorloupe::ui
