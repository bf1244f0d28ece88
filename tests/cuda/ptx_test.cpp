// What can be known of the CUDA kernels without a GPU: ptxas takes them, and they fit.
#include <gmock/gmock.h>

#include <regex>

#include "catalog/compile.h"
#include "cli/selection.h"
#include "emit/tuned.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace lull::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Ptx : public ScratchFolder {
 protected:
  std::string compile(const generators::CatalogEntry& kernel, generators::Knobs knobs = {}) {
    knobs.merge(schedules_.find(kernel, cuda_).knobs);
    generators::compile(kernel, cuda_, {knobs}, "kernel", generators::Artifact::assembly, file);
    return emit::read_file(file);
  }

  bool has_knob(const generators::CatalogEntry& kernel, const std::string& name) {
    return schedules_.find(kernel, cuda_).knobs.contains(name);
  }

  /// For the kernel that was compiled last.
  void expect_no_spills(const std::string& name) {
    for (const char* architecture : {"-arch=sm_80", "-arch=sm_90"}) {
      EXPECT_THAT(
          harness::run_command({"ptxas", "-v", architecture, file, "-o", folder / "kernel.cubin"}),
          HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"))
          << name << architecture;
    }
  }

  const emit::Path file = folder / "kernel.ptx";

 private:
  generators::Target cuda_ = generators::find_target("cuda");
  emit::TunedSchedules schedules_;
};

TEST_F(Ptx, AssemblesWithoutSpills) {
  try {
    harness::run_command({"ptxas", "--version"});
  } catch (const harness::ProcessError&) {
    GTEST_SKIP() << "ptxas is not on the PATH; scripts/setup ptxas installs it";
  }
  // Every operation, with an activation that needs many registers. Lull loads kernels with no cap.
  for (const auto& kernel : autotune::select_kernels(
           {"hesitation.bf16", "activate.snake.f32", "activate.random_sleep.f16.rows"})) {
    if (!kernel.on_gpu) continue;
    compile(kernel);
    expect_no_spills(kernel.name);
    if (!has_knob(kernel, "shuffle")) continue;
    EXPECT_THAT(compile(kernel, {{"shuffle", 1}}),
                AllOf(HasSubstr("shfl.sync.bfly"), HasSubstr("%laneid")));
    expect_no_spills(kernel.name + " with shuffles");
  }
}

TEST_F(Ptx, AlignedKernelsUseWideAccessesAndF32DividesExactly) {
  for (const std::string dtype : {"f32", "bf16", "f16"}) {
    for (const std::string& name : {"gate.backward.swish." + dtype + ".rows.aligned",
                                    "group_norm.forward.swish." + dtype + ".columns.aligned"}) {
      const std::string ptx = compile(generators::find_kernel(name));
      EXPECT_TRUE(std::regex_search(ptx, std::regex(R"(ld\.global\.nc\.(v4\.b32|v2\.b64))")))
          << name;
      EXPECT_FALSE(std::regex_search(ptx, std::regex(R"(st\.global\.b(16|32))"))) << name;
      if (dtype == "f32") {
        EXPECT_THAT(ptx, Not(HasSubstr("approx")));
      }
    }
  }
}

}  // namespace
}  // namespace lull::test
