#include "call.h"

#include <ATen/EmptyTensor.h>
#include <ATen/TensorUtils.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_permuted.h>
#include <c10/util/accumulate.h>

#include <numeric>

#include "contexts.h"
#include "result_pool.h"

namespace lull::pytorch {
namespace {

// The letters that say where each of the activation's parameters is.
constexpr char kConstant = 'c', kTensor = 't', kSeed = 's';

at::Tensor in_order(const at::Tensor& tensor, const Frame& frame) {
  return std::ranges::is_sorted(frame.order) ? tensor : tensor.permute(frame.order);
}

Shape shape_of(at::IntArrayRef sizes) { return Shape(std::span(sizes.data(), sizes.size())); }

}  // namespace

DType dtype_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat: return DType::f32;
    case at::kBFloat16: return DType::bf16;
    case at::kHalf: return DType::f16;
    default:
      TORCH_CHECK_TYPE(false, "lull: expected a float32, bfloat16 or float16 tensor, got ",
                       c10::getDtypeNames(tensor.scalar_type()).first);
  }
}

Frame as_matrix(const at::Tensor& tensor, std::int64_t axis) {
  const at::IntArrayRef sizes = tensor.sizes();
  axis = std::max<std::int64_t>(axis, 0);
  return {
      {c10::multiply_integers(sizes.slice(0, axis)), c10::multiply_integers(sizes.slice(axis))}};
}

at::DimVector natural_order(std::size_t rank) {
  at::DimVector order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

at::DimVector pointwise_order(const at::Tensor& x) {
  at::DimVector order = natural_order(x.dim());
  if (x.is_contiguous()) return order;
  if (x.is_contiguous(at::MemoryFormat::ChannelsLast)) return {0, 2, 3, 1};
  const at::Tensor dense = at::empty_like(x, x.options().device(at::kMeta));
  // Of two equal strides, the inner one belongs to a size of 1.
  const auto place = [&](std::int64_t axis) {
    return std::pair(dense.sym_stride(axis), dense.sym_size(axis));
  };
  std::ranges::stable_sort(order,
                           [&](std::int64_t a, std::int64_t b) { return place(b) < place(a); });
  return order;
}

void succeed(const Status& status) {
  if (status) return;
  TORCH_CHECK_VALUE(status.code() != Code::invalid_argument, "lull.", status.message());
  TORCH_CHECK_WITH(OutOfMemoryError, status.code() != Code::out_of_memory, "lull: out of memory");
  TORCH_CHECK(false, "lull.", status.message());
}

c10::SmallVector<at::Tensor> inputs_of(Signature signature, at::ArrayRef<c10::IValue> arguments) {
  c10::SmallVector<at::Tensor> inputs;
  for (const c10::IValue& operand : arguments.slice(0, signature.operands))
    inputs.push_back(operand.isNone() ? at::Tensor() : operand.toTensor());
  for (const c10::IValue& parameter : arguments[signature.parameters()].toListRef())
    inputs.push_back(parameter.toTensor());
  return inputs;
}

Call::Call(Signature signature, Phase phase, at::ArrayRef<c10::IValue> arguments)
    : signature_(signature),
      phase_(phase),
      arguments_(arguments),
      inputs_(inputs_of(signature, arguments)),
      gradients_(inputs_.size()),
      device_(inputs_[0].device()) {
  for (std::size_t i = signature.operands; phase == Phase::backward && i < inputs_.size(); ++i)
    float_gradient(static_cast<int>(i));
}

bool Call::draws() const { return arguments_[signature_.kinds()].toStringView().contains(kSeed); }

bool Call::is_identity() const {
  return arguments_[signature_.name()].toStringView() == Identity::kName.text;
}

at::Tensor Call::saved(std::size_t index) const {
  const auto all = arguments_[signature_.saved()].toListRef();
  return index < all.size() ? all[index].toTensor() : at::Tensor();
}

bool Call::is_wanted(std::size_t input) const {
  return arguments_[signature_.wanted()].toListRef().at(input).toBool() && inputs_[input].defined();
}

at::Tensor Call::gradient(int operand, at::IntArrayRef order) {
  const at::Tensor& like = inputs_[operand];
  if (is_wanted(operand))
    gradients_[operand] = allocate(like.sym_sizes(), like.scalar_type(), order);
  return gradients_[operand];
}

at::Tensor Call::float_gradient(int operand) {
  if (is_wanted(operand)) gradients_[operand] = allocate(inputs_[operand].sym_sizes(), at::kFloat);
  return gradients_[operand];
}

Tensors Call::gradients() const {
  Tensors wanted;
  std::ranges::copy_if(gradients_, std::back_inserter(wanted), &at::Tensor::defined);
  return wanted;
}

at::Tensor Call::allocate(c10::SymIntArrayRef shape, at::ScalarType type,
                          at::IntArrayRef order) const {
  const at::DimVector natural = natural_order(shape.size());
  const at::IntArrayRef axes = order.empty() ? natural : order;
  if (!device_.is_cpu())
    return at::empty_permuted_symint(shape, axes, at::dtype(type).device(device_));

  const at::IntArrayRef sizes = C10_AS_INTARRAYREF_SLOW(shape);
  at::DimVector strides(sizes.size());
  std::int64_t stride = 1;
  for (std::size_t i = axes.size(); i-- > 0;)
    strides[axes[i]] = std::exchange(stride, stride * std::max<std::int64_t>(sizes[axes[i]], 1));
  return at::detail::empty_strided_generic(sizes, strides,
                                           allocator_for(stride * at::elementSize(type)),
                                           c10::DispatchKeySet(c10::DispatchKey::CPU), type);
}

Context& Call::context() const { return context_for(device_, draws()); }

Frame Call::flat(const at::Tensor& tensor) { return {{tensor.defined() ? tensor.numel() : 0}}; }

Tensor Call::input(const at::Tensor& tensor, const Frame& frame) {
  if (!tensor.defined()) return {};
  TORCH_CHECK(tensor.device() == device_, "lull: expected all tensors on ", device_,
              ", got one on ", tensor.device());
  TORCH_CHECK_VALUE(tensor.numel() == c10::multiply_integers(frame.shape),
                    "lull: expected a tensor with the elements of ", at::IntArrayRef(frame.shape),
                    ", got ", tensor.sizes());
  const auto view_of = [&](const at::Tensor& source) {
    return Tensor(source.const_data_ptr(), dtype_of(source), shape_of(frame.shape));
  };
  const at::Tensor ordered = in_order(tensor, frame);
  if (ordered.is_contiguous()) return view_of(ordered);
  if (const auto strides =
          at::detail::computeStride(ordered.sizes(), ordered.strides(), frame.shape)) {
    const Tensor strided = view_of(ordered).with_strides(shape_of(*strides));
    if (strided.is_row_major() && strided.width() > 1) return strided;
  }
  return view_of(copies_.emplace_back(ordered.contiguous()));
}

Tensor Call::result(const at::Tensor& tensor, const Frame& frame) {
  if (!tensor.defined()) return {};
  return {tensor.mutable_data_ptr(), dtype_of(tensor), shape_of(frame.shape)};
}

Tensor Call::output(const at::Tensor& tensor, const Frame& frame) {
  if (!tensor.defined() || in_order(tensor, frame).is_contiguous()) return result(tensor, frame);
  staged_.emplace_back(tensor, allocate(tensor.sym_sizes(), tensor.scalar_type(), frame.order));
  return result(staged_.back().second, frame);
}

Tensor Call::float_input(const at::Tensor& tensor, const Frame& frame) {
  if (!tensor.defined()) return {};
  // As elsewhere in PyTorch, a scalar on the CPU goes with any device.
  const at::Device device = tensor.dim() == 0 ? device_ : tensor.device();
  TORCH_CHECK_TYPE(tensor.is_floating_point(), "lull: expected a floating-point tensor, got ",
                   c10::getDtypeNames(tensor.scalar_type()).first);
  if (tensor.scalar_type() == at::kFloat && tensor.is_contiguous() && tensor.device() == device)
    return input(tensor, frame);
  return input(copies_.emplace_back(tensor.to(device, at::kFloat).contiguous()), frame);
}

ActivationView Call::activation(c10::function_ref<Frame(const at::Tensor&)> frame_of) {
  const std::string_view kinds = arguments_[signature_.kinds()].toStringView();
  const auto constants = arguments_[signature_.constants()].toListRef();
  TORCH_CHECK_VALUE(kinds.size() <= parameters_.size() &&
                        std::ranges::count(kinds, kConstant) == std::ssize(constants) &&
                        kinds.size() == constants.size() + parameters().size(),
                    "lull: expected a constant or a tensor for each of the kinds '", kinds, "'");
  ActivationView view{arguments_[signature_.name()].toStringView()};
  for (std::size_t i = 0, constant = 0, next = signature_.operands; i < kinds.size(); ++i) {
    Parameter& parameter = parameters_[i];
    view.parameters[i] = &parameter;
    if (kinds[i] == kConstant) {
      parameter = constants[constant++].toDouble();
    } else if (kinds[i] == kTensor) {
      const Frame frame = frame_of(inputs_[next]);
      parameter = trainable(float_input(inputs_[next], frame), result(gradients_[next], frame));
      ++next;
    } else {
      parameter = Random{static_cast<std::uint64_t>(inputs_[next++].item<std::int64_t>())};
    }
  }
  return view;
}

ActivationView Call::activation_along(at::IntArrayRef channels) {
  return activation([&](const at::Tensor& values) {
    TORCH_CHECK_VALUE(values.numel() == 1 || values.dim() == 1 || values.sizes() == channels,
                      "lull: expected a parameter with one value, or with one for each of the ",
                      channels, " channels, got ", values.sizes());
    return flat(values);
  });
}

}  // namespace lull::pytorch
