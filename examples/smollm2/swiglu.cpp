// The feed-forward block of a Llama-style layer, down(swish(gate(x)) ⊙ up(x)), on what
// export_layer.py recorded. Fails unless the output and all gradients match PyTorch's.
#include <lull/lull.h>
#include <lull/openmp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <vector>

namespace {

namespace fs = std::filesystem;

void check(const lull::Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

struct Matrix {
  Matrix(std::size_t rows, std::size_t columns)
      : values(rows * columns), view(values, {rows, columns}) {}
  Matrix(std::size_t rows, std::size_t columns, const fs::path& file) : Matrix(rows, columns) {
    std::ifstream stream(file, std::ios::binary);
    stream.read(reinterpret_cast<char*>(values.data()),
                static_cast<std::streamsize>(values.size() * sizeof(float)));
    if (!stream) throw std::runtime_error("cannot read " + file.string());
  }

  std::vector<float> values;
  lull::Tensor view;
};

/// Both sides round in f32, so they may differ by a few roundings of the largest value.
bool matches(const Matrix& got, const fs::path& file) {
  const Matrix expected(1, got.values.size(), file);
  float error = 0, largest = 0;
  for (std::size_t i = 0; i < got.values.size(); ++i) {
    const float difference = std::abs(got.values[i] - expected.values[i]);
    error = std::isnan(difference) ? INFINITY : std::max(error, difference);
    largest = std::max(largest, std::abs(expected.values[i]));
  }
  const bool is_close = error <= 1e-5F * largest;
  std::printf("  %-6s differs by at most %.1e of its largest value%s\n", file.filename().c_str(),
              error / largest, is_close ? "" : ": TOO MUCH");
  return is_close;
}

template <class Work>
void print_times(const char* name, const Work& work, double pytorch) {
  std::vector<double> seconds(201);
  for (double& sample : seconds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    sample = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  std::printf("%s: Lull %.2f ms, PyTorch eager %.2f ms, %.2fx\n", name, 1e3 * median, 1e3 * pytorch,
              pytorch / median);
}

bool run(const fs::path& folder) {
  std::size_t tokens = 0, width = 0, inner = 0;
  int threads = 0;
  double pytorch_inference = 0, pytorch_training = 0;
  if (!(std::ifstream(folder / "layer.txt") >> tokens >> width >> inner >> threads >>
        pytorch_inference >> pytorch_training)) {
    throw std::runtime_error("cannot read layer.txt; run export_layer.py first");
  }
  const Matrix x(tokens, width, folder / "x"), dy(tokens, width, folder / "dy");
  const Matrix gate(inner, width, folder / "gate"), up(inner, width, folder / "up"),
      down(width, inner, folder / "down");
  const Matrix gate_z(tokens, inner), up_z(tokens, inner), hidden(tokens, inner), y(tokens, width);
  const Matrix dhidden(tokens, inner), dx(tokens, width), dgate(inner, width), dup(inner, width),
      ddown(width, inner);
  lull::Context cpu(lull::openmp(threads));

  // For inference the weights are packed once.
  lull::PackedWeight packed_gate, packed_up, packed_down;
  check(lull::pack_weight(cpu, gate.view, packed_gate));
  check(lull::pack_weight(cpu, up.view, packed_up));
  check(lull::pack_weight(cpu, down.view, packed_down));
  const auto infer = [&] {
    check(lull::gated_linear(cpu, {x.view, packed_gate, packed_up}, lull::Swish{}, {hidden.view}));
    check(lull::linear(cpu, {hidden.view, packed_down}, lull::Identity{}, {y.view}));
  };

  // In training they change at every step, so they are used as they are.
  const auto train = [&] {
    check(lull::gated_linear(cpu, {x.view, gate.view, up.view}, lull::Swish{},
                             {hidden.view, gate_z.view, up_z.view}));
    check(lull::linear(cpu, {hidden.view, down.view}, lull::Identity{}, {y.view}));
    check(lull::linear_backward(cpu, {.x = hidden.view, .weight = down.view, .dy = dy.view},
                                lull::Identity{}, {.dx = dhidden.view, .dweight = ddown.view}));
    check(lull::gated_linear_backward(
        cpu, {x.view, gate.view, up.view, gate_z.view, up_z.view, dhidden.view}, lull::Swish{},
        {dx.view, dgate.view, dup.view}));
  };

  std::printf("%zu tokens, %zu -> %zu -> %zu, on %d threads\n", tokens, width, inner, width,
              threads);
  cpu.observe([](const lull::KernelChoice& kernel) {
    std::printf("  using %s, from %s\n", std::string(kernel.name).c_str(),
                std::string(kernel.origin).c_str());
  });
  infer();
  bool all_match = matches(y, folder / "y");
  train();
  for (const auto& [result, name] :
       {std::pair{&y, "y"}, {&dx, "dx"}, {&dgate, "dgate"}, {&dup, "dup"}, {&ddown, "ddown"}}) {
    all_match = matches(*result, folder / name) && all_match;
  }
  cpu.observe({});

  print_times("Inference", infer, pytorch_inference);
  print_times("Forward and backward", train, pytorch_training);
  return all_match;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: swiglu FOLDER");
  return run(argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
