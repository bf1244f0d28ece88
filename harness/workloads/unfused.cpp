#include "workloads/call.h"

namespace lull::harness {
namespace {

/// The names of a chain's two halves, or the name and nothing.
std::pair<std::string, std::string> halves_of(const std::string& activation) {
  constexpr std::string_view kThen = ActivationView::Name::kThen;
  const std::size_t at = activation.find(kThen);
  if (at == std::string::npos) return {activation, ""};
  return {activation.substr(0, at), activation.substr(at + kThen.size())};
}

}  // namespace

std::vector<Call> unfused(const Call& call) {
  const bool is_fused = call.op == Op::activate ? !halves_of(call.activation).second.empty()
                                                : call.activation != Identity::kName.text;
  if (!is_fused) return {call};

  Call bare = call;
  bare.activation = Identity::kName.text;
  bare.parameter_gradients = false;
  Call activation = call;
  activation.op = Op::activate;
  if (call.is_product()) activation.shape = {call.shape[0], call.shape[2]};

  // In the order of the forward pass. Each takes the result of the one before.
  std::vector<Call> calls{bare, activation};
  if (call.op == Op::activate) {
    calls[0] = call;
    std::tie(calls[0].activation, calls[1].activation) = halves_of(call.activation);
  } else if (call.op == Op::gate) {
    calls = {activation, bare};
  } else if (call.op == Op::gated_linear) {
    Call gate = bare;
    gate.op = Op::gate;
    gate.shape = activation.shape;
    bare.op = Op::linear;
    calls = {bare, bare, activation, gate};
  }

  if (call.phase == Phase::backward) std::ranges::reverse(calls);
  return calls;
}

}  // namespace lull::harness
