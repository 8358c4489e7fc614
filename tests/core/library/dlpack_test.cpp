#include "tensorloupe/dlpack.h"

#include <sstream>

#include "tests/support/backends.h"

// tests/package exchanges tensors with NumPy.
namespace tensorloupe::test {
namespace {

class DLPack : public OnEachBackend {
 protected:
  // Over the bytes 0, 1, 2…
  DLTensor describe(DLDataType type, Shape shape, std::vector<int64_t> strides = {}, uint64_t byte_offset = 0) {
    shape_ = std::move(shape);
    strides_ = std::move(strides);
    bytes_ =
        generated(device(), DType::u8, {256}, [](int64_t i) { return Element{DType::u8, static_cast<uint64_t>(i)}; });
    return {data(),
            {device() == Device::cpu ? kDLCPU : kDLCUDA, 0},
            static_cast<int32_t>(shape_.size()),
            type,
            shape_.data(),
            strides_.empty() ? nullptr : strides_.data(),
            byte_offset};
  }
  std::byte* data() const { return bytes_.storage.data(); }

 private:
  Tensor bytes_;
  Shape shape_;
  std::vector<int64_t> strides_;
};
RUN_ON_EACH_BACKEND(DLPack);

const std::byte* first_element(const Tensor& tensor) {
  return tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype);
}

TEST_P(DLPack, EveryTypeAndViewGoesRoundWithoutACopy) {
  Random random(71);
  for (const DTypeInfo& type : all_dtypes()) {
    const Shape shape = random.shape(4, 5);
    const Tensor tensor = viewed(random_tensor(device(), type.dtype, shape, random, true), random.view(shape));
    const Tensor back = from_dlpack(to_dlpack(tensor));
    EXPECT_EQ(first_element(back), first_element(tensor));
    EXPECT_EQ(back.layout.strides, tensor.layout.strides);
    EXPECT_EQ(back.device(), device());
    EXPECT_EQ(elements_of(back), elements_of(tensor)) << type.name;
  }
}

// The codes and widths of DLPack 1.1.
TEST_P(DLPack, EveryTypeCodeImportsAndExportsAgain) {
  const std::vector<std::tuple<uint8_t, uint8_t, const char*>> codes{
      {0, 16, "i16"},     {1, 64, "u64"},         {2, 16, "f16"},        {3, 64, "u64"},
      {4, 16, "bf16"},    {5, 64, "c64"},         {5, 128, "c128"},      {5, 32, "f16"},
      {6, 8, "bool"},     {7, 8, "f8_e3m4"},      {8, 8, "f8_e4m3ieee"}, {9, 8, "f8_e4m3b11fnuz"},
      {10, 8, "f8_e4m3"}, {11, 8, "f8_e4m3fnuz"}, {12, 8, "f8_e5m2"},    {13, 8, "f8_e5m2fnuz"},
      {14, 8, "f8_e8m0"}, {15, 6, "u8"},          {16, 6, "u8"},         {17, 4, "u8"},
      {0, 4, "u8"}};
  for (const auto& [code, bits, name] : codes) {
    for (const uint16_t lanes : {1, 2, 4}) {
      const Tensor tensor = from_dlpack(describe({code, bits, lanes}, {1, 4}));
      EXPECT_EQ(dtype_name(tensor.dtype), name);
      EXPECT_EQ(tensor.storage.bytes, 4 * bits * lanes / 8);
      DLManagedTensor* again = to_legacy_dlpack(tensor, DLDataType{code, bits, lanes});
      EXPECT_EQ(again->dl_tensor.data, data());
      EXPECT_EQ(Shape(again->dl_tensor.shape, again->dl_tensor.shape + again->dl_tensor.ndim), (Shape{1, 4}));
      EXPECT_EQ(again->dl_tensor.strides[1], 1);
      again->deleter(again);
    }
  }
  EXPECT_FAILS(from_dlpack(describe({129, 8, 1}, {1})), "code 129");
  EXPECT_FAILS(from_dlpack(describe({kDLFloat, 32, 0}, {1})), "lanes 0");
}

TEST_P(DLPack, HonoursStridesOffsetAndLanes) {
  const Tensor tensor = from_dlpack(describe({kDLUInt, 8, 3}, {2, 2}, {-4, 2}, 100));
  EXPECT_EQ(tensor.layout.shape, (Shape{2, 2, 3}));
  EXPECT_EQ(values_of(tensor), (std::vector<double>{100, 101, 102, 106, 107, 108, 88, 89, 90, 94, 95, 96}));
  EXPECT_FAILS(to_dlpack(view_of(tensor, "[..., ::-1]"), DLDataType{kDLUInt, 8, 3}), "cannot be exported");
  EXPECT_FAILS(to_dlpack(tensor, DLDataType{kDLFloat, 32, 1}), "cannot be exported");
  EXPECT_FAILS(from_dlpack(describe({kDLFloat, 32, 1}, {2}, {}, 2)), "not aligned");
  EXPECT_FAILS(from_dlpack(describe({kDLFloat, 32, 1}, {-2})), "negative");
}

TEST_P(DLPack, UnpacksNarrowElementsOnRequest) {
  const auto unpacked = [&](DLDataType type) {
    return values_of(from_dlpack(describe(type, {3}, {}, 0x9F), PackedElements::unpack));
  };
  EXPECT_EQ(unpacked({kDLFloat4_e2m1fn, 4, 1}), (std::vector<double>{-6, -0.5, 0}));
  EXPECT_EQ(unpacked({kDLInt, 4, 2}), (std::vector<double>{-1, -7, 0, -6, 1, -6}));
  EXPECT_FAILS(from_dlpack(describe({kDLFloat4_e2m1fn, 4, 1}, {3}, {2})), "without strides");
}

TEST_P(DLPack, PaddedIntegersStayPadded) {
  for (const uint8_t code : {kDLInt, kDLUInt}) {
    DLManagedTensorVersioned padded{
        {1, 1}, nullptr, nullptr, DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED, describe({code, 4, 1}, {4})};
    DLManagedTensorVersioned* again = to_dlpack(from_dlpack(&padded), {code, 4, 1}, true);
    EXPECT_EQ(again->flags, padded.flags);
    EXPECT_EQ(values_of(from_dlpack(again)), (std::vector<double>{0, 1, 2, 3}));
  }
}

TEST_P(DLPack, TheDeleterRunsOnceWhenTheLastViewGoes) {
  int deleted = 0;
  const auto count = [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); };
  DLManagedTensorVersioned managed{
      {1, 1}, &deleted, count, DLPACK_FLAG_BITMASK_READ_ONLY, describe({kDLUInt, 8, 1}, {4})};
  DLManagedTensorVersioned* passed_on = to_dlpack(view_of(from_dlpack(&managed), "[1:]"));
  EXPECT_EQ(deleted, 0);
  EXPECT_EQ(passed_on->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_FAILS(to_legacy_dlpack(from_dlpack(passed_on)), "read-only");
  EXPECT_EQ(deleted, 1);

  managed.dl_tensor.device.device_type = kDLVulkan;
  EXPECT_FAILS(from_dlpack(&managed), "device type 7");
  managed.version.major = 2;
  EXPECT_FAILS(from_dlpack(&managed), "version 2.1");
  EXPECT_EQ(deleted, 3);
}

TEST(DLPackStreams, AreLittleEndian) {
  std::stringstream stream;
  write_dlpack_type(stream, {kDLFloat, 32, 0x0104});
  write_dlpack_device(stream, {kDLCUDAManaged, 0x0203});
  EXPECT_EQ(stream.str(), std::string("\x02\x20\x04\x01\x0D\0\0\0\x03\x02\0\0", 12));
  EXPECT_EQ(read_dlpack_type(stream).lanes, 0x0104);
  EXPECT_EQ(read_dlpack_device(stream).device_id, 0x0203);
  EXPECT_FAILS(read_dlpack_device(stream), "takes 8 bytes, but the stream gave 0");
}

}  // namespace
}  // namespace tensorloupe::test
