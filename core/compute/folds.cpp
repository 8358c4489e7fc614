#include "core/compute/folds.h"

#include <bit>

#include "core/base/progress.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/lane_jobs.h"
#include "core/compute/memory.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

int64_t count_between(const Shape& shape, int first_axis, int end_axis) {
  return element_count({shape.begin() + first_axis, shape.begin() + end_axis});
}

// Of the index among those axes alone, in row-major order.
int64_t place_between(const Index& index, const Shape& shape, int first_axis, int end_axis) {
  int64_t place = 0;
  for (int axis = first_axis; axis < end_axis; ++axis) place = place * shape[axis] + index[axis];
  return place;
}

Partial* partials_in(const Storage& storage) { return reinterpret_cast<Partial*>(storage.data()); }

Storage room_for_partials(Device device, int64_t count) {
  return backend_for(device).allocate(count * static_cast<int64_t>(sizeof(Partial)));
}

// `values` are row-major.
void add_to_totals(const AxesFold& request, Folding folding, const Tensor& values, int64_t first_place,
                   Partial* totals) {
  const Device device = values.device();
  const Shape& shape = values.layout.shape;
  const int64_t outer = count_between(shape, 0, request.first_axis);
  const int64_t length = count_between(shape, request.first_axis, request.end_axis);
  const int64_t inner = count_between(shape, request.end_axis, values.layout.rank());
  const bool is_host = device == Device::cpu;
  const auto weave = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(
      std::min(kHostLanes / inner, is_host ? length / 48 : std::max(length / 256, std::min<int64_t>(length / 4, 16))),
      1))));
  const int64_t rows = std::min<int64_t>(divide_up(length, weave), 256);
  FoldRowsJob job{folding,    PlainValues(values), length, inner, weave, rows, divide_up(length, weave * rows),
                  first_place};
  int64_t parts = job.parts();
  Storage partials = room_for_partials(device, outer * parts * inner);
  job.partials = partials_in(partials);
  const Backend& backend = backend_for(device);
  backend.run(LaneJob{job, outer * job.segments * divide_up(inner * weave, lanes_on(device, FoldRowsJob::kGpuLanes)),
                      rows * std::min<int64_t>(inner * weave, lanes_on(device, FoldRowsJob::kGpuLanes))});
  while (parts > MergePartialsJob::kFanIn) {
    const int64_t fewer = divide_up(parts, MergePartialsJob::kFanIn);
    Storage merged = room_for_partials(device, outer * fewer * inner);
    backend.run(LaneJob{MergePartialsJob{folding, partials_in(partials), parts, inner, false, partials_in(merged)},
                        outer * fewer * inner, MergePartialsJob::kFanIn});
    partials = std::move(merged);
    parts = fewer;
  }
  backend.run(
      LaneJob{MergePartialsJob{folding, partials_in(partials), parts, inner, true, totals}, outer * inner, parts});
}

void fold_lines(const AxesFold& request, const Tensor& input, const Tensor& out) {
  const Device device = out.device();
  const Shape& shape = input.layout.shape;
  const bool on_integers =
      out.dtype == DType::i64 && input.dtype != DType::u64 && info(input.dtype).encoding.kind != Kind::floating;
  const Storage totals = room_for_partials(device, out.layout.count());
  zero(totals);
  const int64_t inner = count_between(shape, request.end_axis, input.layout.rank());
  const DType wide = on_integers ? DType::i64 : DType::f64;
  const bool is_ready =
      !is_streamed(input.storage) && PlainValues::reads(input.dtype, wide) && input.layout.is_dense(Order::row_major);
  // Each is one index of some axes, a range of the next and all of the rest, so its lines' totals lie together.
  const std::vector<Slab> slabs = slabs_of(Layout::dense(shape),
                                           int64_t{1} << (device == Device::cpu ? 22
                                                          : is_ready            ? 30
                                                                                : 26),
                                           0);
  for (const Slab& slab : slabs) {
    const ProgressScope scope(&slab - slabs.data(), 1, std::ssize(slabs));
    report_progress(0, 1);
    Tensor values = box_on(device, input, slab);
    const DType dtype = PlainValues::reads(values.dtype, wide) ? values.dtype : wide;
    if (dtype != values.dtype || !values.layout.is_dense(Order::row_major)) values = copy_as(dtype, values);
    add_to_totals(request, {request.fold, on_integers}, values,
                  place_between(slab.origin, shape, request.first_axis, request.end_axis),
                  partials_in(totals) + place_between(slab.origin, shape, 0, request.first_axis) * inner +
                      place_between(slab.origin, shape, request.end_axis, input.layout.rank()));
  }
  backend_for(device).run(LaneJob{FinishFoldJob{request, partials_in(totals), out.dtype,
                                                out.storage.data() + out.layout.offset * element_size(out.dtype)},
                                  out.layout.count()});
}

}  // namespace

Layout lines_behind(const AxesFold& request, const Layout& input, Slab box) {
  box.origin.insert(box.origin.begin() + request.first_axis, request.end_axis - request.first_axis, 0);
  box.shape.insert(box.shape.begin() + request.first_axis, input.shape.begin() + request.first_axis,
                   input.shape.begin() + request.end_axis);
  return box.within(input);
}

void fold_axes(const AxesFold& request, const Tensor& input, const Tensor& out) {
  // A total takes several times the memory of its result.
  const int64_t most_lines = int64_t{1} << (out.device() == Device::cpu ? 18 : 22);
  const std::vector<Slab> pieces = slabs_of(Layout::dense(out.layout.shape), most_lines, 0);
  for (const Slab& piece : pieces) {
    const ProgressScope scope(&piece - pieces.data(), 1, std::ssize(pieces));
    fold_lines(request, input.with_layout(lines_behind(request, input.layout, piece)),
               out.with_layout(piece.within(out.layout)));
  }
}

}  // namespace tensorloupe
