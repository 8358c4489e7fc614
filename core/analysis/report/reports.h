#pragma once

#include "core/analysis/check/check.h"
#include "core/analysis/compare/diff.h"

// Reports as one HTML file, with heatmaps of the first groups.
namespace tensorloupe {

struct CheckedFile {
  TensorFile file;
  CheckReport report;
};

void save_diff_page(const TensorFile& a, const TensorFile& b, const DiffReport& report, TensorCache& cache,
                    const std::filesystem::path& path);
void save_check_page(std::span<const CheckedFile> files, TensorCache& cache, const std::filesystem::path& path);

}  // namespace tensorloupe
