#include "tensorloupe/matrix.h"

#include <complex>

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Matrices : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Matrices);

using enum Order;
using Floats = std::vector<float>;

static_assert(std::is_same_v<decltype(RowMajorMatrix<float>().transposed()), ColumnMajorMatrix<float>>);
static_assert(std::is_same_v<decltype(Matrix<float>().transposed()), Matrix<float>>);
static_assert(std::is_convertible_v<RowMajorMatrix<float>, Matrix<const float>>);
static_assert(!std::is_convertible_v<Matrix<float>, RowMajorMatrix<float>>);
static_assert(!std::is_constructible_v<ColumnMajorMatrix<float>, RowMajorMatrix<float>>);
static_assert(!std::is_constructible_v<Matrix<float>, Matrix<const float>>);
static_assert(!std::is_copy_constructible_v<Matrix<float>> && std::is_nothrow_move_constructible_v<Matrix<float>>);
static_assert(std::is_trivially_copyable_v<MatrixView<float>>);
static_assert(std::is_convertible_v<MatrixView<float>, MatrixView<const float>>);
static_assert(std::is_convertible_v<const RowMajorMatrix<float>&, Matrix<const float>>);
static_assert(!std::is_constructible_v<Initializer, Init, double, double>);
static_assert(sizeof(MatrixView<float, row_major>) + 8 == sizeof(MatrixView<float>));
static_assert(kDTypeOf<std::complex<float>> == DType::c64 && kDTypeOf<const long long> == DType::i64);

template <class AnyMatrix>
AnyMatrix counting(AnyMatrix matrix) {
  zero(matrix.tensor().storage);  // values_of reads the gaps too.
  matrix.initialize(Init::arange);
  return matrix;
}

TEST_P(Matrices, SlicesShareMemoryAndOutliveTheMatrix) {
  Matrix<float> part;
  {
    const Matrix<float> whole = counting(Matrix<float>(device(), 4, 5, column_major, 6));
    part = whole.slice(1, 2, 2, 3);
    EXPECT_EQ(part.data(), whole.data() + 1 + 2 * 6);
    EXPECT_TRUE(whole.owns_memory());
  }
  EXPECT_EQ(part.to_vector(), (Floats{7, 12, 8, 13, 9, 14}));
  EXPECT_EQ(part.stride(), 6);
  EXPECT_FALSE(part.is_contiguous() || part.owns_memory());
  EXPECT_TRUE(part.slice_columns(1, 1).is_contiguous());
  EXPECT_EQ(part.transposed().order(), row_major);
  EXPECT_EQ(values_of(part.transposed().tensor()), (std::vector<double>{7, 12, 8, 13, 9, 14}));
}

TEST_P(Matrices, SlicesAreBoundsChecked) {
  const Matrix<float> matrix(device(), 4, 5);
  EXPECT_FAILS(matrix.slice_rows(3, 2), "2 rows from 3 on, out of 4");
  EXPECT_FAILS(matrix.slice_columns(-1, 2), "columns");
  EXPECT_FAILS(matrix.slice_rows(1, INT64_MAX), "rows");
  EXPECT_EQ(matrix.slice(4, 0, 5, 0).to_vector(), Floats{});
  EXPECT_FAILS(Matrix<float>(device(), 4, 5, row_major, 4), "pitch of 4 is less than a row of 5");
  EXPECT_FAILS(Matrix<float>(device(), -1, 5), "negative");
  EXPECT_FAILS(Matrix<float>(device(), INT64_MAX, INT64_MAX), "too large");
}

TEST_P(Matrices, AFailedConversionLeavesTheMatrix) {
  Matrix<float> dynamic = counting(Matrix<float>(device(), 2, 2, column_major));
  // NOLINTBEGIN(bugprone-use-after-move): that it is still usable is the point.
  EXPECT_FAILS(RowMajorMatrix<float>(std::move(dynamic)), "expected a row-major matrix, but this one is column-major");
  const ColumnMajorMatrix<float> fixed(std::move(dynamic));
  EXPECT_EQ(dynamic.size(), 0);
  // NOLINTEND(bugprone-use-after-move)
  EXPECT_EQ(fixed.to_vector(), (Floats{0, 2, 1, 3}));
  EXPECT_TRUE(fixed.owns_memory());
  EXPECT_FAILS(RowMajorMatrix<float>(device(), 2, 2, column_major), "row-major");
}

TEST_P(Matrices, StaticMatricesAndViewsPassAsDynamicOnes) {
  const ColumnMajorMatrix<float> fixed(device(), 2, 3, column_major, 5);
  fixed.fill(4);
  const Matrix<const float> alias = fixed;
  const MatrixView<const float> view = fixed.view();
  EXPECT_EQ(view.ptr(1, 2), alias.data() + 11);
  const Matrix<Half> halves(Device::cpu, 2, 3);
  halves.copy_from(alias);
  EXPECT_EQ(static_cast<double>(halves.data()[5]), 4);
  EXPECT_FAILS(fixed.initialize(Init::xavier), "needs a generator");
}

TEST_P(Matrices, AMovedFromMatrixCanBeUsedAgain) {
  Matrix<float> first(Arena(device()), 2, 2);
  const Matrix<float> second = std::move(first);
  first.resize(1, 2);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(first.to_vector(), (Floats{0, 0}));
}

TEST_P(Matrices, OnlyAnOwnerResizes) {
  for (const bool in_arena : {false, true}) {
    Matrix<float> matrix = counting(in_arena ? Matrix<float>(Arena(device()), 2, 3) : Matrix<float>(device(), 2, 3));
    Matrix<float> alias = matrix.alias();
    EXPECT_FAILS(alias.resize(1, 1), "does not own");
    matrix.resize(3, 2, 4);
    EXPECT_EQ(matrix.to_vector(), (Floats{0, 1, 3, 4, 0, 0}));
    EXPECT_EQ(matrix.tensor().storage.stream.has_value(), in_arena && device() == Device::cuda);
    EXPECT_EQ(alias.to_vector(), (Floats{0, 1, 2, 3, 4, 5}));
  }
}

TEST_P(Matrices, PointsAtOtherMemory) {
  Buffer<float> memory(device(), {0, 1, 2, 3, 4, 5, 6, 7});
  auto matrix = Matrix<float>::external(device(), memory.data(), 2, 2);
  EXPECT_FAILS(matrix.resize(2, 3), "does not own");
  matrix.point_at(device(), memory.data() + 1, 5);
  EXPECT_EQ(matrix.to_vector(), (Floats{1, 2, 6, 7}));
  matrix.memset(0);
  EXPECT_EQ(memory.to_vector(), (Floats{0, 0, 0, 3, 4, 5, 0, 0}));
  EXPECT_FAILS(matrix.point_at(device(), nullptr), "no memory");

  Matrix<float> owner = counting(Matrix<float>(device(), 2, 2, row_major, 3));
  owner.point_at(device(), owner.data());
  EXPECT_EQ(owner.to_vector(), (Floats{0, 1, 2, 3}));
}

TEST_P(Matrices, ConstElementsCannotBeWritten) {
  const Matrix<float> matrix = counting(Matrix<float>(device(), 2, 2));
  const Matrix<const float> constant = matrix.alias();
  EXPECT_EQ(constant.clone().to_vector(), matrix.to_vector());
  EXPECT_FAILS(Matrix<float>(constant.tensor()), "read-only");
  EXPECT_FAILS(copy_tensor(matrix.tensor(), constant.tensor()), "read-only");
}

TEST_P(Matrices, AdoptsTheTensorsThatAreMatrices) {
  const Tensor cube = make_tensor(device(), DType::f32, {3, 4, 5});
  EXPECT_EQ(Matrix<float>(view_of(cube, "[:, 1]")).stride(), 20);
  EXPECT_EQ(Matrix<float>(view_of(cube, "[0].T")).order(), column_major);
  EXPECT_EQ(Matrix<float>(view_of(cube, "[0, :, 2:3]")).stride(), 5);
  EXPECT_FAILS(Matrix<float>(view_of(cube, "[0, :, ::2]")), "strides (5, 2)");
  EXPECT_FAILS(Matrix<float>(view_of(cube, "[0, ::-1]")), "strides (-5, 1)");
  EXPECT_FAILS(RowMajorMatrix<float>(view_of(cube, "[0].T")), "row-major");
  EXPECT_FAILS(Matrix<int>(view_of(cube, "[0]")), "of i32, not f32");
  EXPECT_FAILS(view_of(cube, ".T.flatten()"), "copy the tensor first");
}

TEST_P(Matrices, PacksBackToBackAndKeepsValues) {
  auto bytes = Matrix<uint8_t>::unplaced(1, 3);
  EXPECT_FAILS(bytes.to_vector(), "no memory yet");
  ColumnMajorMatrix<float> floats = counting(ColumnMajorMatrix<float>(Device::cpu, 2, 2, column_major, 5));
  auto halves = Matrix<Half>::unplaced(3, 1);
  pack(Arena(device()), {&bytes, &floats, &halves});
  EXPECT_EQ(static_cast<void*>(floats.data()), bytes.data() + 4);
  EXPECT_EQ(static_cast<void*>(halves.data()), floats.data() + 4);
  EXPECT_EQ(halves.tensor().storage.bytes, 26);
  EXPECT_EQ(floats.to_vector(), (Floats{0, 2, 1, 3}));
  EXPECT_EQ(floats.device(), device());
  EXPECT_FAILS(floats.resize(1, 1), "does not own");
  EXPECT_FAILS(pack(Arena(device()), {&bytes, &bytes}), "distinct");
}

TEST_P(Matrices, TheCallersBufferOnlyGrows) {
  Buffer<std::byte> buffer(device());
  Matrix<float> a = counting(Matrix<float>(device(), 1, 4));
  Matrix<float> b = counting(Matrix<float>(device(), 1, 2));
  pack(buffer, {&a, &b});
  const std::byte* start = buffer.data();
  pack(buffer, {&b, &a});  // Each lands where the other was.
  EXPECT_EQ(a.to_vector(), (Floats{0, 1, 2, 3}));
  EXPECT_EQ(b.to_vector(), (Floats{0, 1}));
  pack(buffer, {&b});
  EXPECT_EQ(buffer.size(), 24);
  buffer.clear();
  pack(buffer, {&b});
  EXPECT_EQ(b.to_vector(), (Floats{0, 1}));
  EXPECT_EQ(static_cast<void*>(b.data()), start);

  auto large = Matrix<float>::unplaced(10, 10);
  pack(buffer, {&large});
  large.memset(0xFF);
  EXPECT_EQ(buffer.size(), 400);
  EXPECT_EQ(a.to_vector(), (Floats{0, 1, 2, 3}));
}

// From tiny-cuda-nn's GPUMatrix.
TEST_P(Matrices, InitializersAdvanceTheCallersGenerator) {
  struct ForeignPcg32 {
    uint64_t state;
    uint64_t inc;
  } foreign{Pcg32(42).state(), 3};
  const Matrix<Half> strided = Matrix<Half>(device(), 40, 20, column_major).slice(3, 33, 2, 12);
  strided.initialize(Initializer::uniform(-0.3, 2.7), foreign);
  EXPECT_EQ(strided.to_vector()[1].bits, 0x40C7);
  EXPECT_EQ(Pcg32::resume(foreign.state, foreign.inc).next_uint(), 2654178112);

  Pcg32 generator(1337);
  const Matrix<float> matrix(device(), 64, 32);
  EXPECT_FAILS(matrix.initialize(Initializer::uniform(2, 1), generator), "above");
  matrix.initialize({Init::xavier}, generator);
  EXPECT_EQ(std::bit_cast<uint32_t>(matrix.to_vector()[3]), 0xBE3DE448);
  EXPECT_EQ(generator.next_uint(), 979750539);
}

TEST_P(Matrices, OffsetsPassFourGigabytes) {
  constexpr int64_t kStride = (int64_t{1} << 32) + 8;
  const Matrix<uint8_t> matrix(device(), 2, 4, row_major, kStride);  // Hardly any of its pages are touched.
  matrix.memset(7);
  matrix.slice(1, 1, 1, 2).copy_from(std::vector<uint8_t>{1, 2});
  EXPECT_EQ(matrix.to_vector(), (std::vector<uint8_t>{7, 7, 7, 7, 7, 1, 2, 7}));
  EXPECT_EQ(matrix.pitched().ptr(1), matrix.data() + kStride);
  EXPECT_EQ(matrix.transposed().view().ptr(3, 1), matrix.data() + kStride + 3);
}

// The model of a matrix: which cell of a plain vector each element is.
struct Cells {
  size_t& at(int64_t row, int64_t column) { return cells[row * columns + column]; }

  int64_t rows;
  int64_t columns;
  std::vector<size_t> cells = std::vector<size_t>(rows * columns);
};

Cells model_slice(Cells whole, int64_t row, int64_t rows, int64_t column, int64_t columns, bool transpose) {
  Cells part{transpose ? columns : rows, transpose ? rows : columns};
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) (transpose ? part.at(c, r) : part.at(r, c)) = whole.at(row + r, column + c);
  }
  return part;
}

void random_write(Random& random, const Matrix<int32_t>& matrix, Cells& model, std::vector<double>& memory) {
  const int64_t choice = random.between(0, 2);
  std::vector<int32_t> values(matrix.size());
  for (int32_t& value : values) value = static_cast<int32_t>(random.bits());
  const auto byte = static_cast<uint8_t>(random.bits());
  Pcg32 generator(0);
  if (choice == 0) matrix.copy_from(values);
  if (choice == 1) matrix.memset(byte);
  if (choice == 2) matrix.initialize({Init::diagonal, 9}, generator);
  for (int64_t r = 0; r < model.rows; ++r) {
    for (int64_t c = 0; c < model.columns; ++c) {
      const int64_t place = matrix.order() == row_major ? r * model.columns + c : c * model.rows + r;
      memory[model.at(r, c)] = choice == 0   ? values[place]
                               : choice == 1 ? static_cast<int32_t>(byte * 0x01010101U)
                               : r == c      ? 9
                                             : 0;
    }
  }
}

TEST_P(Matrices, RandomChainsOfViewsAndWritesMatchAModel) {
  Random random(31);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t rows = random.between(1, 70);
    const int64_t columns = random.between(1, 70);
    std::vector<Matrix<int32_t>> matrices;
    matrices.emplace_back(Arena(device()), rows, columns, static_cast<Order>(trial % 2), random.between(0, 1) * 75);
    zero(matrices[0].tensor().storage);
    std::vector<Cells> models{{rows, columns}};
    std::iota(models[0].cells.begin(), models[0].cells.end(), 0);
    std::vector<double> memory(rows * columns);
    for (int step = 0; step < 10; ++step) {
      const int64_t from = random.between(0, std::ssize(models) - 1);
      const int64_t row = random.between(0, models[from].rows / 2);
      const int64_t column = random.between(0, models[from].columns / 2);
      const int64_t height = random.between(0, models[from].rows - row);
      const int64_t width = random.between(0, models[from].columns - column);
      const bool transpose = random.between(0, 1) == 1;
      const Matrix<int32_t> part = matrices[from].slice(row, height, column, width);
      matrices.push_back(transpose ? part.transposed() : part.alias());
      models.push_back(model_slice(models[from], row, height, column, width, transpose));
      const int64_t written = random.between(0, std::ssize(models) - 1);
      random_write(random, matrices[written], models[written], memory);
    }
    for (size_t i = 0; i < models.size(); ++i) {
      std::vector<double> expected;
      for (const size_t cell : models[i].cells) expected.push_back(memory[cell]);
      ASSERT_EQ(values_of(matrices[i].tensor()), expected) << "trial " << trial << ", view " << i;
    }
  }
}

}  // namespace
}  // namespace tensorloupe::test
