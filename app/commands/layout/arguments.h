#pragma once

#include "app/options.h"
#include "core/diagram/scene.h"
#include "core/formats/json/fields.h"

// The `layout` subcommand, whose three kinds of question have a file each.
namespace tensorloupe::app {

struct LayoutArguments : InputOptions, ReportOptions {
  void declare(Command& command);
  DType chosen_dtype() const { return dtype.empty() ? DType::f32 : parse_dtype(dtype); }
  std::optional<Swizzle> chosen_swizzle() const {
    return swizzle.empty() ? std::nullopt : std::optional(Swizzle::parse(swizzle));
  }

  std::string shape, dtype, scheme, tile, strides, at, warp, output, size, block, swizzle;
  std::optional<std::string> index, cute;
  std::optional<int64_t> pitch, offset, vector, site;
  std::vector<std::string> constants, iterations;
  bool measures = false;
  bool finds_swizzle = false;
  std::string topic = "addresses";
  std::string tint = "row";
  bool shows_path = false;
  bool shows_banks = false;
};

// What is printed, both ways.
struct LayoutReport {
  void add_cost(const AccessCost& cost);
  void add_swizzle(const std::optional<Swizzle>& found);

  Json json = Json::object();
  std::string answer;
  std::vector<std::pair<std::string, std::string>> rows;
};

// These fill in the scene's study.
LayoutReport report_kernel(const LayoutArguments& arguments, Scene& scene);
LayoutReport report_cute(const LayoutArguments& arguments, Scene& scene);

}  // namespace tensorloupe::app
