#include "runner/link.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "abi/cpu_features.h"
#include "support/files.h"

namespace lull::autotune {
namespace {

constexpr const char* kReady = "lull-runner is ready";
constexpr double kSecondsToStart = 60;

}  // namespace

void Link::start() {
  stored_.clear();
  if (run_with_.empty()) {
    process_.emplace([this] { harness::execute({runner_}); }, /*with_errors=*/false);
    return;
  }
  // The runner travels on the connection that it then answers on, and is gone when that ends.
  const std::string program = harness::read_file(runner_);
  const std::string script = fmt::format(
      R"(sh -c 'd=$(mktemp -d) && trap "rm -r \"\$d\"" EXIT HUP PIPE && head -c {} >"$d/r" && chmod +x "$d/r" && "$d/r" --ready')",
      program.size());
  process_.emplace(
      [&] { harness::execute({"sh", "-c", "exec " + run_with_ + R"( "$1")", "sh", script}); },
      /*with_errors=*/false);
  try {
    process_->send(program, deadline.within(kSecondsToStart));
    // A login may print a greeting first.
    while (process_->read_line(deadline.within(kSecondsToStart)).value() != kReady) {
    }
  } catch (const std::exception&) {
    process_.reset();
    if (deadline.has_passed()) throw OutOfTime();
    throw std::runtime_error(fmt::format(
        "'{}' did not start {} on the other machine; for another kind of CPU, see --runner",
        run_with_, runner_.string()));
  }
}

Answer Link::exchange(const Request& request) {
  Answer answer;
  try {
    answer = nlohmann::json::parse(
        process_->ask(nlohmann::json(request).dump(), deadline.within(request.patience)));
  } catch (const harness::ProcessError& error) {
    answer.error = std::string("the runner ") + error.what();
  } catch (const nlohmann::json::exception&) {
    answer.error = "the runner's answer was garbled";
  }
  if (answer.error.empty()) return answer;
  process_.reset();  // a wrong kernel may have written anywhere
  if (deadline.has_passed()) throw OutOfTime();
  if (!run_with_.empty()) start();  // which throws if the fault was the connection's
  throw Rejected(answer.error);
}

Answer Link::ask(Request request) {
  if (deadline.has_passed()) throw OutOfTime();
  if (!process_) start();
  for (const auto* loadables : {&request.kernels, &request.variants}) {
    for (const Loadable& loadable : *loadables) {
      if (run_with_.empty() || !stored_.insert(loadable.file).second) continue;
      const std::string bytes = harness::read_file(loadable.file);
      const std::span data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      exchange({.action = Action::store,
                .variants = {loadable},
                .patience = kSecondsToStart,
                .contents = fmt::format("{:02x}", fmt::join(data, ""))});
    }
  }
  return exchange(request);
}

MachineInfo Link::identify(const std::string& target, std::uint32_t cpu_features, int threads) {
  MachineInfo machine = ask({.action = Action::identify,
                             .target = target,
                             .threads = threads,
                             .patience = kSecondsToStart})
                            .machine;
  if (machine.is_emulated)
    throw std::runtime_error(
        "the runner is being emulated, so its times would mean nothing; see lull tune --estimate");
  if (cpu_features != detail::kNeedsDevice && (machine.cpu_features & cpu_features) != cpu_features)
    throw std::runtime_error(fmt::format("{} cannot run {}", machine.model, target));
  machine.model = harness::file_name_for(machine.model);
  return machine;
}

}  // namespace lull::autotune
