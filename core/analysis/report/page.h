#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/picture/still.h"

namespace tensorloupe {

// Fails unless it ends in .html, which also keeps a report from replacing a model.
void check_page_name(const std::filesystem::path& path);

// An HTML page that needs no other file and runs no script. Every argument is text, never markup.
class Page {
 public:
  enum class Tone : uint8_t { bad, doubtful, good, quiet };
  struct Figure {
    std::string caption;
    StillHeatmap heatmap;
  };

  explicit Page(std::string_view title);

  static Figure figure_of(std::string caption, const Tensor& tensor, const std::optional<Coloring>& coloring = {});

  void add_answer(std::string_view word, std::string_view sentence, Tone tone);
  void add_line(std::string_view label, std::string_view text);
  // What is added until `end_section` folds away beneath its heading.
  void begin_section(std::string_view word, std::string_view heading, Tone tone, bool is_open);
  void end_section();
  void add_figures(std::span<const Figure> figures);
  // The first row is the heading. A long table is cut, and says so.
  void add_table(std::span<const std::vector<std::string>> rows);
  void save(const std::filesystem::path& path) const;

 private:
  std::string html_;
};

}  // namespace tensorloupe
