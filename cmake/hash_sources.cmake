# Writes OUTPUT, which defines a hash of each of FILES, of all that they include from FOLDERS, and of
# the library HALIDE. The object cache is keyed by them.
cmake_minimum_required(VERSION 3.28)

file(SHA1 "${HALIDE}" hash)
set(rows "    {\"Halide\", \"${hash}\"},\n")
set(seen ${FILES})
while(FILES)
  list(POP_FRONT FILES file)
  file(SHA1 "${file}" hash)
  cmake_path(GET file FILENAME name)
  string(APPEND rows "    {\"${name}\", \"${hash}\"},\n")

  file(STRINGS "${file}" includes REGEX "^#include ")
  list(TRANSFORM includes REPLACE "^#include [\"<]([^\">]+).*" "\\1")
  foreach(folder IN LISTS FOLDERS)
    foreach(header IN LISTS includes)
      if(EXISTS "${folder}/${header}" AND NOT "${folder}/${header}" IN_LIST seen)
        list(APPEND FILES "${folder}/${header}")
        list(APPEND seen "${folder}/${header}")
      endif()
    endforeach()
  endforeach()
endwhile()
file(WRITE "${OUTPUT}" "#include \"emit/source_hashes.h\"\n"
  "const std::initializer_list<lull::emit::SourceHash> lull::emit::kSourceHashes{\n${rows}};\n")
