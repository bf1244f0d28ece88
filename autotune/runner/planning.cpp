// The runner's registry is empty. A context finds its kernels through `substitute` instead.
#include "context_state.h"
#include "host_device.h"
#include "stand.h"

namespace lull::detail {

constexpr BuiltTarget kLoaded{"loaded", 0};
const Table<BuiltTarget> kTargets{&kLoaded, 1};

template <Op op>
Table<Kernel> kernels_of() {
  return {};
}

// Instantiates an empty table for each operation.
template <std::size_t... op>
constexpr auto all_tables(std::index_sequence<op...> /*ops*/) {
  return std::array{&kernels_of<Op(op)>...};
}
[[gnu::used]] constexpr auto kTables =
    all_tables(std::make_index_sequence<names_of(Op{}).size()>{});

}  // namespace lull::detail

namespace lull::autotune {
namespace {

/// Takes the decisions that a GPU would and runs nothing, so that calls can be planned without one.
class PlanningDevice : public harness::HostDevice {
  [[nodiscard]] std::string_view target() const override { return "cuda"; }
  void copy(const detail::Matrix& /*from*/, const detail::Matrix& /*to*/) override {}
  void* load(std::string_view /*source*/) override { return nullptr; }
  void launch(const detail::Launch& /*launch*/) override {}
  bool can_multiply(const detail::Multiplication& /*product*/) override { return true; }
};

/// What the kernel does not read is uninitialised, and comes along as it is.
Sizes sizes_of(const detail::Arguments& arguments) {
  Sizes sizes{{}, {arguments.integers.begin(), arguments.integers.end()}};
  for (const detail::Buffer& buffer : arguments.buffers) {
    std::ranges::transform(buffer.dimension_storage, sizes.extents.emplace_back().begin(),
                           &detail::Buffer::Dimension::extent);
  }
  return sizes;
}

}  // namespace

Answer plan(const Request& request) {
  const bool on_gpu = request.target == "cuda";
  Context context = on_gpu ? detail::device_context(std::make_unique<PlanningDevice>()) : Context();
  harness::Call call = request.call;
  call.memory = harness::Memory::untouched;

  Answer answer;
  std::list<std::pair<std::string, detail::Kernel>> idle;
  context.state()->substitute = [&](const detail::KernelKey& key) -> const detail::Kernel* {
    if (key.pass == detail::Pass::least && !request.has_pairs) return nullptr;
    auto& [name, kernel] = idle.emplace_back(key.name(), detail::Kernel{});
    kernel.name = name.c_str();
    kernel.signature = harness::reference_for(key.activation.whole()).signature();
    kernel.route.prefers_cublas = on_gpu;
    answer.kernels.try_emplace(name);
    return &kernel;
  };
  bool is_running = false;
  context.state()->intercept = [&](const detail::Kernel& kernel,
                                   const detail::Arguments& arguments) {
    if (Sizes& sizes = answer.kernels.at(kernel.name); is_running && sizes.integers.empty())
      sizes = sizes_of(arguments);
  };
  for (const auto& problem : harness::make_steps(call, request.is_unfused)) {
    is_running = false;
    harness::succeed(problem->prepare(context));
    is_running = true;
    harness::succeed(problem->run(context));
  }
  return answer;
}

}  // namespace lull::autotune
