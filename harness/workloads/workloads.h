// Workload files: the shapes to tune for and to benchmark. docs/formats.md describes them.
#pragma once

#include <filesystem>

#include "workloads/call.h"

namespace lull::harness {

struct Workload {
  std::string name;
  Call call;
  double count = 0;  // how often it is made; 0 if the file does not say
  int threads = 0;   // to benchmark it on; likewise
};

/// From text such as "250x1024". Throws std::invalid_argument.
std::vector<std::int64_t> parse_shape(const std::string& text, bool is_product);

/// For group norm and batch norm, whose shapes are written as N x C x ... in either layout. Puts
/// the call's shape in the layout's order and sets its groups. Throws std::invalid_argument.
void lay_out_images(Call& call, Layout layout, std::int64_t groups);

/// Each row becomes a call for every activation and pass that it does not narrow. Throws
/// std::runtime_error, naming the line and the cause.
std::vector<Workload> read_workloads(const std::filesystem::path& file);

/// The rows in each of the named `types`, or as they are if there are none. A row whose weights
/// have a type of their own comes only with f32.
std::vector<Workload> in_each_type(const std::vector<Workload>& rows,
                                   const std::vector<std::string>& types);

}  // namespace lull::harness
