#include "tensorloupe/tensor_wrap.h"

#include "tests/support/backends.h"

// kernels_test.cu runs wraps on the GPU, with CUDA's own vector types.
namespace tensorloupe::test {
namespace {

struct Pixel {
  uint8_t x, y, z;
};
struct alignas(16) Quad {
  float x, y, z, w;
};
struct At2 {
  int x, y;
};

static_assert(std::is_trivially_copyable_v<StridedWrap<float, 5>> && std::is_trivial_v<PitchedWrap<const Quad, 2>>);
static_assert(sizeof(TensorWrap<float, 64, 16, 4>) == sizeof(float*));
static_assert(sizeof(TensorWrap<float, kDynamic, 16, kDynamic>) == sizeof(float*) + 16);
static_assert(std::is_same_v<PitchedWrap<float, 3>, TensorWrap<float, kDynamic, kDynamic, 4>>);
static_assert(std::is_convertible_v<PitchedWrap<float, 2>, PitchedWrap<const float, 2>>);
static_assert(!std::is_constructible_v<PitchedWrap<float, 2>, PitchedWrap<const float, 2>>);
static_assert(TensorWrap<float, kDynamic, -16, kDynamic>(nullptr, 100, 4).byte_stride(2) == 4);

template <int kRank>
void check_random_views(Random& random) {
  Shape shape(kRank);
  for (int64_t& size : shape) size = random.between(1, 5);
  const Tensor tensor = viewed(random_tensor(Device::cpu, DType::f64, shape, random, false), random.view(shape));
  const StridedWrap<const double, kRank> wrap = make_wrap<StridedWrap<double, kRank>>(tensor);
  const std::vector<double> expected = values_of(tensor);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    std::array<int64_t, kRank> index{};
    for (int axis = 0; axis < kRank; ++axis) index[axis] = unravel(i, tensor.layout.shape)[axis];
    ASSERT_EQ(std::apply(wrap, index), expected[i]);
  }
}

TEST(TensorWrap, ReachesEveryElementOfAnyView) {
  Random random(61);
  for (int trial = 0; trial < 30; ++trial) {
    check_random_views<1>(random);
    check_random_views<2>(random);
    check_random_views<3>(random);
    check_random_views<4>(random);
    check_random_views<5>(random);
    check_random_views<6>(random);
  }
}

TEST(TensorWrap, ChecksStaticStridesTypeAndRank) {
  using Fixed = TensorWrap<float, kDynamic, 16, 4>;
  const Tensor tensor = make_tensor(Device::cpu, DType::f32, {2, 3, 4});
  const auto* data = reinterpret_cast<float*>(tensor.storage.data());
  const auto wrap = make_wrap<Fixed>(tensor);
  EXPECT_EQ(wrap.ptr(), data);
  EXPECT_EQ(wrap.ptr(1), data + 12);
  EXPECT_EQ(wrap.ptr(1, 2), data + 20);
  EXPECT_EQ((StridedWrap<const float, 3>(wrap).ptr(1, 2, 3)), data + 23);
  EXPECT_EQ(make_wrap<Fixed>(view_of(tensor, "[:, 2::2]")).ptr(1), data + 20);  // One row has no stride to speak of.
  EXPECT_FAILS(make_wrap<Fixed>(view_of(tensor, "[:, ::2]")), "axis 1 at 16 bytes, but it is 32");
  EXPECT_FAILS(make_wrap<Fixed>(view_of(tensor, "[0]")), "rank 3 cannot cover shape 3×4");
  EXPECT_FAILS((make_wrap<StridedWrap<int, 3>>(tensor)), "i32 cannot cover a tensor of f32");
  EXPECT_FAILS(make_wrap<Fixed>(wrap.ptr(), {48, 16, 8}), "axis 2 at 4 bytes, but it is 8");
  Tensor constant = tensor;
  constant.storage.read_only = true;
  EXPECT_FAILS(make_wrap<Fixed>(constant), "read-only");
}

TEST(TensorWrap, VectorElementsTakeTheLastAxis) {
  const Tensor tensor = make_tensor(Device::cpu, DType::f32, {3, 2, 8});
  const auto* data = reinterpret_cast<float*>(tensor.storage.data());
  using Quads = StridedWrap<Quad, 2>;
  EXPECT_EQ((&make_wrap<Quads>(view_of(tensor, "[..., 4:]"))[At2{1, 2}].y), data + 2 * 16 + 8 + 5);
  EXPECT_FAILS(make_wrap<Quads>(tensor), "further axis of 4");
  EXPECT_FAILS(make_wrap<Quads>(view_of(tensor, "[..., 1:5]")), "not aligned to 16");
  EXPECT_FAILS(make_wrap<Quads>(view_of(tensor, "[..., ::2]")), "must adjoin");
}

TEST(TensorWrap, WrapsImages) {
  const Tensor batch = make_tensor(Device::cpu, DType::u8, {2, 4, 5, 3});
  auto* data = reinterpret_cast<uint8_t*>(batch.storage.data());
  EXPECT_EQ(&wrap_nhw<Pixel>(batch)(1, 2, 3).z, data + 60 + 30 + 9 + 2);
  EXPECT_EQ(&wrap_nhw<Pixel>(view_of(batch, "[1]"))(0, 2, 3).z, data + 101);
  EXPECT_EQ(&wrap_nhwc<uint8_t>(view_of(batch, "[1]"))(0, 2, 3, 2), data + 101);
  EXPECT_EQ(&wrap_nhw<uint8_t>(view_of(batch, ".reshape(2, 4, 15, 1)"))(1, 2, 11), data + 101);
  EXPECT_FAILS(wrap_nhw<uint8_t>(batch), "cannot cover shape 2×4×5×3");
  EXPECT_FAILS(wrap_nhwc<uint8_t>(view_of(batch, ".permute(0, 2, 3, 1)")), "axis 3 at 1 bytes");

  auto* pixels = reinterpret_cast<Pixel*>(data);
  EXPECT_EQ(&wrap_image(pixels, 5, 16)(2, 1).x, data + 35);  // The pitch is no multiple of the pixel.
  EXPECT_EQ(&wrap_images(pixels, 5, 3, 16, 50)(1, 2, 1).x, data + 85);
  EXPECT_FAILS(wrap_image(pixels, 5, 14), "14 bytes is less than a row of 15");
  EXPECT_FAILS(wrap_image(pixels, -5, -8), "negative");
  EXPECT_FAILS(wrap_images(pixels, 5, 3, 16, 40), "an image of 48");
  EXPECT_FAILS(wrap_image(reinterpret_cast<float*>(data), 2, 10), "not aligned to 4");
}

}  // namespace
}  // namespace tensorloupe::test
