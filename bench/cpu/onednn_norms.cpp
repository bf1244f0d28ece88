#include <numeric>

#include "onednn_program.h"

namespace lull::bench::onednn {
namespace {

using dnnl::prop_kind;
using Flags = dnnl::normalization_flags;

constexpr float kEps = 1e-5F;

class Norm : public Program {
 public:
  Norm(Problem& problem, bool fused) : Program(problem, fused), tensor_(describe_tensor()) {
    const bool is_backward = call_.phase == Phase::backward;
    const memory z = is_backward ? like(named("x")) : named("y");
    forward(z);
    if (is_backward) {
      // Peers keep the pre-activation and the statistics from their forward pass.
      run();
      Arguments saved = std::exchange(steps_, {}).front().second;
      backward(std::move(saved), z);
    } else if (!fused) {
      swish(z, {}, z);
    }
  }

 private:
  [[nodiscard]] memory::desc describe_tensor() const {
    memory::dims sizes = call_.shape;
    memory::dims strides(sizes.size());
    std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), memory::dim{1},
                        std::multiplies());
    if (has_images(call_.op) && call_.layout == Layout::channels_last) {
      for (memory::dims* list : {&sizes, &strides})
        std::rotate(list->begin() + 1, list->end() - 1, list->end());
    }
    return {sizes, type_of(call_.dtype), strides};
  }

  [[nodiscard]] memory as_tensor(const memory& values) {
    kept_.push_back(values);
    return {tensor_, engine(), values.get_data_handle()};
  }

  memory vector(const std::string& name) {
    return {{{problem_[name].size()}, memory::data_type::f32, memory::format_tag::a},
            engine(),
            named(name).get_data_handle()};
  }

  [[nodiscard]] bool is_frozen() const {
    return call_.op == Op::batch_norm && call_.phase == Phase::forward;
  }
  [[nodiscard]] int last_axis() const { return static_cast<int>(call_.shape.size()) - 1; }

  [[nodiscard]] Flags flags() const {
    return Flags::use_scale | (call_.bias ? Flags::use_shift : Flags::none) |
           (call_.op == Op::rms_norm ? Flags::rms_norm : Flags::none) |
           (is_frozen() ? Flags::use_global_stats : Flags::none);
  }

  void forward(const memory& z) {
    Arguments arguments{{DNNL_ARG_SRC, as_tensor(named("x"))}, {DNNL_ARG_DST, as_tensor(z)}};
    const auto then = post_ops({.swish = fused_}, arguments);
    const prop_kind kind =
        call_.phase == Phase::forward ? prop_kind::forward_inference : prop_kind::forward_training;
    if (call_.op == Op::softmax) {
      plan_ = dnnl::softmax_forward::primitive_desc(engine(), kind, algorithm::softmax_accurate,
                                                    tensor_, tensor_, last_axis(), then);
    } else if (call_.op == Op::group_norm) {
      plan_ = dnnl::group_normalization_forward::primitive_desc(engine(), kind, tensor_, tensor_,
                                                                call_.groups, kEps, flags(), then);
    } else if (call_.op == Op::batch_norm) {
      plan_ = dnnl::batch_normalization_forward::primitive_desc(engine(), kind, tensor_, tensor_,
                                                                kEps, flags());
    } else {
      plan_ = dnnl::layer_normalization_forward::primitive_desc(engine(), kind, tensor_, tensor_,
                                                                kEps, flags(), then);
    }

    if (call_.op != Op::softmax) arguments[DNNL_ARG_SCALE] = vector("weight");
    if (call_.bias) arguments[DNNL_ARG_SHIFT] = vector("bias");
    for (const auto& [which, name] :
         {std::pair(DNNL_ARG_MEAN, "running_mean"), {DNNL_ARG_VARIANCE, "running_var"}}) {
      const memory::desc shape = plan_.query_md(dnnl::query::exec_arg_md, which);
      if (!shape.is_zero()) arguments[which] = is_frozen() ? vector(name) : memory(shape, engine());
    }
    steps_.emplace_back(dnnl::primitive(plan_), arguments);
  }

  void backward(Arguments arguments, const memory& z) {
    const memory dz = like(z);
    swish_backward(z, named("dy"), dz);
    arguments[DNNL_ARG_DIFF_DST] = as_tensor(dz);
    arguments[DNNL_ARG_DIFF_SRC] = as_tensor(named("dx"));
    if (call_.op != Op::softmax) {
      arguments.erase(DNNL_ARG_DST);
      arguments.erase(DNNL_ARG_SHIFT);
      arguments[DNNL_ARG_DIFF_SCALE] = vector("dweight");
    }
    if (call_.bias) arguments[DNNL_ARG_DIFF_SHIFT] = vector("dbias");

    constexpr prop_kind kAll = prop_kind::backward;
    const memory::desc& t = tensor_;
    const dnnl_primitive_desc_t hint = plan_.get();
    dnnl::primitive step;
    if (call_.op == Op::softmax) {
      step = dnnl::softmax_backward(
          {engine(), algorithm::softmax_accurate, t, t, t, last_axis(), {hint}});
    } else if (call_.op == Op::group_norm) {
      step = dnnl::group_normalization_backward(
          {engine(), kAll, t, t, t, call_.groups, kEps, flags(), {hint}});
    } else if (call_.op == Op::batch_norm) {
      step = dnnl::batch_normalization_backward({engine(), kAll, t, t, t, kEps, flags(), {hint}});
    } else {
      step = dnnl::layer_normalization_backward({engine(), kAll, t, t, t, kEps, flags(), {hint}});
    }
    steps_.emplace_back(step, arguments);
  }

  memory::desc tensor_;
  dnnl::primitive_desc plan_;
  std::vector<memory> kept_;  // a view does not own its memory
};

}  // namespace

std::shared_ptr<Program> make_norm(Problem& problem, bool fused) {
  return std::make_shared<Norm>(problem, fused);
}

}  // namespace lull::bench::onednn
