#include <c10/util/accumulate.h>

#include "operation.h"

namespace lull::pytorch {
namespace {

enum class Norm : std::uint8_t { layer, rms, softmax, group, batch };

at::DimVector channels_last_order(std::int64_t rank) {
  at::DimVector order = natural_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// How PyTorch's own operator lays its result out.
at::DimVector eager_order(Norm norm, const at::Tensor& x) {
  if (norm == Norm::layer || norm == Norm::softmax) return natural_order(x.dim());
  const bool is_dense_last = x.is_contiguous(at::MemoryFormat::ChannelsLast) ||
                             x.is_contiguous(at::MemoryFormat::ChannelsLast3d);
  const bool keeps_channels_last =
      !x.is_contiguous() && (x.suggest_memory_format() != at::MemoryFormat::Contiguous ||
                             (norm == Norm::batch && is_dense_last));
  return keeps_channels_last ? channels_last_order(x.dim()) : natural_order(x.dim());
}

/// The operands that the norms share, in both passes.
class Normalized {
 public:
  /// The first option is the number of dimensions in a row, or of groups.
  Normalized(Call& call, Norm norm)
      : call_(call), norm_(norm), x_(call.operands<1>()[0]), order_(natural_order(x_.dim())) {
    if (norm != Norm::softmax) {
      const auto [x, weight, bias] = call.operands<3>();
      weight_ = weight;
      bias_ = bias;
    }
    if (is_image()) {
      TORCH_CHECK_VALUE(x_.dim() >= 2, "lull: expected an input [N, C, ...], got ", x_.sym_sizes());
      channels_ = x_.sym_sizes().slice(1, 1);
      if (x_.dim() == 2 || x_.sym_stride(1) < x_.sym_stride(-1)) layout_ = Layout::channels_last;
      if (layout_ == Layout::channels_last) order_ = channels_last_order(x_.dim());
    } else {
      const std::int64_t dimensions =
          norm == Norm::softmax ? std::min<std::int64_t>(x_.dim(), 1) : call.option(0).toInt();
      TORCH_CHECK_VALUE(dimensions >= 0 && dimensions <= x_.dim(), "lull: cannot normalize ",
                        dimensions, " dimensions of ", x_.sym_sizes());
      channels_ = x_.sym_sizes().slice(x_.dim() - dimensions);
    }
    for (const auto& [name, values] : {std::pair("weight", &weight_), {"bias", &bias_}}) {
      TORCH_CHECK_VALUE(!values->defined() || values->sym_sizes() == channels_, "lull: ", name,
                        ": expected the shape ", channels_, ", got ", values->sym_sizes());
    }
  }

  [[nodiscard]] at::Tensor allocate() const {
    return call_.allocate(x_.sym_sizes(), x_.scalar_type(), eager_order(norm_, x_));
  }
  [[nodiscard]] at::Tensor gradient() const { return call_.gradient(0, order_); }

  /// Room for a mean or the like, if the call saves them.
  [[nodiscard]] at::Tensor new_statistic() const {
    if (!call_.saves()) return {};
    if (norm_ == Norm::batch) return call_.allocate(channels_, at::kFloat);
    if (norm_ == Norm::group)
      return call_.allocate({x_.sym_size(0), std::max<std::int64_t>(call_.option(0).toInt(), 0)},
                            at::kFloat);
    return call_.allocate(x_.sym_sizes().slice(0, x_.dim() - channels_.size()), at::kFloat);
  }

  // The rest is for the body of a call.

  Tensor x() { return call_.input(x_, frame()); }
  Tensor dy() { return call_.input(call_.dy(), frame()); }
  Tensor weight() { return call_.float_input(weight_); }
  Tensor bias() { return call_.float_input(bias_); }
  Tensor saved(std::size_t index) { return call_.float_input(call_.saved(index)); }
  Tensor output(const at::Tensor& like_x) { return call_.output(like_x, frame()); }
  [[nodiscard]] Layout layout() const { return layout_; }
  ActivationView act() { return call_.activation_along(C10_AS_INTARRAYREF_SLOW(channels_)); }

 private:
  [[nodiscard]] bool is_image() const { return norm_ >= Norm::group; }

  [[nodiscard]] Frame frame() const {
    if (!is_image()) return as_matrix(x_, x_.dim() - std::ssize(channels_));
    const std::int64_t area = c10::multiply_integers(x_.sizes().slice(2));
    if (layout_ == Layout::channels_first) return {{x_.size(0), x_.size(1), area}};
    return {{x_.size(0), area, x_.size(1)}, order_};
  }

  Call& call_;
  Norm norm_;
  at::Tensor x_, weight_, bias_;
  at::DimVector order_;
  c10::SymIntArrayRef channels_;
  Layout layout_ = Layout::channels_first;
};

float eps_of(const Call& call) { return static_cast<float>(call.option(1).toDouble()); }

/// `body` takes the context, the operands and the outputs.
template <class Body>
Tensors forward_pass(Call& call, Norm norm, const Body& body) {
  Normalized in(call, norm);
  const at::Tensor y = in.allocate();
  const at::Tensor center = norm == Norm::rms ? at::Tensor() : in.new_statistic();
  const at::Tensor scale = in.new_statistic();
  call.run([&](Context& context) {
    return body(context, in,
                NormOutputs{in.output(y), Call::float_output(center), Call::float_output(scale)});
  });
  return {y, center, scale};
}

template <class Body>
void backward_pass(Call& call, Norm norm, const Body& body) {
  Normalized in(call, norm);
  const at::Tensor dx = in.gradient();
  const at::Tensor dweight = norm == Norm::softmax ? at::Tensor() : call.float_gradient(1);
  const at::Tensor dbias = norm == Norm::softmax ? at::Tensor() : call.float_gradient(2);
  call.run([&](Context& context) {
    return body(
        context, in,
        NormGradients{in.output(dx), Call::float_output(dweight), Call::float_output(dbias)});
  });
}

Tensors layer_forward(Call& call) {
  return forward_pass(
      call, Norm::layer, [&](Context& context, Normalized& in, const NormOutputs& out) {
        return layer_norm(context, {in.x(), in.weight(), in.bias(), eps_of(call)}, in.act(), out);
      });
}

void layer_gradients(Call& call) {
  backward_pass(call, Norm::layer, [](Context& context, Normalized& in, const NormGradients& out) {
    return layer_norm_backward(context,
                               {in.x(), in.weight(), in.bias(), in.saved(0), in.saved(1), in.dy()},
                               in.act(), out);
  });
}

Tensors rms_forward(Call& call) {
  return forward_pass(call, Norm::rms,
                      [&](Context& context, Normalized& in, const NormOutputs& out) {
                        return rms_norm(context, {in.x(), in.weight(), in.bias(), eps_of(call)},
                                        in.act(), {out.y, out.rstd});
                      });
}

void rms_gradients(Call& call) {
  backward_pass(call, Norm::rms, [](Context& context, Normalized& in, const NormGradients& out) {
    return rms_norm_backward(context, {in.x(), in.weight(), in.bias(), in.saved(0), in.dy()},
                             in.act(), out);
  });
}

Tensors softmax_forward(Call& call) {
  return forward_pass(call, Norm::softmax,
                      [](Context& context, Normalized& in, const NormOutputs& out) {
                        return softmax(context, {in.x()}, in.act(), {out.y, out.mean, out.rstd});
                      });
}

void softmax_gradients(Call& call) {
  backward_pass(call, Norm::softmax,
                [](Context& context, Normalized& in, const NormGradients& out) {
                  return softmax_backward(context, {in.x(), in.saved(0), in.saved(1), in.dy()},
                                          in.act(), {out.dx});
                });
}

Tensors group_forward(Call& call) {
  return forward_pass(
      call, Norm::group, [&](Context& context, Normalized& in, const NormOutputs& out) {
        return group_norm(
            context,
            {in.x(), call.option(0).toInt(), in.weight(), in.bias(), eps_of(call), in.layout()},
            in.act(), out);
      });
}

void group_gradients(Call& call) {
  backward_pass(call, Norm::group, [&](Context& context, Normalized& in, const NormGradients& out) {
    return group_norm_backward(context,
                               {in.x(), call.option(0).toInt(), in.weight(), in.bias(), in.saved(0),
                                in.saved(1), in.dy(), in.layout()},
                               in.act(), out);
  });
}

/// It changes no argument, which keeps it simple for the compiler. In training it returns the
/// batch's mean and unbiased variance, as running statistics that start at 0 with a momentum of 1.
Tensors batch_forward(Call& call) {
  const bool training = call.option(0).toBool();
  const at::Tensor x = call.operands<1>()[0];
  const c10::SymInt measured = training && x.dim() > 1 ? x.sym_size(1) : 0;
  const std::array moments{call.allocate({measured}, at::kFloat),
                           call.allocate({measured}, at::kFloat)};
  const auto running = [&](int which) {
    if (training) return Call::float_output(moments[which].zero_());
    return call.float_input(call.option(2 + which).toOptional<at::Tensor>().value_or(at::Tensor()));
  };
  Tensors results = forward_pass(
      call, Norm::batch, [&](Context& context, Normalized& in, const NormOutputs& out) {
        return batch_norm(context,
                          {in.x(), in.weight(), in.bias(), running(0), running(1), training, 1,
                           eps_of(call), in.layout()},
                          in.act(), out);
      });
  results.insert(results.begin() + 1, moments.begin(), moments.end());
  return results;
}

void batch_gradients(Call& call) {
  backward_pass(call, Norm::batch, [&](Context& context, Normalized& in, const NormGradients& out) {
    return batch_norm_backward(context,
                               {in.x(), in.weight(), in.bias(), in.saved(0), in.saved(1), in.dy(),
                                call.option(0).toBool(), in.layout()},
                               in.act(), out);
  });
}

}  // namespace

std::vector<Operation> norm_operations() {
  const std::vector<std::string> affine{"Tensor x", "Tensor? weight", "Tensor? bias"};
  const auto in_f32 = [](Operation operation) {
    operation.is_f32_under_gpu_autocast = true;
    return operation;
  };
  return {
      in_f32(
          {"layer_norm", affine, {"int dimensions", "float eps"}, layer_forward, layer_gradients}),
      in_f32({"rms_norm", affine, {"int dimensions", "float eps"}, rms_forward, rms_gradients}),
      in_f32({"softmax", {"Tensor x"}, {}, softmax_forward, softmax_gradients}),
      in_f32({"group_norm", affine, {"int groups", "float eps"}, group_forward, group_gradients}),
      {.name = "batch_norm",
       .operands = affine,
       .options = {"bool training", "float eps", "Tensor? running_mean", "Tensor? running_var"},
       .forward = batch_forward,
       .backward = batch_gradients,
       .results = 3}};
}

}  // namespace lull::pytorch
