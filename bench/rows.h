#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "tensorloupe/tensor.h"

// Each row is checked against a plain loop, and fails if it is wrong.
namespace tensorloupe::bench {

using Milliseconds = std::map<std::string, double>;

// The median of `runs`, after one to warm up.
double median_milliseconds(int runs, const std::function<void()>& work);
void require(bool is_right, std::string_view row);

Milliseconds time_kernels(Device device, int64_t side);
Milliseconds time_formulas(Device device, int64_t side);
Milliseconds time_spectrum(Device device, const std::filesystem::path& file);
Milliseconds time_loading(Device device, const std::filesystem::path& file);
Milliseconds time_json(const std::filesystem::path& folder);

}  // namespace tensorloupe::bench
