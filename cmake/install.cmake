# Installs the command with all that it reads and loads. The prefix may be moved whole.
set_target_properties(lull PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/lull")
install(TARGETS lull RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
install(TARGETS lull-runner DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/lull
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt|z)[.]so")
install(IMPORTED_RUNTIME_ARTIFACTS Halide::Adams2019 Halide::Li2018 Halide::Mullapudi2016 DESTINATION lib/lull)
install(DIRECTORY runtime autotune/tuned DESTINATION share/lull PATTERN CMakeLists.txt EXCLUDE)
install(FILES autotune/class_shapes.csv bench/workloads.csv LICENSE DESTINATION share/lull)
