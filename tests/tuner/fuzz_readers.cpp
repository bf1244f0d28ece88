// libFuzzer's entry to the readers of users' files. A reader may refuse its input, but only with a
// message, and what it accepts has to make sense.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emit/tuned.h"
#include "report/page.h"
#include "workloads/workloads.h"

namespace lull::test {
namespace {

using emit::Path;

void ensure(bool condition) {
  if (!condition) std::abort();
}

Path file_with(std::string_view text) {
  static const int descriptor = memfd_create("input", 0);
  ensure(ftruncate(descriptor, 0) == 0 &&
         pwrite(descriptor, text.data(), text.size(), 0) == std::ssize(text));
  return fmt::format("/proc/self/fd/{}", descriptor);
}

void workloads(const std::string& text) {
  for (const harness::Workload& row : harness::read_workloads(file_with(text)))
    ensure(std::ranges::min(row.call.shape) > 0 && row.call.groups > 0 && row.count >= 0);
}

void logs(const std::string& text) {
  const auto trials = autotune::read_logs({file_with(text)});
  const std::string page = autotune::report_on(trials);
  ensure(page.find("<script") == std::string::npos);
  for (const char* word : {"nan", "inf"})  // in a place for a number
    ensure(page.find(fmt::format("x=\"{}", word)) == std::string::npos &&
           page.find(fmt::format("y=\"{}", word)) == std::string::npos &&
           page.find(fmt::format("number\">{}", word)) == std::string::npos);
  for (const autotune::Trial& trial : trials) ensure(trial.threads > 0);
}

void winners(const std::string& text) {
  static const generators::Target target = generators::find_target("avx2");
  static const generators::CatalogEntry& product =
      generators::find_kernel("product.forward.identity.f32.packed.general");
  const emit::TunedFile file = emit::TunedFile::read(file_with(text));
  const generators::Space space = product.space(target);
  for (const auto& [name, schedules] : file.targets) {
    for (auto [kernel, knobs] : schedules) {
      knobs.merge(space.defaults());
      if (!space.objection(knobs)) ensure(detail::PlanKnobs::among(knobs).rows > 0);
    }
  }
}

void knobs(const std::string& text) {
  const generators::Knobs read = generators::parse_knobs(text);
  ensure(generators::parse_knobs(generators::to_string(read)) == read);
}

}  // namespace
}  // namespace lull::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lull::test;
  static const auto read = std::map<std::string, void (*)(const std::string&)>{
      {"workloads", workloads},
      {"logs", logs},
      {"winners", winners},
      {"knobs", knobs}}.at(std::getenv("LULL_READER"));
  try {
    read({data, size});
  } catch (const std::runtime_error&) {     // NOLINT(bugprone-empty-catch)
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
