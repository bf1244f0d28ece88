# Writes OUTPUT, which defines a hash of each of FILES. The object cache is keyed by them.
set(rows "    {\"Halide\", \"${HALIDE_VERSION}\"},\n")
foreach(file IN LISTS FILES)
  file(SHA1 "${file}" hash)
  cmake_path(GET file FILENAME name)
  string(APPEND rows "    {\"${name}\", \"${hash}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"emit/source_hashes.h\"\n"
  "const std::initializer_list<lull::emit::SourceHash> lull::emit::kSourceHashes{\n${rows}};\n")
