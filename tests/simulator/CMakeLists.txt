if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(NOTICE "Leaving out the GPU simulator: its fibers are for x86-64")
  return()
endif()

add_library(simulator OBJECT fiber.c simulator.c)
target_include_directories(simulator PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(simulator INTERFACE UM_SIMULATED)
# Kernels read shared memory as whatever type they need.
target_compile_options(simulator INTERFACE -fno-strict-aliasing -O2 -Wno-psabi)

foreach(target SM70 SM80 SM90 CDNA RDNA3 OPENCL)
  set(kernels ${UNMOAT_PORTABLE_KERNELS})
  if(NOT target STREQUAL "SM70")
    list(APPEND kernels ${UNMOAT_MATRIX_KERNELS})
  endif()
  list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/)
  string(TOLOWER simulate_${target} name)
  add_executable(${name} backend.c ${kernels})
  target_compile_definitions(${name} PRIVATE UM_TARGET=UM_TARGET_${target})
  target_link_libraries(${name} PRIVATE simulator unmoat_conformance unmoat_objects)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON) # kernels are found by name
  add_test(NAME ${name} COMMAND ${name} --device cuda:0 --size small)
endforeach()

add_executable(planted planted.c)
target_compile_definitions(planted PRIVATE UM_TARGET=UM_TARGET_SM80)
target_link_libraries(planted PRIVATE simulator m)
foreach(case "nothing;right result" "wait;wrong result" "barrier;wrong result"
             "some_threads;only part of a block")
  list(POP_FRONT case omitted expected)
  add_test(NAME simulator_omitting_${omitted} COMMAND planted ${omitted})
  set_tests_properties(simulator_omitting_${omitted} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endforeach()
