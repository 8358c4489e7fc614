#include "core/memory/kernel/kernel_access.h"

#include <cmath>
#include <ranges>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/compute/read_pattern.h"
#include "core/memory/kernel/c_types.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostSurveyed = 2048;

Shape with_three_sizes(Shape block) {
  block = checked_block(std::move(block));
  block.resize(3, 1);
  return block;
}

int64_t row_length_of(const Backing& backing) {
  return backing.tensor && backing.tensor->shape().size() > 1 ? backing.tensor->shape().back() : kWarpThreads;
}

// Sizes are written in capitals, or say what they are. Tiles are small, whatever the tensor.
int64_t likely_value(const std::string& name, int64_t row_length) {
  if (mentions(name, {"pad", "skew", "offset"})) return 0;
  const bool is_capital = lower_case(name.substr(0, 1)) != name.substr(0, 1);
  if (mentions(name, {"tile", "block", "warp"}) || (is_capital && name.size() == 2 && name.find_first_of("BT") == 0))
    return mentions(name, {"rows"}) ? 8 : kWarpThreads;
  const bool is_size =
      is_capital || is_one_of(name, {"n", "w", "h", "nx", "ny"}) || name.starts_with("ld") ||
      mentions(name, {"width", "height", "cols", "columns", "rows", "pitch", "stride", "size", "dim", "len"});
  return is_size ? row_length : 0;
}

}  // namespace

Shape checked_block(Shape block) {
  if (block.empty() || block.size() > 3 || std::ranges::min(block) < 1 || std::ranges::max(block) > 1024 ||
      element_count(block) > 1024)
    fail("a block has one to three sizes, x first, and 1 to 1,024 threads; not {}", join(block, "×"));
  return block;
}

KernelAccess::KernelAccess(const TypedAccess& typed, AccessSite site, const Backing& backing, OpenNames open_names)
    : typed_(typed),
      site_(std::move(site)),
      open_names_(open_names),
      row_length_(row_length_of(backing)),
      evaluator_(site_, with_three_sizes(typed.block), [this](const Syntax& name) { return constant_for(name); }),
      array_(array_of(backing)),
      vector_(typed.vector) {
  if (site_.is_address && vector_ == 1)
    throw FormulaError("this only gives an address; say how much each thread loads from it, or write the load itself",
                       site_.span);
  if (!site_.read_as.empty()) {
    const CType* type = find_c_type(site_.read_as);
    const int bits = info(array_.dtype).encoding.bits;
    if (type == nullptr || info(type->dtype).encoding.bits < bits)
      throw FormulaError(fmt("a cast is followed only to one of CUDA's types that is as wide as {}, or wider",
                             info(array_.dtype).name),
                         site_.span);
    vector_ = info(type->dtype).encoding.bits / bits;
  }
  bytes_per_load(array_.dtype, vector_);
  if (typed.swizzle && typed.swizzle->bits > 0 && (int64_t{1} << typed.swizzle->base) < vector_)
    fail("{} would split a load of {} elements; its M must be larger", typed.swizzle->text(), vector_);
}

int64_t KernelAccess::constant_for(const Syntax& name) {
  const auto given = typed_.constants.find(name.text);
  const bool is_cudas = name.text.find('.') != std::string::npos;
  if (given == typed_.constants.end() && !is_cudas && open_names_ == OpenNames::refused)
    throw FormulaError(fmt("{0} has no value; give it one first, as in int {0} = 32; or with -D {0}=32", name.text),
                       name.span);
  const int64_t value = given != typed_.constants.end() ? given->second
                        : is_cudas                      ? (name.text.starts_with("grid") ? 1 : 0)
                                                        : likely_value(name.text, row_length_);
  constants_.emplace_back(name.text, value);
  return value;
}

KernelAccess::Array KernelAccess::array_of(const Backing& backing) {
  const KernelStep* declared = site_.array.empty() ? nullptr : site_.array_step();
  if (declared != nullptr && declared->mistake) throw FormulaError(*declared->mistake);
  if (declared != nullptr &&
      (declared->kind != KernelStep::Kind::array || declared->value.kind != Syntax::Kind::omitted))
    throw FormulaError(fmt("where {} points is not followed; write its offset into the index", site_.array),
                       site_.span);
  const CType* type = declared != nullptr ? find_c_type(declared->type) : nullptr;
  if (declared != nullptr && type == nullptr && declared->type != kOpenType)
    throw FormulaError(
        fmt("{} is not a type that one instruction is known to load; write float, half, float4 or the like",
            declared->type),
        site_.span);
  const ArraySpace space = declared != nullptr ? declared->space : ArraySpace::unknown;
  if (space == ArraySpace::constant)
    throw FormulaError("constant memory has neither sectors nor banks, and is not modelled", site_.span);
  Array array{.dtype = type != nullptr ? type->dtype : backing.dtype, .space = space};
  const size_t count = site_.subscripts.size();
  if (declared != nullptr && !declared->sizes.empty()) {
    Shape shape;
    for (const Syntax& size : declared->sizes) {
      shape.push_back(evaluator_.constant(size, *declared));
      if (shape.back() < 1 || shape.back() > INT32_MAX)
        throw FormulaError(fmt("an array cannot have a size of {}", shape.back()), size.span);
    }
    if (count != shape.size() && !site_.counts_in_loads)
      throw FormulaError(fmt("{} is declared with {}", site_.array, counted(std::ssize(shape), "subscript")),
                         site_.span);
    if (element_count(shape) > array.slots.end)
      throw FormulaError("this array is too large", declared->sizes.front().span);
    array.addressing.emplace(Layout::dense(shape));
  } else if (backing.tensor &&
             (type == nullptr || (!is_block_type(backing.dtype) &&
                                  info(type->dtype).encoding.bits == info(backing.dtype).encoding.bits)) &&
             space != ArraySpace::shared) {
    array = {backing.dtype, backing.tensor, {}, true, space, backing.slice};
  }
  if (count > 1 && (!array.addressing || array.addressing->shape().size() < count))
    throw FormulaError(fmt("{} subscripts need a tensor with as many axes, or a declaration such as float {}[32][32];",
                           count, site_.array),
                       site_.span);
  if (array.addressing)
    array.slots =
        array.addressing->map() ? Reach{0, array.addressing->map()->slots()} : reach_of(array.addressing->layout());
  return array;
}

int64_t KernelAccess::warps() const { return divide_up(element_count(typed_.block), kWarpThreads); }

int KernelAccess::end_of(int64_t warp) const {
  return static_cast<int>(std::min((warp + 1) * kWarpThreads, element_count(typed_.block)));
}

KernelAccess::Lane KernelAccess::located(int lane, Index subscripts, int64_t moved_by) const {
  const Addressing* addressing = array_.addressing ? &*array_.addressing : nullptr;
  const bool has_strides = addressing != nullptr && !addressing->map();
  __int128 slot = __int128{has_strides ? addressing->layout().offset : 0} + moved_by;
  bool is_outside = false;
  if (subscripts.size() == 1) {
    slot += __int128{subscripts.front()} * (site_.counts_in_loads ? vector_ : 1);
  } else {
    const Shape& shape = addressing->shape();
    Index index = array_.slice;
    index.resize(shape.size() - subscripts.size());
    index.insert(index.end(), subscripts.begin(), subscripts.end());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      is_outside = is_outside || index[axis] < 0 || index[axis] >= shape[axis];
      if (has_strides)
        slot +=
            __int128{std::clamp<int64_t>(index[axis], -(1LL << 50), 1LL << 50)} * addressing->layout().strides[axis];
    }
    if (!has_strides) slot = is_outside ? -1 : addressing->slot_of(index);
    is_outside = is_outside ||
                 (has_strides && addressing->layout().strides.back() == 1 && index.back() + vector_ > shape.back());
  }
  // An unsigned index that went below 0 names no place that could be drawn.
  const bool has_address = slot >= 0 && slot < std::max(array_.slots.end, int64_t{1} << 31) &&
                           (addressing != nullptr || slot < UINT32_MAX - (1 << 24) || slot > UINT32_MAX);
  const int64_t address = has_address ? static_cast<int64_t>(slot) : -1;
  const int64_t moved = has_address && typed_.swizzle ? (*typed_.swizzle)(address) : address;
  return {lane, std::move(subscripts), address,
          is_outside || moved < array_.slots.first || moved + vector_ > array_.slots.end};
}

std::vector<KernelAccess::Lane> KernelAccess::lanes(const Moment& moment) {
  std::vector<Lane> active;
  for (int thread = static_cast<int>(moment.warp) * kWarpThreads; thread < end_of(moment.warp); ++thread) {
    if (std::optional<Index> subscripts = evaluator_.subscripts(thread, moment.iterations))
      active.push_back(located(thread % kWarpThreads, std::move(*subscripts), evaluator_.offset()));
  }
  return active;
}

AccessCost KernelAccess::cost(std::span<const Lane> lanes) const {
  std::vector<AccessCost::Thread> threads;
  for (const Lane& each : lanes) {
    threads.push_back(
        load_at(each.lane, array_.dtype, each.slot < 0 ? -1 : typed_.swizzle.value_or(Swizzle())(each.slot), vector_));
    if (each.is_outside) threads.back().fault = AccessCost::Fault::outside;
  }
  return access_cost(std::move(threads), bytes_per_load(array_.dtype, vector_));
}

int64_t KernelAccess::trips(const Moment& outer) {
  return evaluator_.trips(static_cast<int>(outer.warp) * kWarpThreads, end_of(outer.warp), outer.iterations);
}

void KernelAccess::add_to_survey(Moment& moment, int64_t quota) {
  const auto loops_left = static_cast<double>(evaluator_.loops().size() - moment.iterations.size());
  if (loops_left == 0) {
    if (std::vector<Lane> load = lanes(moment); !load.empty()) {
      survey_->moments.push_back(moment);
      survey_->loads.push_back(std::move(load));
    }
    return;
  }
  const int64_t all = trips(moment);
  const int64_t taken = std::min(all, std::max<int64_t>(std::llround(std::pow(quota, 1 / loops_left)), 1));
  survey_->is_complete = survey_->is_complete && taken == all && all < IndexEvaluator::kMostIterations;
  for (int64_t i = 0; i < taken; ++i) {
    moment.iterations.push_back(i > 0 && i + 1 == taken ? all - 1 : i);
    add_to_survey(moment, quota / taken);
    moment.iterations.pop_back();
  }
}

const KernelAccess::Survey& KernelAccess::survey() {
  if (survey_) return *survey_;
  survey_.emplace();
  for (Moment moment{0}; moment.warp < warps(); ++moment.warp) add_to_survey(moment, kMostSurveyed / warps());
  return *survey_;
}

LoadSet KernelAccess::load_set() {
  LoadSet set{array_.dtype, vector_};
  for (const std::vector<Lane>& load : survey().loads) {
    set.loads.emplace_back();
    for (const Lane& each : load) set.loads.back().push_back({each.lane, each.slot});
  }
  return set;
}

}  // namespace tensorloupe
