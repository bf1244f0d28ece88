// The `lull` command.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "cli/compare.h"
#include "cli/named_schedules.h"
#include "cli/patterns.h"
#include "cli/selection.h"
#include "emit/library.h"
#include "reference/reference.h"
#include "report/page.h"
#include "support/suggest.h"
#include "tuner/assembly.h"
#include "tuner/bundle.h"
#include "tuner/estimate.h"
#include "tuner/tune.h"
#include "tuner/winners.h"

namespace lull::autotune {
namespace {

using emit::Path;
using generators::find_target;

std::optional<Path> if_given(const Path& path) {
  return path.empty() ? std::nullopt : std::optional(path);
}

/// Refuses a word that is not one of the enumeration's, with a suggestion.
template <class Enum>
CLI::Validator one_of() {
  static constexpr auto kNames = harness::names_of(Enum{});
  const std::string names = fmt::format("{}", fmt::join(kNames, ", "));
  return {[names](const std::string& word) {
            return harness::parse<Enum>(word)
                       ? ""
                       : fmt::format("expected one of {}, got '{}'.{}", names, word,
                                     harness::did_you_mean(word, kNames));
          },
          '{' + names + '}'};
}

std::vector<harness::Workload> rows_in(const std::vector<Path>& files) {
  std::vector<harness::Workload> rows;
  for (const Path& file : files) rows.append_range(harness::read_workloads(file));
  return rows;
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
    generate
        ->add_option(
            "--workload", workloads_,
            "Only the kernels that the calls in these CSV files need, and any of --kernels")
        ->check(CLI::ExistingFile);
    add_schedules_option(*generate);

    add_tune(app);
    add_compare(app);

    CLI::App* report =
        app.add_subcommand("report", "Write one HTML page about tuning logs")->callback([this] {
          emit::refuse_to_overwrite(page_, is_report);
          emit::replace_file(page_, report_on(read_logs(logs_)));
        });
    report->add_option("logs", logs_, "What lull tune or a bundle wrote")
        ->required()
        ->check(CLI::ExistingFile);
    report->add_option("--html", page_, "The file to write")->required();

    CLI::App* show = app.add_subcommand("show", "Print a kernel's schedule, loop nest or assembly")
                         ->callback([this] { show_kernel(); });
    show->add_option("kernel", kernel_, "A name from lull list")->required();
    show->add_option("--target", target_, "What to compile for")->capture_default_str();
    show->add_flag("--loops", loops_, "Print the loop nest")
        ->excludes(show->add_flag("--assembly", assembly_, "Print the assembly"));
    show->add_option("--schedule", shown_, "default, tuned, a file, or knobs as rows=8,panels=3")
        ->capture_default_str();
    add_schedules_option(*show);
  }

 private:
  void add_tune(CLI::App& app) {
    CLI::App* command = app.add_subcommand("tune", "Search for faster schedules")->callback([this] {
      tune_workload();
    });
    add_setup_options(*command);
    command
        ->add_option("--workload", workloads_,
                     "CSV files of shapes; the default has layers of real models")
        ->check(CLI::ExistingFile);
    command->add_option("--types", types_, "Take the rows in each of these, in place of their own")
        ->delimiter(',')
        ->check(one_of<DType>());
    add_kernels_option(*command);
    command->add_option("--budget", budget_, "How long to take, as 90s, 10m or 2h")
        ->transform(
            CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}))
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command->add_option("--log", log_,
                        "Where to add trials, and go on from; the default is in the cache");
    command->add_option("--out", directory_,
                        "The folder for the winners; the default is where generate looks");
    command
        ->add_option("--part", part_,
                     "I/N: be job I of N, from 1, and leave the winners in the log")
        ->delimiter('/');

    CLI::App* instead = command->add_option_group("Instead of timing");
    instead->add_option("--from", logs_, "Take the winners from the logs of jobs or bundles")
        ->check(CLI::ExistingFile);
    instead->add_option("--bundle", bundle_,
                        "Write a folder that does the timing on another machine");
    instead->add_option("--estimate", modelled_cpu_,
                        "Rank with llvm-mca's model of this CPU, as neoverse-n1");
    instead->require_option(0, 1);
  }

  void add_compare(CLI::App& app) {
    CLI::App* command =
        app.add_subcommand("compare", "Race schedules within one call")->callback([this] {
          if (!query_.activation.empty()) (void)harness::reference_for(query_.activation);
          compare({setup(), query_, shapes_, compared_});
        });
    command
        ->add_option("pattern", query_.pattern,
                     "An operation, as gated_linear, or a pattern as for lull list")
        ->required();
    command->add_option("--activation", query_.activation, "The default is swish");
    command->add_option("--dtype", query_.dtype, "The default is f32")->check(one_of<DType>());
    command->add_option("--pass", query_.pass, "The default is forward")
        ->check(one_of<harness::Phase>());
    command->add_option("--shape", shapes_, "As 250x1024; for a product, rows x in x out")
        ->required();
    command
        ->add_option("--schedule", compared_,
                     "default, tuned, unfused, Adams2019, Mullapudi2016, Li2018, all of those, a "
                     "file, or knobs as rows=8,panels=3")
        ->capture_default_str();
    command->add_option("--groups", query_.groups, "For group_norm")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    add_setup_options(*command);
  }

  void add_kernels_option(CLI::App& command) {
    command
        .add_option("--kernels", patterns_,
                    "Only these, as linear.swish,gate; 'default' is the usual set")
        ->delimiter(',');
  }

  void add_setup_options(CLI::App& command) {
    command.add_option("--target", target_, "What to compile for")->capture_default_str();
    command
        .add_option("--threads", threads_,
                    "How many threads a timed call gets; the default is a recording's, or 1")
        ->check(CLI::Range(1, 1024));
    command.add_option(
        "--run-with", run_with_,
        "Time on another machine, through a command such as 'ssh host' or 'adb shell'");
    command
        .add_option("--runner", runner_,
                    "A lull-runner built for that machine, if its CPU is of another kind")
        ->check(CLI::ExistingFile);
    command.add_option("--cxx", compiler_, "The C++ compiler for the target's system");
  }

  [[nodiscard]] Setup setup(const std::vector<harness::Workload>& rows = {}) const {
    return {find_target(target_), threads_ > 0 ? threads_ : threads_of(rows), run_with_, runner_,
            compiler_};
  }

  /// The most that a row was recorded with, as far as the machine that does the timing has cores.
  [[nodiscard]] int threads_of(const std::vector<harness::Workload>& rows) const {
    int threads = 1;
    for (const harness::Workload& row : rows) threads = std::max(threads, row.threads);
    return run_with_.empty() && bundle_.empty() ? std::min(threads, harness::core_count())
                                                : threads;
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
      fmt::print("{:<16}{:<11}{}\n", target.name,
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
        {targets,
         workloads_.empty() ? kernels() : select_kernels(patterns_, rows_in(workloads_), targets),
         emit::TunedSchedules(if_given(schedules_)), compiler_, directory_});
  }

  void tune_workload() const {
    // Tuned on real layers alone, a class would suit only the one or two that fall into it.
    const std::vector usual{emit::data_path("workloads.csv"), emit::data_path("class_shapes.csv")};
    const std::vector<harness::Workload> rows = rows_in(workloads_.empty() ? usual : workloads_);
    const auto [job, jobs] = part_;
    if (job < 1 || job > jobs)
      throw std::invalid_argument(
          fmt::format("--part: expected I/N with I from 1 to N, got {}/{}", job, jobs));
    if (log_.empty()) create_directories(emit::cache_directory());
    const TuneOptions options{
        .setup = setup(rows),
        .workloads = harness::in_each_type(rows, types_),
        .kernels = patterns_.empty() ? generators::catalog() : kernels(),
        .part = {job - 1, jobs},
        .seconds = budget_,
        .log = if_given(log_).value_or(emit::cache_directory() / "tuning.log"),
        .directory = if_given(directory_).value_or(emit::winners_directory())};
    if (!logs_.empty()) {
      save_winners_of(logs_, options.directory);
    } else if (!bundle_.empty()) {
      write_bundle(options, bundle_);
    } else if (!modelled_cpu_.empty()) {
      estimate(options, modelled_cpu_);
    } else {
      tune(options);
    }
  }

  void show_kernel() const {
    const generators::Target target = find_target(target_);
    const generators::CatalogEntry& kernel = kernel_matching(kernel_, target);
    const emit::TunedSchedules schedules(if_given(schedules_));
    schedules.name_unused({target});
    const emit::Schedule tuned = schedules.find(kernel, target);
    const std::optional<Knobs> named = knobs_named(shown_, kernel, target, tuned.knobs);
    if (!named)
      throw std::invalid_argument(
          fmt::format("schedule '{}': expected default, tuned, a file, or knobs as {}", shown_,
                      generators::to_string(tuned.knobs)));
    const Knobs& knobs = *named;
    if (!loops_ && !assembly_) {
      fmt::print("{} on {}, from {}\n", kernel.name, target.name,
                 is_named(shown_, "tuned") ? tuned.origin : shown_);
      for (const auto& knob : kernel.space(target).knobs) {
        fmt::print("  {} = {}  of {}{}\n", knob.name, knobs.at(knob.name),
                   fmt::join(knob.values, ", "), knob.is_for_plan ? "  (plan)" : "");
      }
      return;
    }
    fmt::print("{}", listing_of(kernel, target, knobs,
                                loops_ ? generators::Artifact::loop_nest
                                       : generators::Artifact::assembly));
  }

  std::vector<std::string> targets_{"host"}, compared_{"default", "tuned"}, patterns_, shapes_;
  CallQuery query_;
  std::string target_ = "host", shown_ = "tuned", kernel_, compiler_, run_with_, modelled_cpu_;
  Path directory_, schedules_, log_, bundle_, runner_, page_;
  std::vector<Path> workloads_, logs_;
  std::vector<std::string> types_;
  std::pair<int, int> part_{1, 1};
  double budget_ = 60;
  int threads_ = 0;
  bool loops_ = false, assembly_ = false;
};

}  // namespace
}  // namespace lull::autotune

int main(int argc, char** argv) try {
  CLI::App app("Generates and tunes fused Swish and Hesitation kernels.", "lull");
  app.set_version_flag("--version", "lull " LULL_VERSION);
  app.require_subcommand(1);
  lull::autotune::Commands commands(app);
  CLI11_PARSE(app, argc, argv);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "lull: %s\n", error.what());
  return EXIT_FAILURE;
} catch (...) {
  std::fputs("lull: Halide reported an internal error\n", stderr);
  return EXIT_FAILURE;
}
