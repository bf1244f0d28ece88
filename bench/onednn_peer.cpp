#include "onednn_peer.h"

#include <fmt/format.h>
#include <omp.h>

#include "onednn_program.h"
#include "platform.h"

namespace lull::bench {

std::vector<Contender> onednn_peers(const Row& row) {
  const Call& call = row.problem().call;
  std::vector<Contender> peers;
  if (call.activation != "swish" || call.dtype != DType::f32) return peers;
  omp_set_num_threads(row.threads);
  for (const bool fused : {true, false}) {
    // oneDNN's norms fuse only forward, and batch norm only with ReLU.
    const bool can_fuse =
        !is_norm(call.op) || (call.phase != Phase::backward && call.op != Op::batch_norm);
    if (fused ? !can_fuse : call.op == Op::activate) continue;
    std::vector<std::function<void()>> bodies;
    for (const auto& problem : row.copies) {
      const auto program =
          (is_norm(call.op) ? onednn::make_norm : onednn::make_layer)(*problem, fused);
      if (const auto name = program->difference()) {
        fmt::print(stderr,
                   "oneDNN is left out of the next row: its {} differs from the reference\n",
                   *name);
        return peers;
      }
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
