// Files of tuned schedules, as users edit and collect them.
#include <gmock/gmock.h>

#include "emit/tuned.h"
#include "support/scratch_folder.h"

namespace lull::test {
namespace {

using generators::Knobs;
using testing::HasSubstr;
using testing::ThrowsMessage;

const char* const kKernel = "product.forward.identity.f32.packed.general";

class TunedFiles : public ScratchFolder {
 protected:
  [[nodiscard]] emit::Schedule find() const {
    return emit::TunedSchedules(folder).find(generators::find_kernel(kKernel),
                                             generators::find_target("avx2"));
  }

  void store(const std::string& file, const std::string& machine, const Knobs& knobs) {
    emit::TunedFile{machine, {{"avx2", {{kKernel, knobs}}}}}.write(folder / file);
  }
};

TEST_F(TunedFiles, ThisMachineComesBeforeOthersOfItsTarget) {
  store("a.json", "another", {{"rows", 3}, {"panels", 1}});
  EXPECT_EQ(find().knobs.at("rows"), 3);
  store("b.json", emit::machine_name(), {{"rows", 2}, {"panels", 1}});
  EXPECT_EQ(find().knobs.at("rows"), 2);
  EXPECT_EQ(find().origin, emit::machine_name());
}

TEST_F(TunedFiles, AScheduleThatBreaksAConstraintIsPassedOver) {
  store("a.json", "another", {{"rows", 12}, {"panels", 8}});
  testing::internal::CaptureStderr();
  EXPECT_NE(find().origin, "another");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("registers"));
}

TEST_F(TunedFiles, DamagedAndNewerFilesAreNamed) {
  write("a.json", R"({"format": 1, "machine": "cut sho)");
  EXPECT_THAT([&] { return find(); }, ThrowsMessage<std::runtime_error>(
                                          HasSubstr("a.json: not a file of tuned schedules")));
  write("a.json", R"({"format": 2, "machine": "m"})");
  EXPECT_THAT([&] { return find(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("it has format 2")));
  const std::string deep = std::string(400'000, '[') + std::string(400'000, ']');
  for (const std::string& value :
       {std::string("2.9"), std::string("4294967298"), std::string("true"), deep}) {
    write("a.json",
          R"({"format": 1, "machine": "m", "targets": {"avx2": {"k": {"rows": )" + value + "}}}}");
    EXPECT_THAT([&] { return find(); }, ThrowsMessage<std::runtime_error>(
                                            HasSubstr("a.json: rows: expected a whole number")));
  }
  write("a.json", R"({"format": 1, "machine": "m", "targets": {}, "code": )" + deep + "}");
  EXPECT_THAT([&] { return find(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a.json: not a file")));
}

TEST_F(TunedFiles, TheShippedOnesNameRealSchedules) {
  for (const auto& file : std::filesystem::directory_iterator(emit::data_path("tuned"))) {
    for (const auto& [target, schedules] : emit::TunedFile::read(file).targets) {
      for (auto [name, knobs] : schedules) {
        const auto kernel = std::ranges::find(
            generators::catalog(), name, [](const auto& entry) { return entry.schedule_name(); });
        ASSERT_NE(kernel, generators::catalog().end()) << name;
        const generators::Space space = kernel->space(generators::find_target(target));
        knobs.merge(space.defaults());
        EXPECT_EQ(space.objection(knobs), std::nullopt) << name;
      }
    }
  }
}

TEST_F(TunedFiles, WhatCannotBeUsedIsNamed) {
  const auto said = [&] {
    testing::internal::CaptureStderr();
    emit::TunedSchedules(folder).name_unused({generators::find_target("avx2")});
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(said(), HasSubstr("holds no tuned schedules for avx2"));
  emit::TunedFile{"m", {{"axv2", {{kKernel, {}}}}}}.write(folder / "a.json");
  EXPECT_THAT(said(), HasSubstr("a.json: passing over its schedules for unknown target 'axv2'"));
  emit::TunedFile{"m", {{"avx2", {{"prodcut.forward", {}}}}}}.write(folder / "a.json");
  EXPECT_THAT(said(), HasSubstr("a.json: passing over 'prodcut.forward'"));
  store("a.json", "m", {{"rows", 2}});
  EXPECT_EQ(said(), "");
}

TEST_F(TunedFiles, OtherJsonInTheFolderIsPassedOver) {
  store("mine.JSON", "mine", {{"rows", 2}, {"panels", 1}});
  write("manifest.json", R"({"format": 1, "targets": [], "kernels": []})");
  write("notes.json", "[1, 2");
  write("folder.json/inside", "");
  EXPECT_EQ(find().origin, "mine");
  EXPECT_THAT([&] { return emit::TunedSchedules(folder / "notes.json"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("notes.json: not a file of tuned")));
}

TEST_F(TunedFiles, ATargetMayBeSpeltOut) {
  emit::TunedFile{"m", {{"x86-64-linux-f16c-fma-avx2-avx-sse41", {{kKernel, {}}}}}}.write(folder /
                                                                                          "a.json");
  EXPECT_EQ(find().origin, "m");
}

TEST_F(TunedFiles, AKeyThatIsGivenTwiceIsRefused) {
  std::string many;  // work that grew with the square of these would take minutes
  for (int i = 0; i < 50'000; ++i) many += '"' + std::to_string(i) + R"(": {"rows": 1}, )";
  write("a.json",
        R"({"format": 1, "machine": "m", "targets": {"avx2": {)" + many + R"("7": {}}}})");
  EXPECT_THAT([&] { return find(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a.json: \"7\" is given twice")));
}

}  // namespace
}  // namespace lull::test
