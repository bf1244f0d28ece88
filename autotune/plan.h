// What there is to tune for a workload, and which of a race's candidates is saved.
#pragma once

#include "ratios.h"
#include "testbed.h"

namespace lull::autotune {

/// One schedule to tune, through one kernel that uses it.
struct Subject {
  const CatalogEntry* kernel = nullptr;
  generators::Space space;
  std::vector<Call> calls;  // smallest first
};

/// By schedule name: those of `kernels` that the workload uses and that have knobs.
std::map<std::string, Subject> find_subjects(Testbed& testbed,
                                             const std::vector<emit::Path>& workloads,
                                             const std::vector<CatalogEntry>& kernels);

/// Small calls with awkward sizes, for checking a candidate.
std::vector<Call> awkward_calls(const CatalogEntry& kernel, const generators::Target& target);

/// Adds one winner to the machine's file in `directory`.
void save_winner(const emit::Path& directory, const std::string& machine, const std::string& target,
                 const std::string& name, const Knobs& winner);

}  // namespace lull::autotune
