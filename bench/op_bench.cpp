// Times our side of bench/run.py's rows, and prints milliseconds as JSON.
// Usage: op_bench kernels|formulas DEVICE SIDE | load|spectrum DEVICE FILE | json cpu FOLDER

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/rows.h"
#include "core/base/text.h"
#include "core/compute/backend.h"

namespace tensorloupe::bench {

double median_milliseconds(int runs, const std::function<void()>& work) {
  work();
  std::vector<double> times(runs);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

void require(bool is_right, std::string_view row) {
  if (!is_right) fail("{}: the result is wrong", row);
}

}  // namespace tensorloupe::bench

int main(int argc, char** argv) {
  using namespace tensorloupe;
  try {
    if (argc != 4) fail("usage: op_bench kernels|formulas DEVICE SIDE | load|spectrum DEVICE FILE | json cpu FOLDER");
    const std::string_view job = argv[1];
    const Device device = choose_device(argv[2]);
    backend_for(device).keep_freed_memory(int64_t{8} << 30);
    const bench::Milliseconds times = job == "kernels"    ? bench::time_kernels(device, parse_integer(argv[3]).value())
                                      : job == "formulas" ? bench::time_formulas(device, parse_integer(argv[3]).value())
                                      : job == "spectrum" ? bench::time_spectrum(device, argv[3])
                                      : job == "load"     ? bench::time_loading(device, argv[3])
                                                          : bench::time_json(argv[3]);
    std::puts(nlohmann::json(times).dump().c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "op_bench: %s\n", error.what());
    return 2;
  }
}
