#include "onednn_peer.h"

#include <fmt/format.h>
#include <omp.h>

#include "onednn_program.h"
#include "platform.h"

namespace lull::bench {

namespace {

/// Nothing if oneDNN lacks the primitives, as it does for f16 on most CPUs, or gets them wrong.
std::optional<Contender> peer_for(const Row& row, bool fused) try {
  std::vector<std::function<void()>> bodies;
  for (const auto& problem : row.copies) {
    const auto program =
        (is_norm(problem->call.op) ? onednn::make_norm : onednn::make_layer)(*problem, fused);
    if (const auto name = program->difference()) {
      fmt::print(stderr, "oneDNN is left out of the next row: its {} differs from the reference\n",
                 *name);
      return std::nullopt;
    }
    bodies.emplace_back([program] { program->run(); });
  }
  return timed(fused ? "oneDNN" : "oneDNN unfused", bodies);
} catch (const dnnl::error& error) {
  if (error.status != dnnl_unimplemented) throw;
  return std::nullopt;
}

}  // namespace

std::vector<Contender> onednn_peers(const Row& row) {
  const Call& call = row.problem().call;
  std::vector<Contender> peers;
  if (call.activation != "swish" || call.parameters != harness::ParameterKind::constant ||
      call.parameter_gradients)
    return peers;
  omp_set_num_threads(row.threads);
  for (const bool fused : {true, false}) {
    // oneDNN's norms fuse only forward, and batch norm only with ReLU.
    const bool can_fuse =
        !is_norm(call.op) || (call.phase != Phase::backward && call.op != Op::batch_norm);
    if (fused ? !can_fuse : call.op == Op::activate) continue;
    if (const auto peer = peer_for(row, fused)) peers.push_back(*peer);
  }
  return peers;
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace lull::bench
