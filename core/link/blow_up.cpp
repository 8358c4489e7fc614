#include "core/link/blow_up.h"

#include <cmath>

#include "core/base/text.h"

namespace tensorloupe::link {
namespace {

// JSON has no NaN or infinity, so they are null and a negative number.
std::vector<double> figures_in(const Json& list) {
  if (!list.is_array()) fail("a layer's figures must be a list");
  std::vector<double> figures;
  for (const Json& figure : list)
    figures.push_back(!figure.is_number() ? std::nan("") : figure < 0 ? HUGE_VAL : figure.get<double>());
  return figures;
}

Json figures_json(const std::vector<double>& figures) {
  Json list = Json::array();
  for (const double figure : figures)
    list.push_back(std::isnan(figure) ? Json() : Json(std::isinf(figure) ? -1 : figure));
  return list;
}

}  // namespace

BlowUp BlowUp::from(const Json& json) {
  BlowUp blow_up{string_field(json, "sentence"), string_field(json, "first_bad"), string_field(json, "last_finite"),
                 counts_field(json, "cell"), count_field(json, "step")};
  for (const Json& layer : field(json, "layers")) {
    const Layer& read =
        blow_up.layers.emplace_back(string_field(layer, "name"), figures_in(field(layer, "gradient_sizes")),
                                    figures_in(field(layer, "update_ratios")));
    const size_t steps = blow_up.layers.front().gradient_sizes.size();
    if (read.gradient_sizes.size() != steps || read.update_ratios.size() != steps)
      fail("the layers must have figures for the same steps");
  }
  return blow_up;
}

Json BlowUp::json() const {
  Json all = Json::array();
  for (const Layer& layer : layers) {
    all.push_back({{"name", layer.name},
                   {"gradient_sizes", figures_json(layer.gradient_sizes)},
                   {"update_ratios", figures_json(layer.update_ratios)}});
  }
  return {{"sentence", sentence}, {"first_bad", first_bad}, {"last_finite", last_finite},
          {"cell", cell},         {"step", step},           {"layers", all}};
}

}  // namespace tensorloupe::link
