#include <tensorloupe/array.h>
#include <tensorloupe/matrix.h>
#include <tensorloupe/show.h>

#include <cstdio>

int main() try {
  using namespace tensorloupe;
  Matrix<float> matrix(best_device(), 2, 3, Order::column_major);
  matrix.initialize({Init::arange});
  show(matrix, "matrix");
  matrix.initialize({Init::constant});

  const Array<int32_t, 1> array(best_device(), {7, 8});
  show(array, "array");

  std::array<double, 2> values{0.5, 1.5};
  int64_t size = 2;
  show(DLTensor{values.data(), {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &size, nullptr, 0}, "dlpack");
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
