// The `lull` command.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "bundle.h"
#include "compare.h"
#include "emit/library.h"
#include "tune.h"

namespace lull::autotune {
namespace {

using emit::Path;
using generators::find_target;
using generators::select_kernels;

std::optional<Path> if_given(const Path& path) {
  return path.empty() ? std::nullopt : std::optional(path);
}

class Commands {
 public:
  explicit Commands(CLI::App& app) {
    app.add_subcommand("targets", "List the targets, and which of them this machine runs")
        ->callback(list_targets);

    CLI::App* list =
        app.add_subcommand("list", "List the kernels that can be built")->callback([this] {
          list_kernels();
        });
    list->add_option("patterns", patterns_,
                     "Parts of kernel names, as linear.swish; '*_then_*' shows all chains");

    CLI::App* generate = app.add_subcommand("generate", "Emit a static library")->callback([this] {
      emit_library();
    });
    generate->add_option("--target", targets_, "One or more; the library picks at run time")
        ->delimiter(',')
        ->capture_default_str();
    generate->add_option("--out", directory_, "The folder to write")->required();
    generate->add_option("--cxx", compiler_, "The C++ compiler for the target's system");
    add_kernels_option(*generate);
    add_schedules_option(*generate);

    CLI::App* tuning =
        app.add_subcommand("tune", "Search for faster schedules on this machine")->callback([this] {
          tune_workload();
        });
    tuning->add_option("--target", target_, "What to tune")->capture_default_str();
    tuning
        ->add_option("--workload", workloads_,
                     "CSV files of shapes; the default has layers of real models")
        ->check(CLI::ExistingFile);
    tuning->add_option("--budget", budget_, "How long to search, as 90s, 10m or 2h")
        ->transform(
            CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}))
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    add_threads_option(*tuning);
    tuning->add_option("--log", log_, "Append a JSON line for each trial to this file");
    tuning->add_option("--out", directory_,
                       "The folder for the winners; the default is where generate looks");
    tuning
        ->add_option("--bundle", bundle_,
                     "Time nothing, but write the candidates to this folder for another machine")
        ->excludes(tuning
                       ->add_option("--answers", answers_,
                                    "Take the winners from what a bundle's runner printed")
                       ->check(CLI::ExistingFile));
    add_kernels_option(*tuning);

    CLI::App* comparing =
        app.add_subcommand("compare", "Race schedules of one kernel")->callback([this] {
          compare_schedules();
        });
    comparing->add_option("kernel", kernel_, "A name from lull list")->required();
    comparing->add_option("--shape", shapes_, "As 250x1024; for a product, rows x in x out")
        ->required();
    comparing
        ->add_option("--schedule", field_, "default, tuned, a file, or knobs as rows=8,panels=3")
        ->capture_default_str();
    comparing->add_option("--target", target_, "What to compile for")->capture_default_str();
    comparing->add_option("--groups", groups_, "For group_norm")->capture_default_str();
    add_threads_option(*comparing);

    CLI::App* show = app.add_subcommand("show", "Print a kernel's schedule, loop nest or assembly")
                         ->callback([this] { show_kernel(); });
    show->add_option("kernel", kernel_, "A name from lull list")->required();
    show->add_option("--target", target_, "What to compile for")->capture_default_str();
    show->add_flag("--loops", loops_, "Print the loop nest")
        ->excludes(show->add_flag("--assembly", assembly_, "Print the assembly"));
    add_schedules_option(*show);
  }

 private:
  void add_kernels_option(CLI::App& command) {
    command
        .add_option("--kernels", patterns_,
                    "Only these, as linear.swish,gate; 'default' is the usual set")
        ->delimiter(',');
  }

  void add_threads_option(CLI::App& command) {
    command.add_option("--threads", threads_, "How many threads a timed call gets")
        ->check(CLI::Range(1, 1024))
        ->capture_default_str();
  }

  void add_schedules_option(CLI::App& command) {
    command.add_option("--schedules", schedules_, "Tuned schedules to prefer: a file or a folder")
        ->check(CLI::ExistingPath);
  }

  [[nodiscard]] std::vector<generators::CatalogEntry> kernels() const {
    return select_kernels(patterns_.empty() ? std::vector<std::string>{"default"} : patterns_);
  }

  static void list_targets() {
    const std::string host = find_target("host").name;
    for (const generators::Target& target : generators::known_targets()) {
      fmt::print("{:<10}{:<11}{}\n", target.name,
                 target.name == host  ? "host"
                 : target.runs_here() ? "runs here"
                                      : "-",
                 target.halide);
    }
    fmt::print("This machine is {}.\n", emit::machine_name());
  }

  void list_kernels() const {
    for (const auto& kernel : kernels()) {
      fmt::print("{:<80}{}{}{}\n", kernel.name, kernel.on_cpu ? "cpu " : "    ",
                 kernel.on_gpu ? "gpu" : "", kernel.is_default ? "" : "  (with --kernels)");
    }
  }

  void emit_library() const {
    std::vector<generators::Target> targets;
    std::ranges::transform(targets_, std::back_inserter(targets), find_target);
    emit::emit_library(
        {targets, kernels(), emit::TunedSchedules(if_given(schedules_)), compiler_, directory_});
  }

  void tune_workload() const {
    // Tuned on real layers alone, a class would suit only the one or two that fall into it.
    const std::vector usual{emit::data_path("workloads.csv"), emit::data_path("class_shapes.csv")};
    const TuneOptions options{.target = find_target(target_),
                              .workloads = workloads_.empty() ? usual : workloads_,
                              .kernels = patterns_.empty() ? generators::catalog() : kernels(),
                              .seconds = budget_,
                              .threads = threads_,
                              .log = log_,
                              .directory = if_given(directory_).value_or(emit::data_path("tuned"))};
    if (!bundle_.empty()) {
      write_bundle(options, bundle_);
    } else if (!answers_.empty()) {
      read_answers(options, answers_);
    } else {
      tune(options);
    }
  }

  void compare_schedules() const {
    compare({find_target(target_), generators::find_kernel(kernel_), shapes_, field_, threads_,
             groups_});
  }

  void show_kernel() const {
    const generators::CatalogEntry& kernel = generators::find_kernel(kernel_);
    const generators::Target target = find_target(target_);
    const auto [knobs, origin] =
        emit::TunedSchedules(if_given(schedules_)).find(kernel.key, target);
    if (!loops_ && !assembly_) {
      fmt::print("{} on {}, from {}\n", kernel.name, target.name, origin);
      for (const auto& knob : generators::schedule_space(kernel.key, target.halide).knobs) {
        fmt::print("  {} = {}  of {}\n", knob.name, knobs.at(knob.name),
                   fmt::join(knob.values, ", "));
      }
      return;
    }
    create_directories(emit::cache_directory());
    const Path file = emit::temporary_beside(emit::cache_directory() / "shown");
    generators::compile({kernel.key, target.halide, knobs, emit::symbol_name(kernel, target)},
                        loops_ ? generators::Artifact::loop_nest : generators::Artifact::assembly,
                        file);
    fmt::print("{}", emit::read_file(file));
    remove(file);
  }

  std::vector<std::string> targets_{"host"}, field_{"default", "tuned"}, patterns_, shapes_;
  std::string target_ = "host", kernel_, compiler_;
  Path directory_, schedules_, log_, bundle_, answers_;
  std::vector<Path> workloads_;
  double budget_ = 60;
  int threads_ = 1, groups_ = 32;
  bool loops_ = false, assembly_ = false;
};

}  // namespace
}  // namespace lull::autotune

int main(int argc, char** argv) try {
  CLI::App app("Generates and tunes fused Swish and Hesitation kernels.", "lull");
  app.require_subcommand(1);
  lull::autotune::Commands commands(app);
  CLI11_PARSE(app, argc, argv);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "lull: %s\n", error.what());
  return EXIT_FAILURE;
}
