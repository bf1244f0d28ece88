#include "onednn_program.h"

namespace lull::bench::onednn {
namespace {

memory transposed(const memory& values) {
  return {values.get_desc().permute_axes({1, 0}), engine(), values.get_data_handle()};
}

class Layer : public Program {
 public:
  Layer(Problem& problem, bool fused) : Program(problem, fused) {
    if (call_.phase == Phase::backward) {
      backward();
    } else {
      forward();
    }
  }

 private:
  /// A weight or its gradient, as [out, in].
  memory weight(const std::string& name) {
    return call_.weights == detail::RightLayout::in_out ? transposed(named(name)) : named(name);
  }

  void product(const memory& left, memory right, const memory& bias, const Then& then,
               const memory& to) {
    const memory::desc plain = right.get_desc();
    const bool is_packed = call_.weights == detail::RightLayout::packed;
    Arguments arguments{{DNNL_ARG_SRC, left}, {DNNL_ARG_DST, to}};
    const dnnl::matmul::primitive_desc plan(
        engine(), left.get_desc(),
        is_packed ? matrix(plain.get_dims(), plain.get_data_type(), memory::format_tag::any)
                  : plain,
        bias ? bias.get_desc() : memory::desc(), to.get_desc(), post_ops(then, arguments));
    if (is_packed) {
      memory packed(plan.weights_desc(), engine());
      dnnl::reorder(right, packed).execute(stream_, right, packed);
      right = packed;
    }
    arguments[DNNL_ARG_WEIGHTS] = right;
    if (bias) arguments[DNNL_ARG_BIAS] = bias;
    steps_.emplace_back(dnnl::matmul(plan), arguments);
  }

  void forward() {
    const bool is_gated = detail::sides_of(call_.op) == 2;
    const memory y = named("y");
    if (!call_.is_product()) return swish(named("x"), is_gated ? named("up") : memory(), y);

    const bool saves = call_.phase == Phase::training;
    memory up;
    if (is_gated) {
      up = saves ? named("saved_up") : like(y);
      product(named("x"), transposed(weight("weight_up")), {}, {}, up);
    }
    const bool in_one = fused_ && !saves;
    const memory z = saves ? named("saved") : y;
    product(named("x"), transposed(weight("weight")), call_.bias ? named("bias") : memory(),
            in_one ? Then{true, up} : Then{}, z);
    if (!in_one) swish(z, up, y);
  }

  void backward() {
    const bool is_gated = detail::sides_of(call_.op) == 2;
    const bool is_product = call_.is_product();
    const memory z = named(is_product ? "saved" : "x"), dy = named("dy");
    const memory dz = is_product ? like(dy) : named("dx");
    memory dup;
    if (is_gated) {
      dup = is_product ? like(dy) : named("dup");
      swish(z, dy, dup);
      multiply(dy, named(is_product ? "saved_up" : "up"), dz);
    }
    swish_backward(z, is_gated ? dz : dy, dz);
    if (!is_product) return;

    product(dz, weight("weight"), {}, {}, named("dx"));
    weight_gradients(dz, weight("dweight"), call_.bias ? named("dbias") : memory());
    if (!is_gated) return;
    product(dup, weight("weight_up"), {}, {.accumulate = true}, named("dx"));
    weight_gradients(dup, weight("dweight_up"), {});
  }

  /// Fused, inner_product also sums the bias. Otherwise two more products do the same.
  void weight_gradients(const memory& dz, const memory& dweight, const memory& dbias) {
    const memory x = named("x");
    if (!fused_) {
      if (call_.weights == detail::RightLayout::in_out) {
        product(transposed(x), dz, {}, {}, transposed(dweight));
      } else {
        product(transposed(dz), x, {}, {}, dweight);
      }
      if (!dbias) return;
      const memory ones(matrix({1, call_.shape[0]}, memory::data_type::f32), engine());
      std::fill_n(static_cast<float*>(ones.get_data_handle()), call_.shape[0], 1.0F);
      return product(copy_of(ones, type_of(call_.dtype)), dz, {}, {}, dbias);
    }
    const memory::desc vector =
        dbias ? memory::desc({call_.shape[2]}, memory::data_type::f32, memory::format_tag::a)
              : memory::desc();
    const dnnl::inner_product_forward::primitive_desc hint(engine(), dnnl::prop_kind::forward,
                                                           x.get_desc(), dweight.get_desc(), vector,
                                                           dz.get_desc());
    Arguments arguments{
        {DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dz}, {DNNL_ARG_DIFF_WEIGHTS, dweight}};
    if (dbias) arguments[DNNL_ARG_DIFF_BIAS] = memory(vector, engine(), dbias.get_data_handle());
    steps_.emplace_back(
        dnnl::inner_product_backward_weights(
            {engine(), x.get_desc(), dweight.get_desc(), vector, dz.get_desc(), hint}),
        arguments);
  }
};

}  // namespace

std::shared_ptr<Program> make_layer(Problem& problem, bool fused) {
  return std::make_shared<Layer>(problem, fused);
}

}  // namespace lull::bench::onednn
