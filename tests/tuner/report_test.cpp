#include <gmock/gmock.h>

#include "report/page.h"

namespace lull::test {
namespace {

using autotune::Trial;
using testing::HasSubstr;

Trial winner(const char* kernel, const char* call, double count, double before, double after,
             double share) {
  return {.kernel = kernel,
          .stage = Trial::kRace,
          .outcome = Trial::kOk,
          .chosen = true,
          .timings = {{.shape = "8x8",
                       .count = count,
                       .seconds = {after},
                       .default_seconds = {before},
                       .call = call,
                       .share = share}}};
}

TEST(Report, GivesTimesSharesAndTheWholeSpeedUp) {
  // The first two are timed in the same call, which takes 6 of the 8 ms.
  const std::string page =
      autotune::report_on({winner("product", "linear", 3, 2e-3, 1e-3, 0.75),
                           winner("epilogue", "linear", 3, 0.5e-3, 0.5e-3, 1),
                           winner("sweep", "activate", 10, 200e-6, 100e-6, 1)});
  EXPECT_THAT(page, HasSubstr("<b>8.00 ms</b> with the default schedules and <b>4.00 ms</b> with "
                              "the winners: a speed-up of <b>2.00×</b>"));
  EXPECT_THAT(page, HasSubstr(R"(>4.50 ms<td class="number">1.50 ms<)"));
  for (const char* share : {" 56%", " 19%", " 25%"}) EXPECT_THAT(page, HasSubstr(share));
}

}  // namespace
}  // namespace lull::test
