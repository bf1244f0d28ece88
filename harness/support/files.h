#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace lull::harness {

using Path = std::filesystem::path;

std::string read_file(const Path& file);

/// The same, but it refuses more than 16 MiB.
std::string read_users_file(const Path& file);

/// Writes beside the file and renames, so that a kill or a full disk leaves the old one whole.
/// A file that already has these contents keeps its date, and triggers no rebuild.
void replace_file(const Path& file, const std::string& contents);

/// Throws, naming `file`, if writing it would destroy something that Lull did not write.
/// `is_lulls` judges the contents of a file that is there and not empty.
void refuse_to_overwrite(const Path& file, const std::function<bool(const std::string&)>& is_lulls);

/// A name beside `file` that no other process uses.
Path temporary_beside(const Path& file);

/// A file or folder that ships with the command, relative to where that is installed.
Path data_path(const Path& name);

/// The same for one of the command's sibling programs.
Path program_path(const Path& name);

/// A model's name in lower case, with hyphens for all but letters and digits.
std::string file_name_for(std::string model);

}  // namespace lull::harness
