#include "core/compute/block_rounding.h"

#include "core/compute/element_jobs.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {

bool can_round_as(DType block_type) {
  using enum DType;
  return block_type == q8_0 || block_type == q4_0 || block_type == q4_k || block_type == q5_k || block_type == q6_k ||
         block_type == mxfp4;
}

Tensor rounded_as(DType dtype, const Tensor& tensor) {
  const Device device = tensor.device();
  const Tensor values = allocate_tensor(device, DType::f32, tensor.layout.shape);
  cast_elements(tensor, values);
  const BlockType& type = block_type(dtype);
  const int64_t groups = values.layout.count() / type.group;
  const Tensor fits = allocate_tensor(device, DType::f32, {type.group < type.elements ? 2 * groups : 0});
  const RoundingGroups work{dtype, info(DType::f16).encoding, floats_in(values), floats_in(fits)};
  if (type.group < type.elements) run_job(device, {FitGroupJob{work}, groups, int64_t{20} * type.group});
  run_job(device, {RoundGroupJob{work}, groups, type.group});
  return values;
}

}  // namespace tensorloupe
