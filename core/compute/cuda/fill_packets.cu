#include <cuda_bf16.h>

#include "core/compute/cuda/packets.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/fill_rule.h"

namespace tensorloupe::cuda {
namespace {

using Form = FillRule::Form;

// A thread makes one packet from consecutive draws, then leaps over the other threads' packets.
template <class Element, Form kForm>
__global__ void random_packets_kernel(Vector<Element>* data, int64_t packets, const FillRule rule, Pcg32::Jump leap) {
  constexpr int kSize = 16 / sizeof(Element);
  constexpr int kDraws = kForm == Form::normal ? 2 : 1;
  Pcg32 start = rule.start;
  start.advance(static_cast<uint64_t>(thread_number() * kSize * kDraws));
  for (int64_t packet = thread_number(); packet < packets; packet += thread_count(), start.advance(leap)) {
    Pcg32 generator = start;
    Vector<Element> vector;
#pragma unroll
    for (Element& element : vector.elements) {
      element = static_cast<Element>(rule.random_value(kForm, generator));
#pragma unroll
      for (int draw = 0; draw < kDraws; ++draw) generator.next_uint();
    }
    data[packet] = vector;
  }
}

template <class Element>
bool try_packets(const Tensor& tensor, const Walk& walk, const FillRule& rule) {
  constexpr int kSize = 16 / sizeof(Element);
  Element* first = reinterpret_cast<Element*>(tensor.storage.data()) + walk.offset;
  if (reinterpret_cast<uintptr_t>(first) % 16 != 0 || walk.count % kSize != 0) return false;
  const auto kernel = rule.form == Form::normal    ? random_packets_kernel<Element, Form::normal>
                      : rule.form == Form::uniform ? random_packets_kernel<Element, Form::uniform>
                                                   : random_packets_kernel<Element, Form::symmetric>;
  const int64_t blocks = blocks_to_fill_gpu(kernel, walk.count / kSize);
  launch("initialize", kernel, blocks, reinterpret_cast<Vector<Element>*>(first), walk.count / kSize, rule,
         rule.start.jump(blocks * kBlockSize * kSize * rule.draws_per_element()));
  return true;
}

}  // namespace

bool fill_in_packets(const Tensor& tensor, const Walk& walk, const FillRule& rule) {
  if (!walk.is_contiguous() || !rule.suits_vectors()) return false;
  if (tensor.dtype == DType::f32) return try_packets<float>(tensor, walk, rule);
  if (tensor.dtype == DType::f16) return try_packets<__half>(tensor, walk, rule);
  return tensor.dtype == DType::bf16 && try_packets<__nv_bfloat16>(tensor, walk, rule);
}

}  // namespace tensorloupe::cuda
