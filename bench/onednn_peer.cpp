#include "onednn_peer.h"

#include <fmt/format.h>
#include <omp.h>

#include <dnnl.hpp>

#include "platform.h"

namespace lull::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory::desc matrix(memory::dim rows, memory::dim columns,
                    memory::format_tag order = memory::format_tag::ab) {
  return {{rows, columns}, memory::data_type::f32, order};
}

memory transposed(const memory& values) {
  const memory::dims size = values.get_desc().get_dims();
  return {matrix(size[1], size[0], memory::format_tag::ba), engine(), values.get_data_handle()};
}

/// What follows a primitive: Swish, a product with another matrix, or adding to the destination.
struct Then {
  bool swish = false;
  memory times{};
  bool accumulate = false;
};

/// The primitives for one problem. Reads the problem's inputs, and has outputs of its own.
class Program {
 public:
  Program(Problem& problem, bool fused) : problem_(problem), call_(problem.call), fused_(fused) {
    if (call_.phase == Phase::backward) {
      backward();
    } else {
      forward();
    }
  }

  void run() {
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

  void check() {
    run();
    for (const auto& [name, expected] : problem_.outputs) {
      const auto* got = static_cast<const float*>(named(name).get_data_handle());
      double error = 0, norm = 0;
      for (std::int64_t i = 0; i < expected.size(); ++i) {
        error += std::pow(got[i] - expected[i], 2);
        norm += std::pow(expected[i], 2);
      }
      if (!(std::sqrt(error / norm) < peer_tolerance(call_.dtype)))
        throw std::runtime_error("oneDNN's " + name + " differs from Lull's");
    }
  }

 private:
  using Arguments = std::unordered_map<int, memory>;

  memory named(const std::string& name) {
    if (!memories_.contains(name)) {
      const harness::Array& array = problem_[name];
      const memory::desc shape = matrix(array.size() / array.shape().back(), array.shape().back());
      memories_[name] = problem_.inputs.contains(name)
                            ? memory(shape, engine(), array.bytes().data())
                            : memory(shape, engine());
    }
    return memories_.at(name);
  }

  static memory like(const memory& other) { return {other.get_desc(), engine()}; }

  static dnnl::primitive_attr post_ops(const Then& then, Arguments& arguments) {
    dnnl::post_ops ops;
    if (then.accumulate) ops.append_sum();
    if (then.swish) ops.append_eltwise(algorithm::eltwise_swish, 1, 0);
    if (then.times) {
      arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops.len()) | DNNL_ARG_SRC_1] = then.times;
      ops.append_binary(algorithm::binary_mul, then.times.get_desc());
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(ops);
    return attributes;
  }

  void multiply(const memory& a, const memory& b, const memory& to) {
    const memory::desc shape = to.get_desc();
    steps_.emplace_back(dnnl::binary({engine(), algorithm::binary_mul, shape, shape, shape}),
                        Arguments{{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, to}});
  }

  static dnnl::eltwise_forward::primitive_desc swish_of(
      const memory::desc& shape, const dnnl::primitive_attr& attributes = {}) {
    return {engine(),  dnnl::prop_kind::forward, algorithm::eltwise_swish, shape, shape, 1.0F, 0.0F,
            attributes};
  }

  void swish(const memory& from, const memory& times, const memory& to) {
    Arguments arguments{{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}};
    const auto attributes = post_ops({.times = fused_ ? times : memory()}, arguments);
    steps_.emplace_back(dnnl::eltwise_forward(swish_of(to.get_desc(), attributes)), arguments);
    if (times && !fused_) multiply(to, times, to);
  }

  void product(const memory& left, memory right, const memory& bias, const Then& then,
               const memory& to) {
    const memory::dims size = right.get_desc().get_dims();
    const bool is_packed = call_.weights == detail::Form::packed;
    Arguments arguments{{DNNL_ARG_SRC, left}, {DNNL_ARG_DST, to}};
    const dnnl::matmul::primitive_desc plan(
        engine(), left.get_desc(),
        is_packed ? matrix(size[0], size[1], memory::format_tag::any) : right.get_desc(),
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
      product(named("x"), transposed(named("weight_up")), {}, {}, up);
    }
    const bool in_one = fused_ && !saves;
    const memory z = saves ? named("saved") : y;
    product(named("x"), transposed(named("weight")), call_.bias ? named("bias") : memory(),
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
    const memory::desc shape = dy.get_desc();
    steps_.emplace_back(
        dnnl::eltwise_backward(
            {engine(), algorithm::eltwise_swish, shape, shape, shape, 1.0F, 0.0F, swish_of(shape)}),
        Arguments{
            {DNNL_ARG_SRC, z}, {DNNL_ARG_DIFF_DST, is_gated ? dz : dy}, {DNNL_ARG_DIFF_SRC, dz}});
    if (!is_product) return;

    product(dz, named("weight"), {}, {}, named("dx"));
    weight_gradients(dz, named("dweight"), call_.bias ? named("dbias") : memory());
    if (!is_gated) return;
    product(dup, named("weight_up"), {}, {.accumulate = true}, named("dx"));
    weight_gradients(dup, named("dweight_up"), {});
  }

  /// Fused, inner_product also sums the bias. Otherwise two more products do the same.
  void weight_gradients(const memory& dz, const memory& dweight, const memory& dbias) {
    const memory x = named("x");
    if (!fused_) {
      product(transposed(dz), x, {}, {}, dweight);
      if (!dbias) return;
      const memory ones(matrix(1, call_.shape[0]), engine());
      std::fill_n(static_cast<float*>(ones.get_data_handle()), call_.shape[0], 1.0F);
      return product(ones, dz, {}, {}, dbias);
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

  Problem& problem_;
  const Call& call_;
  bool fused_;
  dnnl::stream stream_{engine()};
  std::map<std::string, memory> memories_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

}  // namespace

std::vector<Contender> onednn_peers(const Row& row) {
  const Call& call = row.problem().call;
  std::vector<Contender> peers;
  if (call.activation != "swish" || call.dtype != DType::f32) return peers;
  omp_set_num_threads(row.threads);
  for (const bool fused : {true, false}) {
    if (!fused && call.op == Op::activate) continue;
    std::vector<std::function<void()>> bodies;
    for (const auto& problem : row.copies) {
      const auto program = std::make_shared<Program>(*problem, fused);
      program->check();
      bodies.emplace_back([program] { program->run(); });
    }
    peers.push_back(timed(fused ? "oneDNN" : "oneDNN unfused", bodies));
  }
  return peers;
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace lull::bench
