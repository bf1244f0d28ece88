// activate and gate. Their parameters broadcast against the input, as in any PyTorch expression.
#include "operation.h"

namespace lull::pytorch {
namespace {

class Elements {
 public:
  Elements(Call& call, const at::Tensor& x)
      : call_(call), x_(x), is_row_major_(call.draws()), order_(pointwise_order(x)) {
    for (const at::Tensor& parameter : call.parameters()) {
      for (std::int64_t from_end = 1; from_end <= parameter.dim(); ++from_end) {
        const c10::SymInt size = parameter.sym_size(-from_end);
        if (size == 1) continue;
        const std::int64_t axis = x.dim() - from_end;
        TORCH_CHECK_VALUE(axis >= 0 && size == x.sym_size(axis),
                          "lull: expected a parameter that broadcasts to ", x.sym_sizes(), ", got ",
                          parameter.sym_sizes());
        is_row_major_ |= axis_.value_or(axis) != axis;
        axis_ = axis;
      }
    }
  }

  [[nodiscard]] at::Tensor allocate() const {
    return call_.allocate(x_.sym_sizes(), x_.scalar_type(), order_);
  }
  [[nodiscard]] at::Tensor gradient(int operand) const { return call_.gradient(operand, order_); }

  /// The frame of the call's tensors, and the activation.
  std::pair<Frame, ActivationView> settle() {
    if (is_row_major_ && axis_) {
      return {{at::DimVector(x_.sizes())}, call_.activation([](const at::Tensor& values) {
                return Frame{at::DimVector(values.sizes())};
              })};
    }
    const Frame frame = around_axis();
    return {frame, call_.activation([&](const at::Tensor& values) {
              return frame.shape.size() == 2 ? Frame{{values.numel()}} : Frame{{values.numel(), 1}};
            })};
  }

 private:
  /// [outer, channel, inner] in the order of memory, without an inner size of 1.
  [[nodiscard]] Frame around_axis() const {
    const at::DimVector order = is_row_major_ ? natural_order(x_.dim()) : order_;
    Frame frame{{1, 1, 1}, order};
    for (std::size_t part = 0; const std::int64_t axis : order) {
      if (part == 1 || axis == axis_.value_or(order.back())) ++part;
      frame.shape[part] *= x_.size(axis);
    }
    if (frame.shape[2] == 1) frame.shape.pop_back();
    return frame;
  }

  Call& call_;
  const at::Tensor& x_;
  bool is_row_major_;                 // whether phases or parameters go by an element's index
  at::DimVector order_;               // of the results
  std::optional<std::int64_t> axis_;  // along which parameters vary
};

void require_alike(const at::Tensor& a, const at::Tensor& b) {
  TORCH_CHECK_VALUE(a.sym_sizes() == b.sym_sizes(), "lull.gate: b: expected the shape ",
                    a.sym_sizes(), ", got ", b.sym_sizes());
}

Tensors activate_forward(Call& call) {
  const auto [x] = call.operands<1>();
  Elements elements(call, x);
  const at::Tensor y = elements.allocate();
  call.run([&](Context& context) {
    const auto [frame, act] = elements.settle();
    return activate(context, {call.input(x, frame)}, act, {call.output(y, frame)});
  });
  return {y};
}

void activate_gradients(Call& call) {
  const auto [x] = call.operands<1>();
  Elements elements(call, x);
  const at::Tensor dx = elements.gradient(0);
  call.run([&](Context& context) {
    const auto [frame, act] = elements.settle();
    return activate_backward(context, {call.input(x, frame), call.input(call.dy(), frame)}, act,
                             {call.output(dx, frame)});
  });
}

Tensors gate_forward(Call& call) {
  const auto [a, b] = call.operands<2>();
  require_alike(a, b);
  Elements elements(call, a);
  const at::Tensor y = elements.allocate();
  call.run([&](Context& context) {
    const auto [frame, act] = elements.settle();
    return gate(context, {call.input(a, frame), call.input(b, frame)}, act,
                {call.output(y, frame)});
  });
  return {y};
}

void gate_gradients(Call& call) {
  const auto [a, b] = call.operands<2>();
  require_alike(a, b);
  Elements elements(call, a);
  const at::Tensor da = elements.gradient(0);
  const at::Tensor db = elements.gradient(1);
  call.run([&](Context& context) {
    const auto [frame, act] = elements.settle();
    return gate_backward(context,
                         {call.input(a, frame), call.input(b, frame), call.input(call.dy(), frame)},
                         act, {call.output(da, frame), call.output(db, frame)});
  });
}

}  // namespace

std::vector<Operation> elementwise_operations() {
  return {{"activate", {"Tensor x"}, {}, activate_forward, activate_gradients},
          {"gate", {"Tensor a", "Tensor b"}, {}, gate_forward, gate_gradients}};
}

}  // namespace lull::pytorch
