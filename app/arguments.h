#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/compute/initializers.h"
#include "core/formats/tensor_file.h"
#include "core/picture/coloring.h"

namespace tensorloupe::app {

// Those of `layout` alone.
struct LayoutArguments {
  std::string scheme, tile, strides, at;
  std::optional<int64_t> pitch, offset;
  std::string warp = "row";
  bool measures = false;
  std::string topic = "addresses";
  std::string tint = "row";
  bool shows_path = false;
};

// The command line as typed. Each subcommand reads the part that it declares in main.cpp.
struct Arguments {
  Device chosen_device() const;
  std::optional<int64_t> chosen_memory() const;
  // --route, narrowed by --device.
  std::string requested_route() const;
  DisplaySettings display_settings() const;
  std::optional<ComplexPart> chosen_part() const;
  // `usual` is what the command does without --decode or --stored.
  OpenOptions open_options(std::optional<Decode> usual) const;
  SaveOptions save_options(Dialect default_dialect) const;
  Initializer chosen_initializer() const;
  uint64_t chosen_seed() const;

  std::vector<std::string> paths;
  std::string path;
  std::string output;
  std::vector<std::string> tensors;
  std::string view;
  std::string device = "auto";
  std::string memory;
  bool json = false;

  std::string config;
  std::optional<int64_t> input_dims, output_dims;
  bool flat = false;
  bool raw = false;
  ReadingText reading;
  bool decode = false;
  bool stored = false;
  std::string separator, decimal;
  std::optional<int64_t> header_rows;
  std::string part;

  std::string route = "auto";
  std::string screenshot;

  std::string colormap = "auto";
  std::string range = "auto";
  std::string summary = "extreme";
  bool symlog = false;
  std::string size;
  bool bare = false;

  std::string dtype;
  std::string encoding;
  std::string dialect;
  bool force = false;
  bool keeps_metadata = false;

  std::string shape;
  std::string layout = "row";
  std::string initializer;
  std::string seed = "1337";
  std::optional<std::string> scale, low, high;

  std::vector<std::string> inputs;
  std::string path_b, tensor_b, view_a, view_b;
  std::optional<std::string> rtol, atol;
  std::string scheme;
  std::optional<int64_t> group;
  std::optional<int> axis;
  bool zero_point = false;
  std::optional<std::string> replacement, clamp, mean_rows;
  std::optional<int64_t> saves;
  bool watch = false;

  LayoutArguments access;
  std::string lesson;
  bool presents = false;
  std::string zoom;
  bool is_for_program = false;
};

double number_option(std::string_view name, const std::optional<std::string>& text, double otherwise);

}  // namespace tensorloupe::app
