// lull-runner: checks and times kernels through the public API. It holds the runtime but no kernel
// and no Halide, and it is a process of its own so that a candidate can crash or hang.
//
//   lull-runner [--ready]         answers the requests on stdin
//   lull-runner EXPERIMENTS       runs a bundle's experiments, and prints their log
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "runner/evaluator.h"
#include "runner/runner.h"

namespace lull::autotune {
namespace {

void serve() {
  Runner runner;
  for (std::string line; std::getline(std::cin, line);) {
    Answer answer;
    try {
      const Request request = nlohmann::json::parse(line);
      alarm(static_cast<unsigned>(request.patience) +
            2);  // a tuner far away cannot kill this process
      answer = runner.answer(request);
    } catch (const std::exception& error) {
      answer.error = error.what();
    }
    alarm(0);
    std::cout << nlohmann::json(answer) << '\n' << std::flush;
  }
}

void run_experiments(const std::string& file) {
  std::ifstream lines(file);
  if (!lines) throw std::runtime_error("cannot read " + file);
  Link link(std::filesystem::read_symlink("/proc/self/exe"));
  std::optional<MachineInfo> machine;
  for (std::string line; std::getline(lines, line);) {
    Experiment experiment = nlohmann::json::parse(line);
    Trial& header = experiment.header;
    if (!machine) machine = link.identify(header.target, experiment.cpu_features, header.threads);
    header.machine = machine->model;
    header.limits = machine->limits;
    std::cerr << header.kernel << '\n';
    for (const Trial& trial : evaluate(link, experiment)) std::cout << trial.line();
    if (!std::cout.flush()) throw std::runtime_error("cannot write the log");
  }
}

}  // namespace
}  // namespace lull::autotune

int main(int argc, char** argv) try {
  const std::string argument = argc > 1 ? argv[1] : "";
  if (argument == "--ready") std::cout << "lull-runner is ready\n" << std::flush;
  if (argument.empty() || argument == "--ready") {
    lull::autotune::serve();
  } else {
    lull::autotune::run_experiments(argument);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "lull-runner: %s\n", error.what());
  return EXIT_FAILURE;
}
