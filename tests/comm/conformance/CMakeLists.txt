# The cases, apart from any copy of the library, so that the simulator's programs can link them too.
add_library(unmoat_comm_conformance OBJECT
  batch.c calls.c cases.c faults.c graphs.c options.c ranks.c scenarios.c values.c)
target_include_directories(unmoat_comm_conformance
  PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(unmoat_comm_conformance PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(comm_conformance main.c)
target_link_libraries(comm_conformance PRIVATE unmoat_comm_conformance unmoat)

foreach(run "1;threads" "2;processes" "3;threads" "4;processes" "8;processes")
  list(POP_FRONT run ranks start)
  add_test(NAME comm_conformance_cpu_${ranks} COMMAND comm_conformance --ranks ${ranks} --${start})
endforeach()

if(NOT UNMOAT_GPU_TARGETS STREQUAL "none")
  foreach(run "1;threads" "2;processes" "3;threads" "8;threads")
    list(POP_FRONT run ranks start)
    add_test(NAME comm_conformance_cuda_${ranks} COMMAND comm_conformance --ranks ${ranks} --${start}
             --device cuda:0 --device-engine channels)
    set_tests_properties(comm_conformance_cuda_${ranks} PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
  endforeach()
endif()
