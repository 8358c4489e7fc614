#include "app/commands/layout/arguments.h"

#include "core/base/names.h"

namespace tensorloupe::app {

void LayoutArguments::declare(Command& command) {
  command.add("PATH", &path, "A file to take the tensor from, in place of --shape");
  command.add("--shape", &shape, "Such as 32x32");
  command.add("--dtype", &dtype, "Without a PATH (default f32)").such_as(dtype_names());
  command.add("--layout", &scheme, list_names(all_layout_schemes())).such_as(names_in(all_layout_schemes()));
  command.add("--tile", &tile, "Of the tiled layout (default 4x4), or that a thread-value --cute fills");
  command.add("--pitch", &pitch, "Elements from one row, or column, to the next");
  command.add("--strides", &strides, "In elements, such as 32,1");
  command.add("--offset", &offset, "The address of the first element, in elements");
  command.add("--warp", &warp, "row (along the last axis; the default), column or tile; with --index, a number");
  command.add("--at", &at, "The index where the warp begins, which a diagram marks");
  command.add("--measure", &measures, "Run the pattern, and print its bandwidth beside the model's");
  command.add("--find-swizzle", &finds_swizzle,
              "Search for a swizzle, and with --index a padding, without bank conflicts");
  declare_json(command);
  command.group = "Your own access";
  command.add("--index", &index, "C over tx, ty, tz or threadIdx, in elements; or lines of a kernel");
  command.add("--block", &block, "Threads, x first, such as 16x16 (default 32)");
  command.add("--vector", &vector, "Elements that a thread loads at once").at_least(1);
  command.add("-D,--define", &constants, "NAME=NUMBER, for a name that the index leaves open");
  command.add("--iteration", &iterations, "NAME=NUMBER: which iteration of that variable's loop, from 0");
  command.add("--access", &site, "Which of several accesses, from 0").at_least(0);
  command.add("--cute", &cute, "A CuTe shape:stride, or a preset such as m16n8k16.a").such_as(names_in(cute_presets()));
  command.add("--swizzle", &swizzle, "B,M,S, on offsets in elements");
  command.group = "Diagram";
  command.add("-o,--output", &output, "A .png or .svg file").naming(Option::Names::files);
  command.add("--size", &size, "WIDTHxHEIGHT (default 1920x1080)");
  command.add("--topic", &topic, "addresses, bits or access");
  command.add("--color", &tint, list_names(kTints));
  command.add("--path", &shows_path, "Join the cells in the order of their addresses");
  command.add("--banks", &shows_banks, "Colour a CuTe layout by bank");
  command.group.clear();
  declare_choice(command);
}

void LayoutReport::add_cost(const AccessCost& cost) {
  std::vector<int64_t> addresses;
  addresses.reserve(cost.threads.size());
  for (const AccessCost::Thread& thread : cost.threads) addresses.push_back(thread.slot);
  json.update({{"addresses", addresses},
               {"sectors", cost.sectors.size()},
               {"lines", cost.lines.size()},
               {"used_share", cost.used_share()},
               {"bank_ways", cost.bank_ways},
               {"wavefronts", cost.wavefronts},
               {"ideal_wavefronts", cost.ideal_wavefronts}});
  rows.emplace_back("sectors", fmt("{}, of 32 bytes each", cost.sectors.size()));
  rows.emplace_back("lines", fmt("{}, of 128 bytes each", cost.lines.size()));
  rows.emplace_back("used", fmt("{}% ({} of {} bytes)", short_real(100 * cost.used_share(), 3), cost.used_bytes,
                                cost.fetched_bytes()));
  rows.emplace_back("banks", fmt("{}: {}", counted(cost.wavefronts, "wavefront"), cost.bank_verdict()));
}

void LayoutReport::add_swizzle(const std::optional<Swizzle>& found) {
  json["swizzle"] = found ? Json{found->bits, found->base, found->shift} : Json();
  rows.emplace_back("swizzle", !found             ? "none removes the conflicts"
                               : found->bits == 0 ? "none is needed"
                                                  : found->text());
}

}  // namespace tensorloupe::app
