#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "contender.h"
#include "support/process.h"

namespace lull::bench {

/// ONNX Runtime and PyTorch. They run in bench/peers, a Python process that times its own calls.
class PythonPeers {
 public:
  PythonPeers(const std::string& python, const std::filesystem::path& package,
              std::string_view target, bool is_binding);
  PythonPeers(const PythonPeers&) = delete;
  PythonPeers& operator=(const PythonPeers&) = delete;
  ~PythonPeers();

  /// Hands the row's operands over. The contenders of the row before are no longer valid.
  std::vector<Contender> open(const Row& row);

  std::string versions() { return ask({{"task", "versions"}}); }

 private:
  nlohmann::json ask(const nlohmann::json& request);

  bool is_binding_;  // lull.torch runs in place of the peers
  std::function<void()> start_;
  std::optional<harness::Process> process_;
  std::size_t bytes_held_ = 0;
  std::filesystem::path directory_;
};

}  // namespace lull::bench
