#include "workloads/workloads.h"

#include <gmock/gmock.h>

#include "support/scratch_folder.h"

namespace lull::test {
namespace {

using harness::Call;

class Workloads : public ScratchFolder {
 protected:
  std::vector<Call> read(const std::string& text) {
    std::vector<Call> calls;
    for (const harness::Workload& row : harness::read_workloads(write("w.csv", text)))
      calls.push_back(row.call);
    return calls;
  }

  void refused(const std::string& text, const std::string& message) {
    EXPECT_THAT([&] { read(text); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(message)));
  }
};

TEST_F(Workloads, ARowStandsForEveryActivationAndPassThatItLeavesOpen) {
  EXPECT_EQ(read("op,shape\nactivate,3x4\n").size(), 4);
  EXPECT_EQ(read("op,shape\nlinear,3x4x5\n").size(), 6);
  const std::vector<Call> calls =
      read("op,shape,activation,pass,layout\ngate,2x3x4,snake,backward,channels_first\n");
  ASSERT_EQ(calls.size(), 1);
  EXPECT_EQ(calls[0].describe(),
            "gate backward snake f32 2x3x4 (channels_first, per_channel parameters with gradients, "
            "omitted 0b0, padding 0, seed 1)");
}

TEST_F(Workloads, ImagesAreWrittenChannelsFirstInEitherLayout) {
  const std::vector<Call> calls = read(
      "op,shape,groups,layout,activation,pass\n"
      "group_norm,2x6x4x5,3.0,channels_last,Sigmoid then "
      "Hesitation,forward\nbatch_norm,2x6x4x5,,,swish,forward\n");
  ASSERT_EQ(calls.size(), 2);
  EXPECT_THAT(calls[0].shape, testing::ElementsAre(2, 4, 5, 6));
  EXPECT_EQ(calls[0].groups, 3);
  EXPECT_EQ(calls[0].activation, "sigmoid_then_hesitation");
  EXPECT_THAT(calls[1].shape, testing::ElementsAre(2, 6, 4, 5));
  EXPECT_EQ(calls[1].layout, Layout::channels_first);
  refused("op,shape,groups\ngroup_norm,2x6x4,4\n",
          "w.csv:2: groups is 4; expected a divisor of the 6 channels");
  refused("op,shape\ngroup_norm,2x6x4\n", "w.csv:2: groups is empty");
  refused("op,shape\nbatch_norm,6\n", "w.csv:2: shape is '6'; batch_norm needs N x C");
}

TEST_F(Workloads, FilesAsPeopleSaveThemReadTheSame) {
  const std::vector<Call> clean = read("name,op,shape\nffn,gated_linear,2x3x4\n");
  for (const char* text : {
           "\ufeffname,op,shape\r\nffn,gated_linear,2x3x4\r\n",
           "name;op;shape\rffn, large;gated_linear;2x3x4",
           "Shape\tOP\n 2 X 3 × 4 \tGated Linear\n",
           "My layers, 2027\n\nname,op,shape,notes\n,,,\n# a remark\n\"a "
           "\"\"b\"\",\nc\",\"gated-linear\",2*3*4,,\n",
       }) {
    EXPECT_EQ(read(text), clean) << text;
  }
}

TEST_F(Workloads, WeightsMayHaveATypeOfTheirOwn) {
  EXPECT_EQ(read("op,shape,weight_dtype\nlinear,2x3x4,BF16\n").at(0).type_text(), "f32/bf16");
  refused("op,shape,dtype,weight_dtype\nlinear,2x3x4,f16,bf16\n", "w.csv:2: weight_dtype is bf16");
}

TEST_F(Workloads, ZeroPaddingMayBeWrittenAsSpreadsheetsDo) {
  EXPECT_EQ(read("op,shape,row_padding\ngate,3,0.0\n"), read("op,shape\ngate,3\n"));
}

TEST_F(Workloads, AnAppendedFileKeepsItsOwnColumns) {
  EXPECT_EQ(read("op,shape,pass\ngate,3,forward\nop,shape,dtype,pass\ngate,4,f16,backward\n"),
            read("op,shape,pass,dtype\ngate,3,forward\ngate,4,backward,f16\n"));
}

TEST_F(Workloads, ABadRowIsNamedByLineAndCause) {
  refused("op,shape\n\nconvolve,3x4\n",
          "w.csv:3: op is 'convolve'; expected one of activate, gate");
  refused("op,shape\nlinear,3x4\n", "w.csv:2: shape is '3x4'; a product's is rows x in x out");
  refused("op,shape\nactivate,3x-4\n", "w.csv:2: shape is '3x-4'");
  refused("op,shape\nactivate,3,4\n", "w.csv:2: the row has more cells than the header");
  refused("op,shape\nactivate,999999x999999\n", "an operand must have 1 to 2^33 elements");
  refused("op,shape,activation\nactivate,3,relu\n", "w.csv:2: unknown activation 'relu'");
  refused("op,size\nactivate,3\n", "no header row with one 'op' and one 'shape' column");
  refused("op,shape\n", "no rows below the header");
  refused("op,shape,dtype,Dtype\ngate,3,f16,f32\n",
          "w.csv:2: the header has more than one 'dtype'");
}

TEST_F(Workloads, NoRowVanishes) {
  const std::string open = "op,shape,name\ngate,3\nactivate,64x64,\"big one\ngate,4\n";
  for (const char* rest : {"", "gate,5,\"quoted\"\ngate,6\n", "gate,5,12\"\n"})
    refused(open + rest, "w.csv:3: a quote opens here");
  refused("name;op;shape\n\"big;gate;3\nsmall\";gate;4\n", "w.csv:2: a quote opens here");
  refused("op,shape\n\"# a remark\ngate,3\n", "w.csv:2: a quote opens here");
  refused("op,shape,\"name\ngate,3\n", "w.csv:1: a quote opens here");
  refused("\n\"My layers\nop,shape\ngate,3\n", "w.csv:2: a quote opens here");
  refused("gate,3\nop,shape\ngate,4\n", "w.csv:2: the header comes after a row on line 1");
  EXPECT_EQ(read("op,shape,name\ngate,3,\"two\nlines\"\ngate,4,12\" wide\n").size(), 8);
}

TEST_F(Workloads, TheLimitsAreNamed) {
  const auto times = [](int count, const std::string& text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  refused(times(20'000, ","), "w.csv:1: the row has more than 16384 cells");
  refused("op,shape\n" + times(100'000, "#\n"), "w.csv:100001: the file has more than 100000 rows");
  EXPECT_THAT([] { harness::read_workloads("/dev/zero"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("larger than 16 MiB")));
  // Work that grew with the square of these would take hours.
  EXPECT_EQ(read("op,shape\ngate,3" + times(4'000'000, "\u00a0")).size(), 4);
  EXPECT_EQ(read("op,shape\ngate," + times(2'000'000, " \"\" ") + "3").size(), 4);
}

}  // namespace
}  // namespace lull::test
