// A linear layer with Swish, forward and backward, with a learnable β.
#include <lull/lull.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <vector>

namespace {

void check(const lull::Status& status) {
  if (status) return;
  std::puts(status.message());
  std::exit(EXIT_FAILURE);
}

}  // namespace

int main() {
  constexpr int kRows = 2, kIn = 3, kOut = 1;
  const std::vector<float> xs{1, 2, 3, -1, 0, 1}, ws{0.5F, -1, 1}, dys{1, 1};
  std::vector<float> ys(kRows * kOut), zs(kRows * kOut), dws(kOut * kIn);
  const lull::Tensor x{xs, {kRows, kIn}}, w{ws, {kOut, kIn}}, dy{dys, {kRows, kOut}};
  const lull::Tensor y{ys, {kRows, kOut}}, z{zs, {kRows, kOut}}, dw{dws, {kOut, kIn}};

  lull::Context cpu;
  cpu.observe([](const lull::KernelChoice& kernel) {
    std::cout << "  using " << kernel.name << " for " << kernel.target << ", from " << kernel.origin
              << '\n';
  });

  float dbeta = 0;
  const lull::Swish swish{.beta = lull::trainable(1.0F, {&dbeta, {1}})};
  check(lull::linear(cpu, {.x = x, .weight = w}, swish, {.y = y, .pre_activation = z}));
  std::printf("y = %.4f %.4f\n", ys[0], ys[1]);

  check(lull::linear_backward(cpu, {.x = x, .weight = w, .pre_activation = z, .dy = dy}, swish,
                              {.dweight = dw}));
  std::printf("dW = %.4f %.4f %.4f, dbeta = %.4f\n", dws[0], dws[1], dws[2], dbeta);
}
