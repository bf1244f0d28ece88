// fma() counts on LLVM to join its lanes into one instruction. These tests see that it does.
#include <algorithm>
#include <regex>

#include "emit/tuned.h"
#include "scratch_folder.h"

namespace lull::test {
namespace {

struct Syntax {
  const char* target;
  const char* wide_fma;
  const char* any_fma;
  const char* spill;
};

struct Loop {
  int wide = 0, narrow = 0, spills = 0;
};

class Assembly : public ScratchFolder, public testing::WithParamInterface<Syntax> {
 protected:
  std::string assembly_of(const std::string& name) {
    const auto& key = generators::find_kernel(name).key;
    const generators::Target target = generators::find_target(GetParam().target);
    generators::compile(
        {key, target.halide, emit::TunedSchedules().find(key, target).knobs, "kernel"},
        generators::Artifact::assembly, folder / "kernel.s");
    return emit::read_file(folder / "kernel.s");
  }

  /// The innermost loops, which LLVM marks with a comment, up to the branch back.
  static std::vector<Loop> loops_in(const std::string& assembly) {
    const std::regex wide(GetParam().wide_fma), any(GetParam().any_fma), spill(GetParam().spill);
    std::vector<Loop> loops;
    std::string label, header;
    std::istringstream lines(assembly);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(".LBB")) label = line.substr(0, line.find(':'));
      if (line.find("Inner Loop Header") != std::string::npos) {
        header = label;
        loops.emplace_back();
      } else if (!header.empty()) {
        const bool is_wide = std::regex_search(line, wide);
        loops.back().wide += static_cast<int>(is_wide);
        loops.back().narrow += static_cast<int>(!is_wide && std::regex_search(line, any));
        loops.back().spills += static_cast<int>(std::regex_search(line, spill));
        if (line.ends_with(header)) header.clear();
      }
    }
    return loops;
  }
};

TEST_P(Assembly, HotLoopsUseFullWidthFmasAndNoLibm) {
  for (const char* name :
       {"activate.forward.swish.f32.rows.general", "gate.backward.hesitation.f32.columns.general",
        "activate.backward_parameters.snake.f32.rows.general",
        "layer_norm.backward.swish.f32.columns.general",
        "group_norm.forward.random_sleep.f32.rows.general",
        "softmax.moments.identity.f32.rows.general",
        "linear.forward.phased_hesitation.f32.out_in.one_row",
        "product.weight_gradient.identity.f32.in_out.general"}) {
    const std::string assembly = assembly_of(name);
    EXPECT_FALSE(std::regex_search(
        assembly, std::regex(R"(\t(callq?|bl)\t(exp|sin|cos|fma|rint|round|nearbyint)f?\b)")))
        << name;
    const Loop hottest = std::ranges::max(loops_in(assembly), {}, &Loop::wide);
    EXPECT_GE(hottest.wide, 8) << name;
    EXPECT_EQ(hottest.narrow, 0) << name;
  }
}

TEST_P(Assembly, TheRegisterTileDoesNotSpill) {
  const std::vector<Loop> loops =
      loops_in(assembly_of("linear.forward.identity.f32.packed.general"));
  EXPECT_TRUE(std::ranges::any_of(
      loops, [](const Loop& loop) { return loop.wide >= 12 && loop.narrow + loop.spills == 0; }));
}

INSTANTIATE_TEST_SUITE_P(, Assembly,
                         testing::Values(Syntax{"avx512", R"(vfn?m(add|sub)\d+ps.*zmm)",
                                                "vfn?m(add|sub)", "64-byte.*Spill"},
                                         Syntax{"avx2", R"(vfn?m(add|sub)\d+ps.*ymm)",
                                                "vfn?m(add|sub)", "32-byte.*Spill"},
                                         Syntax{"neon", R"(fml[as]\tv\d+\.4s)",
                                                R"(\t(fml[as]|fn?m(add|sub))\t)",
                                                R"(\tst[rp]\tq.*Spill)"}),
                         [](const auto& info) { return info.param.target; });

}  // namespace
}  // namespace lull::test
