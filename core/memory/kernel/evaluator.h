#pragma once

#include <array>
#include <map>
#include <optional>

#include "core/memory/kernel/source.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

// Runs the integer arithmetic that leads one thread to one access, with C's types. Nothing is compiled or executed.
class IndexEvaluator {
 public:
  static constexpr int64_t kMostIterations = 4096;

  // Asked once for each name that the source leaves open, such as N or blockIdx.x.
  using Constants = std::function<int64_t(const Syntax& name)>;
  // One for each loop, outermost first.
  using Iterations = std::span<const int64_t>;

  // `block` has three sizes.
  IndexEvaluator(const AccessSite& site, const Shape& block, Constants constants);

  // Of an array's size, at its declaration.
  int64_t constant(const Syntax& syntax, const KernelStep& declaration);

  const std::vector<std::string>& loops() const { return loops_; }
  bool depends_on_thread() const { return depends_on_thread_; }

  // Empty if the thread does not get there.
  std::optional<Index> subscripts(int thread, Iterations iterations);
  // How far the array's pointer has been moved, for the thread that was last asked about.
  int64_t offset() { return value_of(offset_); }
  // How often the loop after the `outer` ones runs, for the thread among these that stays longest.
  int64_t trips(int first_thread, int end_thread, Iterations outer);
  // That of the last loop of `iterations`.
  std::optional<int64_t> counter(int thread, Iterations iterations);

 private:
  struct Type {
    int bits = 32;
    bool is_signed = true;
  };
  enum class Operation : uint8_t;
  struct Node {
    Operation operation;
    Type type;
    std::array<int, 3> operands{-1, -1, -1};
    int64_t value = 0;  // A constant, the number of a variable, or 1 for a division that must be exact.
    bool varies = false;
    TextSpan span;
  };
  struct Companion {
    int64_t variable;
    int start;
    int next = -1;
  };
  // Where a thread last was in a loop, so that going through its iterations in order takes linear time.
  struct Bookmark {
    Index outer;
    int64_t done = 0;
    std::vector<int64_t> values;  // Of the loop's variable, and its companions.
  };
  // For each step of the path. It does nothing if both are absent.
  struct Stage {
    int value = -1;
    int condition = -1;
    int start = -1;  // Of a loop.
    std::map<std::string, Companion> companions;
    std::map<int, Bookmark> bookmarks;
  };

  int add(Node node);
  int converted(int node, Type type);
  int literal(const Syntax& syntax);
  int built_in(const Syntax& name);
  int variable(const Syntax& name, size_t place);
  int operation(const Syntax& syntax, size_t place);
  int function(const Syntax& syntax, size_t place);
  std::optional<int> rounded_up_quotient(const Syntax& quotient, size_t place);
  // `place` counts the steps before it.
  int compile(const Syntax& syntax, size_t place);
  void compile_loop(size_t place);
  int companion(const Syntax& name, size_t loop);
  void begin_loop(size_t place);
  void advance_loop(size_t place);
  // To the last of the iterations. Returns whether the thread gets there.
  bool run_loop(size_t place, Iterations iterations);
  Type common_type(int a, int b) const;
  std::optional<Type> declared_type(const Syntax& name, size_t place) const;

  int64_t value_of(int node);
  int64_t arithmetic(const Node& node, int64_t a, int64_t b) const;
  [[noreturn]] void fault(const Node& node, const std::string& what) const;
  // Up to the loop after those of `iterations`, whose place it returns; or the end. Empty if the thread drops out.
  std::optional<size_t> run(int thread, Iterations iterations, bool stops_in_last = false);

  std::vector<std::shared_ptr<const KernelStep>> path_;
  Shape block_;
  Constants constants_;
  std::map<std::string, int64_t> asked_;
  std::set<const KernelStep*> expanding_;  // Macros.
  std::vector<Node> nodes_;
  std::vector<Stage> stages_;
  std::vector<int> subscripts_;
  int offset_ = -1;
  std::vector<std::string> loops_;
  bool depends_on_thread_ = false;

  std::vector<int64_t> variables_;  // One for each step, and then the companions.
  int thread_ = 0;
  int64_t work_ = 0;
};

}  // namespace tensorloupe
