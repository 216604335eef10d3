# Under the sanitizers each target gets a short, seeded run. For a long one: fuzz_arguments -max_len=64
get_target_property(guided unmoat_objects SOURCES)
list(FILTER guided INCLUDE REGEX "(api|checks|packed|tensor|operation|matrix|frames)\\.c$")
list(TRANSFORM guided PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^src/")
if(UNMOAT_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
  set_source_files_properties(${guided} TARGET_DIRECTORY unmoat_objects
                              PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

foreach(name arguments frames)
  add_library(fuzz_${name}_object OBJECT ${name}.c)
  target_include_directories(fuzz_${name}_object PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  if(UNMOAT_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_object unmoat_objects)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=500000 -max_len=64 -verbosity=0)
    # A changed device must find no driver.
    set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT "OCL_ICD_VENDORS=/nonexistent;CUDA_VISIBLE_DEVICES=;ASAN_OPTIONS=detect_leaks=0")
  endif()
endforeach()
