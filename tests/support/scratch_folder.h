#pragma once

#include <gtest/gtest.h>

#include "emit/cache.h"

namespace lull::test {

/// A fixture with an empty folder of its own.
class ScratchFolder : public testing::Test {
 protected:
  ScratchFolder() { std::filesystem::create_directories(folder); }
  ~ScratchFolder() override { std::filesystem::remove_all(folder); }

  emit::Path write(const std::string& name, const std::string& contents) {
    emit::replace_file(folder / name, contents);
    return folder / name;
  }

  const emit::Path folder = emit::temporary_beside(emit::Path(testing::TempDir()) / "lull test");
};

}  // namespace lull::test
