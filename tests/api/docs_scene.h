// What the docs' C++ examples use without declaring it.
#pragma once

#include <lull/cuda.h>
#include <lull/lull.h>
#include <lull/openmp.h>

#include <cstdio>
#include <fstream>

struct Scene {
  struct Pool {
    void for_each(int jobs, lull::Job job);
  } pool;
  void run_the_model(lull::Context& on);

  lull::Context cpu, context;
  lull::Tensor x, w, b, y, mean, rstd, alpha, beta;
  lull::Tensor dx, dw, db, dy, dalpha, dbeta;
  lull::Shape shape, strides;
  float *xs, *ws, *ys, *pointer, *both;
  void* device_pointer;
  CUstream_st* stream;
  int rows, in, out, n;
  std::uint64_t step;
};
