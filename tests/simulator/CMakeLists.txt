if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(NOTICE "Leaving out the GPU simulator: its fibers are for x86-64")
  return()
endif()

add_library(simulator OBJECT copy_engine.c fiber.c multicast.c simulator.c)
target_include_directories(simulator PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(simulator INTERFACE UM_SIMULATED)
# Kernels read shared memory as whatever type they need.
target_compile_options(simulator PUBLIC -fno-strict-aliasing -O$<IF:$<BOOL:${UNMOAT_SANITIZE}>,1,2> -Wno-psabi)
# Each host thread has its own state, which is then as quick to reach as a static.
target_compile_options(simulator PRIVATE -ftls-model=local-exec)

# Sanitizers make the simulator several times slower, so under them the portable kernels run once
# for each vendor: as SM90, CDNA and OPENCL.
set(targets SM80 SM90 CDNA CDNA4 RDNA3 RDNA4 OPENCL XMX8 XMX16)
if(NOT UNMOAT_SANITIZE)
  list(APPEND targets SM70)
endif()

# kernels_<target> is the kernel files compiled for the host.
foreach(target IN LISTS targets)
  kernel_files(${target} kernels)
  list(FILTER kernels EXCLUDE REGEX "src/comm/")
  # These differ from a target that runs every case by their matrix tile alone.
  set(only_kernels)
  if(target MATCHES "SM80|CDNA4|XMX")
    list(FILTER kernels EXCLUDE REGEX "src/(decoder|dense|optim|quant|random)/|src/sparse/|/typed/|linear/.*portable")
    set(only_kernels q4_matrix q4_persistent i8_matrix_few i8_matrix_many)
  endif()
  if(UNMOAT_SANITIZE AND target MATCHES "RDNA")
    list(FILTER kernels EXCLUDE REGEX "src/(decoder|dense|optim|random|sparse)/|/typed/")
  endif()
  if(target STREQUAL "CDNA4")
    list(APPEND only_kernels mx_scaled_mfma)
  endif()
  list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^src/")
  string(TOLOWER ${target} name)
  add_library(kernels_${name} OBJECT ${kernels})
  target_compile_definitions(kernels_${name} PUBLIC UM_TARGET=UM_TARGET_${target})
  target_link_libraries(kernels_${name} PRIVATE simulator)
  if(target MATCHES "^(CDNA|RDNA.)$")
    continue() # tests/hip runs these, through the HIP back end
  endif()

  add_executable(simulate_${name} backend.c main.c)
  target_link_libraries(simulate_${name} PRIVATE kernels_${name} simulator unmoat_conformance unmoat_objects)
  set_target_properties(simulate_${name} PROPERTIES ENABLE_EXPORTS ON) # kernels are found by name
  set(command simulate_${name} --device cuda:0 --size small)
  if(NOT only_kernels)
    add_test(NAME simulate_${name} COMMAND ${command})
  endif()
  foreach(kernel IN LISTS only_kernels)
    add_test(NAME simulate_${name}_${kernel} COMMAND ${command} --filter /${kernel}/)
  endforeach()
endforeach()

# The collectives, at both wave widths. "cuda" is a device for each rank, and "cuda:0" one for all.
list(TRANSFORM peer_kernels PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^src/")
foreach(name sm90 cdna)
  string(TOUPPER ${name} target)
  add_executable(simulate_comm_${name} backend.c comm_main.c own_kernel.c peers.c ${peer_kernels})
  target_compile_definitions(simulate_comm_${name} PRIVATE UM_TARGET=UM_TARGET_${target})
  target_link_libraries(simulate_comm_${name} PRIVATE simulator unmoat_comm_conformance unmoat_objects)
  set_target_properties(simulate_comm_${name} PROPERTIES ENABLE_EXPORTS ON)
endforeach()
# Each count of ranks is in the quick suite at one width, and in ctest -C large at the other.
foreach(ranks 1 2 3 4 8)
  foreach(run "sm90;1 3 4" "cdna;2 8")
    list(POP_FRONT run name usual)
    set(only "")
    if(NOT usual MATCHES ${ranks} OR (UNMOAT_SANITIZE AND ranks GREATER 3))
      set(only CONFIGURATIONS large)
    endif()
    add_test(NAME simulate_comm_${name}_${ranks} ${only}
             COMMAND simulate_comm_${name} --ranks ${ranks} --device cuda --largest 300000)
  endforeach()
endforeach()
add_test(NAME simulate_comm_one_device
         COMMAND simulate_comm_sm90 --ranks 2 --device cuda:0 --largest 300000 --filter calls)

add_executable(known_answers backend.c known_answers.c)
target_link_libraries(known_answers PRIVATE kernels_rdna4 simulator unmoat_conformance unmoat_objects)
set_target_properties(known_answers PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME known_answers_pass COMMAND known_answers)
foreach(kernel q4_matrix q4_persistent matrix_few)
  add_test(NAME known_answers_catch_${kernel} COMMAND known_answers ${kernel})
endforeach()

add_executable(blas_dtypes backend.c blas_dtypes.c)
target_link_libraries(blas_dtypes PRIVATE simulator unmoat_objects)
target_compile_definitions(blas_dtypes PRIVATE UM_TARGET=UM_TARGET_SM70)
add_test(NAME blas_dtypes COMMAND blas_dtypes)

add_executable(expert_launches backend.c expert_launches.c)
target_link_libraries(expert_launches PRIVATE kernels_cdna4 simulator unmoat_objects)
set_target_properties(expert_launches PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME expert_launches COMMAND expert_launches)

add_executable(solve_replay backend.c solve_replay.c)
target_link_libraries(solve_replay PRIVATE kernels_sm90 simulator unmoat_objects)
set_target_properties(solve_replay PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME solve_replay COMMAND solve_replay)

add_executable(planted planted.c)
target_compile_definitions(planted PRIVATE UM_TARGET=UM_TARGET_SM80)
target_link_libraries(planted PRIVATE simulator m)
foreach(case "nothing;right result" "wait;wrong result" "barrier;wrong result"
             "some_threads;only part of a block")
  list(POP_FRONT case omitted expected)
  add_test(NAME simulator_omitting_${omitted} COMMAND planted ${omitted})
  set_tests_properties(simulator_omitting_${omitted} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endforeach()
