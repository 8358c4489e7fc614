#pragma once

#include "core/analysis/check/model_map.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// One figure of every tensor, as tiles by role and layer. A click shows the tensor.
class LayerMap {
 public:
  // What is known of a tensor besides its figure.
  struct Facts {
    bool has_nan = false;
    ImU32 mark = 0;
  };
  struct Look {
    bool is_relative;
    bool shows_errors;
    bool has_legend;  // In the current line.
  };

  LayerMap(const Document& document, std::span<const std::optional<double>> values, std::vector<Facts> facts);
  void draw(Session& session, const std::shared_ptr<Document>& document, Look look,
            const std::function<std::string(const ModelMap::Cell&)>& describe) const;
  // ", 2 times its role's median", if that says anything.
  static std::string ratio_text(const ModelMap::Cell& cell);

 private:
  ImU32 color_of(const ModelMap::Cell& cell, const Colormap& colormap, Look look) const;

  ModelMap map_;
  std::vector<Facts> facts_;
  double least_ = 0;
  double greatest_ = 0;
};

}  // namespace tensorloupe::ui
