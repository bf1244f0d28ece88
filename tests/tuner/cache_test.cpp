// What a kernel's place in the cache depends on.
#include <gmock/gmock.h>

#include "activations/inspect.h"
#include "emit/objects.h"
#include "emit/source_hashes.h"

namespace lull::test {
namespace {

using testing::Each;
using testing::Not;
using testing::StartsWith;

TEST(Cache, TheHashIsFnv1a) {
  EXPECT_EQ(emit::fingerprint(""), "cbf29ce484222325");
  EXPECT_EQ(emit::fingerprint("foobar"), "85944171f73967e8");
}

TEST(Cache, AKernelDependsOnItsOwnFamilyAndBackEnd) {
  const generators::CatalogEntry& kernel =
      generators::find_kernel("gate.forward.swish.f32.rows.general");
  std::vector<std::string> files;
  for (const auto& [file, hash] : emit::kSourceHashes) {
    if (kernel.is_made_from(generators::find_target("avx2"), file)) files.emplace_back(file);
  }
  EXPECT_THAT(files, testing::IsSupersetOf({"Halide", "elementwise/algorithm.cpp",
                                            "sweep/schedule_cpu.cpp", "lowering/lower.cpp"}));
  for (const char* other : {"activations/", "norm/", "product/", "sweep/schedule_gpu"})
    EXPECT_THAT(files, Each(Not(StartsWith(other))));
}

TEST(Cache, EachActivationHasFormulasOfItsOwnThatNeverChangeByThemselves) {
  std::map<std::string, std::string> first;
  std::set<std::string> different;
  for (const generators::CatalogEntry& kernel : generators::catalog()) {
    const auto [known, is_new] = first.try_emplace(kernel.key.activation.whole());
    if (is_new) different.insert(known->second = generators::formulas_of(known->first));
  }
  EXPECT_EQ(different.size(), first.size());
  for (const auto& [activation, formulas] : first)
    EXPECT_EQ(generators::formulas_of(activation), formulas) << activation;
}

}  // namespace
}  // namespace lull::test
