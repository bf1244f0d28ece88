#pragma once

#include <dnnl.hpp>

#include "contender.h"

namespace lull::bench::onednn {

using dnnl::algorithm;
using dnnl::memory;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline memory::data_type type_of(DType dtype) {
  using enum memory::data_type;
  return dtype == DType::f32 ? f32 : dtype == DType::bf16 ? bf16 : f16;
}

inline memory::desc matrix(const memory::dims& sizes, memory::data_type type,
                           memory::format_tag order = memory::format_tag::ab) {
  return {sizes, type, order};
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
  Program(Problem& problem, bool fused) : problem_(problem), call_(problem.call), fused_(fused) {}

  void run() {
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

  /// The name of a result that is not Lull's, if there is one.
  std::optional<std::string> difference() {
    run();
    for (const auto& [name, expected] : problem_.outputs) {
      if (!memories_.contains(name)) continue;  // oneDNN leaves running statistics to its caller
      const memory wide = copy_of(named(name), memory::data_type::f32);
      const auto* got = static_cast<const float*>(wide.get_data_handle());
      double error = 0, norm = 0;
      for (std::int64_t i = 0; i < expected.size(); ++i) {
        error += std::pow(got[i] - expected[i], 2);
        norm += std::pow(expected[i], 2);
      }
      if (!(std::sqrt(error) <= peer_tolerance(call_) * (std::sqrt(norm) + 1e-30))) return name;
    }
    return std::nullopt;
  }

 protected:
  using Arguments = std::unordered_map<int, memory>;

  memory named(const std::string& name) {
    if (!memories_.contains(name)) {
      const harness::Array& array = problem_[name];
      const memory::dims sizes{array.size() / array.shape().back(), array.shape().back()};
      const memory::data_type type = type_of(array.dtype());
      const memory own({sizes, type, memory::dims{array.row_stride(), 1}}, engine(),
                       array.bytes().data());
      // Most primitives are fast only on dense rows, so they get those for nothing.
      memories_[name] = !problem_.inputs.contains(name)  ? memory(matrix(sizes, type), engine())
                        : array.row_stride() == sizes[1] ? own
                                                         : copy_of(own, type);
    }
    return memories_.at(name);
  }

  memory copy_of(memory from, memory::data_type type) {
    memory to(matrix(from.get_desc().get_dims(), type), engine());
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
    return to;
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

  void swish_backward(const memory& z, const memory& dy, const memory& dz) {
    const memory::desc shape = dy.get_desc();
    steps_.emplace_back(
        dnnl::eltwise_backward(
            {engine(), algorithm::eltwise_swish, shape, shape, shape, 1.0F, 0.0F, swish_of(shape)}),
        Arguments{{DNNL_ARG_SRC, z}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dz}});
  }

  Problem& problem_;
  const Call& call_;
  bool fused_;
  dnnl::stream stream_{engine()};
  std::map<std::string, memory> memories_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

/// For activate, gate and the products.
std::shared_ptr<Program> make_layer(Problem& problem, bool fused);

std::shared_ptr<Program> make_norm(Problem& problem, bool fused);

}  // namespace lull::bench::onednn
