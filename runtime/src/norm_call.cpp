#include "norm_call.h"

namespace lull::detail {

NormCall::NormCall(ContextState& context, Table<Kernel> kernels, const Tensor& x)
    : context_(context),
      kernels_(kernels),
      checker_(context.device.get()),
      like_x_{x.shape(), x.dtype()},
      x_(checker_.input("x", x)) {}

float* NormCall::check_vector(const char* name, const Tensor& tensor, const Shape& shape, Use use) {
  if (!tensor.is_present()) return nullptr;
  const Expected expected{shape, DType::f32};
  const Matrix matrix = use == Use::output ? checker_.output(name, tensor, expected)
                                           : checker_.input(name, tensor, expected);
  require_dense(name, matrix);
  return reinterpret_cast<float*>(matrix.data);
}

float* NormCall::check_statistic(Slot which, const Tensor& tensor, Use use) {
  const bool is_softmax = shape_.op == Op::softmax;
  const char* name =
      which == Slot::center ? (is_softmax ? "max" : "mean") : (is_softmax ? "rsum" : "rstd");
  require(use == Use::output || tensor.is_present(), name,
          ": expected what the forward pass saved, got none");
  float* values = check_vector(name, tensor, tensor.shape(), use);
  require(!tensor.is_present() || product_from(tensor.shape(), 0) == shape_.statistics(), name,
          ": expected ", shape_.statistics(), " values, got ", tensor.shape());
  return values;
}

void NormCall::check_weights(const NormShape& shape, const NormOperands& given) {
  shape_ = shape;
  if (given.measures && shape.statistics() > 0)
    require_summable("x", shape.terms() * shape.group_size);
  weight_ = check_vector("weight", given.weight, shape.weight_shape, Use::input);
  bias_ = check_vector("bias", given.bias, shape.weight_shape, Use::input);
}

void NormCall::settle(std::initializer_list<Matrix> tensors,
                      std::initializer_list<const float*> statistics,
                      const Parameters& parameters) {
  shape_.settle(x_.width, x_.is_dense() && std::ranges::all_of(tensors, &Matrix::is_dense),
                parameters.draws());
  spreader_ = find_if(shape_.group_size > 1, Pass::spread).kernel;
  if (!context_.device) return;

  bool is_wide = shape_.width % wide_lanes(x_.dtype) == 0 && x_.stays_aligned() &&
                 std::ranges::all_of(tensors, &Matrix::stays_aligned) && parameters.are_aligned();
  if (shape_.channel_form() == Form::columns) is_wide &= is_aligned(weight_) && is_aligned(bias_);
  // Chunks would cut longer rows between groups, which is anywhere in a vector.
  if (shape_.form == Form::columns)
    is_wide &=
        shape_.width <= context_.piece_limit / 2 && std::ranges::all_of(statistics, is_aligned);
  if (is_wide) shape_class_ = ShapeClass::aligned;
}

NormStage NormCall::find(Pass pass, Form form, const Parameters* parameters) const {
  const Kernel& kernel = context_.find(
      kernels_, {.op = shape_.op,
                 .pass = pass,
                 .activation = parameters != nullptr ? parameters->name() : Identity::kName,
                 .dtype = reads_tensors(shape_.op, pass) ? x_.dtype : DType::f32,
                 .form = form,
                 .shape_class = shape_class_});
  if (parameters != nullptr) parameters->check_against(kernel);
  return {&kernel, form, context_.summation(x_, kPivotShare)};
}

std::pair<Chunks, int> NormCall::cut(std::int64_t row_unit) const {
  // Narrower strips of a channels-last tensor would stream badly.
  constexpr std::int64_t kColumns = 1024;
  std::int64_t unit = has_images(shape_.op) ? 1 : row_unit;
  if (shape_.form == Form::columns)
    unit = ceil_div(kColumns, std::max<std::int64_t>(shape_.group_size, 1));

  const int jobs = context_.threads_for(static_cast<double>(x_.size()), kNormGrain);
  const Chunks chunks(shape_, kChunkElements, unit, jobs, context_.piece_limit);
  const bool keeps_threads_busy = 5 * chunks.count() >= 4 * ceil_div(chunks.count(), jobs) * jobs;
  if (keeps_threads_busy && !context_.device) return {chunks, jobs};
  // Then each stage in turn is shared out.
  return {Chunks(shape_, INT64_MAX, unit, 1, context_.piece_limit), 1};
}

}  // namespace lull::detail
