# The conformance cases on the AVX-512 and AMX files, built for a processor that has neither.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  return()
endif()
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(NOT SIMDE_INCLUDE_DIR)
  message(WARNING "SIMDe (libsimde-dev) is missing, so AVX-512 and AMX are not emulated")
  add_test(NAME emulated_avx512 COMMAND sh -c "echo 'libsimde-dev is missing'; exit 77")
  set_tests_properties(emulated_avx512 PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

set(emulated_kernels quant/cpu/avx512.c linear/cpu/avx512.c linear/cpu/avx512_bf16.c
                     linear/cpu/avx512_vnni.c linear/cpu/avx512_rounded.c linear/cpu/amx.c
                     int8/cpu/avx512_vnni.c random/cpu/avx512.c)
list(TRANSFORM emulated_kernels PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(emulated_objects OBJECT features.c tiles.c ${emulated_kernels})
# Unrolled, the emulated vectors take minutes to compile.
set_source_files_properties(${emulated_kernels} PROPERTIES
  COMPILE_OPTIONS "-O1;-Wno-psabi;-isystem;${CMAKE_CURRENT_SOURCE_DIR}"
  COMPILE_DEFINITIONS UM_UNROLL=)
target_include_directories(emulated_objects PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                   ${PROJECT_SOURCE_DIR}/src)
target_include_directories(emulated_objects SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
target_link_libraries(emulated_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
set(other_objects
  "$<FILTER:$<TARGET_OBJECTS:unmoat_objects>,EXCLUDE,/(avx512|avx512_[a-z0-9]+|amx|features)\\.c\\.o$>")

add_executable(test_outliers_emulated ../outliers.c ${other_objects})
target_link_libraries(test_outliers_emulated PRIVATE emulated_objects)
add_test(NAME emulated_outliers COMMAND test_outliers_emulated)

add_executable(conformance_emulated ../../conformance/main.c ${other_objects})
target_link_libraries(conformance_emulated PRIVATE emulated_objects unmoat_conformance)
foreach(isa avx512 amx)
  add_test(NAME emulated_${isa} COMMAND conformance_emulated --device cpu --size small --filter ${isa})
endforeach()
