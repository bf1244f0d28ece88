#pragma once

#ifndef _OPENMP
#error "lull/openmp.h needs OpenMP: compile with -fopenmp, or link OpenMP::OpenMP_CXX in CMake"
#endif

#include <omp.h>

#include "lull/context.h"

namespace lull {

/// The application's OpenMP threads, for `lull::Context context{lull::openmp()}`.
inline Threads openmp(int count = omp_get_max_threads()) {
  return {.count = count, .parallel_for = [](int jobs, Job job) {
#pragma omp parallel for num_threads(jobs) schedule(static)
            for (int index = 0; index < jobs; ++index) job(index);
          }};
}

}  // namespace lull
