# The engines over MPI and NCCL, and staging.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
set(conformance ${PROJECT_SOURCE_DIR}/tests/comm/conformance)
set(launch bash ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh)
set(absent sh -c "echo skipped: its headers are not installed && exit 77")

function(add_engine_test name)
  add_test(NAME engines_${name} COMMAND ${ARGN})
  set_tests_properties(engines_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# Other scenarios, for the conformance test's ranks and options.
add_library(engine_scenarios OBJECT scenarios.c ${conformance}/options.c ${conformance}/ranks.c)
add_library(stand_in_nccl OBJECT stand_in_device.c stand_in_nccl.c)
foreach(target engine_scenarios stand_in_nccl)
  target_include_directories(${target}
    PUBLIC ${conformance} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
endforeach()
add_executable(comm_engines ${conformance}/main.c)
add_executable(stand_in_comm_engines)
add_executable(stand_in_comm_conformance)
target_link_libraries(comm_engines PRIVATE engine_scenarios unmoat Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(stand_in_comm_engines PRIVATE engine_scenarios stand_in_nccl unmoat_objects)
target_link_libraries(stand_in_comm_conformance PRIVATE unmoat_comm_conformance stand_in_nccl unmoat_objects)
set_target_properties(stand_in_comm_engines stand_in_comm_conformance PROPERTIES ENABLE_EXPORTS ON)

set(faults rings,counts_differ,messages_differ,leaving)
set(by_mpi --mpiexec --cpu-engine mpi)
foreach(run "mpich;mpich;libmpich.so.12;1 2 3" "openmpi;openmpi/include;libmpi.so.40;4 8")
  list(POP_FRONT run flavour folder file usual)
  # The other counts of ranks are for ctest -C large.
  foreach(ranks 1 2 3 4 8)
    set(only "")
    if(NOT usual MATCHES ${ranks})
      set(only CONFIGURATIONS large)
    endif()
    add_engine_test(${flavour}_${ranks} ${launch} ${flavour} ${ranks} $<TARGET_FILE:comm_conformance>
                    ${by_mpi} --largest 2500000 ${only})
  endforeach()
  set(engines $<TARGET_FILE:comm_engines>)
  add_engine_test(${flavour}_faults ${launch} ${flavour} 3 ${engines} ${by_mpi} --timeout 2
                  --filter ${faults},in_turn,absence)
  add_engine_test(${flavour}_two_hosts ${launch} ${flavour} 3 --two-hosts --survivors 2 ${engines}
                  --mpiexec --filter rings,counts_differ,killed)
  add_engine_test(${flavour}_two_hosts_conformance ${launch} ${flavour} 4 --two-hosts
                  $<TARGET_FILE:comm_conformance> --mpiexec CONFIGURATIONS large)
  add_engine_test(${flavour}_longest ${launch} ${flavour} 2 ${engines} ${by_mpi} --filter longest
                  CONFIGURATIONS large)

  # Debian's places, where both can be installed at once.
  find_path(UNMOAT_${flavour}_HEADERS mpi.h NO_DEFAULT_PATH PATH_SUFFIXES ${folder}
            PATHS /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  find_library(UNMOAT_${flavour}_LIBRARY ${file})
  if(UNMOAT_${flavour}_HEADERS AND UNMOAT_${flavour}_LIBRARY)
    set(program test_${flavour}_declarations)
    add_executable(${program} mpi_declarations.c)
    target_include_directories(${program} SYSTEM PRIVATE ${UNMOAT_${flavour}_HEADERS})
    target_compile_definitions(${program} PRIVATE UM_MPI_REAL_TYPES)
    target_link_libraries(${program} PRIVATE unmoat_objects ${UNMOAT_${flavour}_LIBRARY})
    add_engine_test(${flavour}_declarations ${launch} ${flavour} 2 $<TARGET_FILE:${program}>)
  else()
    add_engine_test(${flavour}_declarations ${absent})
  endif()
endforeach()

find_path(UNMOAT_NCCL_HEADERS nccl.h HINTS ${UNMOAT_CUDA_HEADERS})
if(UNMOAT_NCCL_HEADERS AND UNMOAT_CUDA_HEADERS)
  add_executable(test_nccl_declarations nccl_declarations.c)
  target_include_directories(test_nccl_declarations PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(test_nccl_declarations SYSTEM PRIVATE ${UNMOAT_NCCL_HEADERS} ${UNMOAT_CUDA_HEADERS})
  target_compile_definitions(test_nccl_declarations PRIVATE UM_NCCL_REAL_TYPES)
  add_engine_test(nccl_declarations test_nccl_declarations)
else()
  add_engine_test(nccl_declarations ${absent})
endif()

set(by_nccl --processes --device cuda:0 --device-engine nccl)
add_engine_test(nccl_1 stand_in_comm_conformance --ranks 1 ${by_nccl} --largest 65536)
add_engine_test(nccl_3 stand_in_comm_conformance --ranks 3 ${by_nccl})
add_engine_test(nccl_faults stand_in_comm_engines --ranks 3 ${by_nccl} --filter ${faults},killed)
add_engine_test(nccl_alone stand_in_comm_engines --ranks 2 ${by_nccl} --cpu-engine none --timeout 2
                --filter ${faults},stuck_stream)
foreach(run "refuse;the stand-in refuses" "hang;did not connect")
  list(POP_FRONT run mood note)
  add_engine_test(nccl_${mood}s stand_in_comm_engines --processes --device cuda:0 --device-engine nccl
                  --timeout 2 --filter rings)
  set_tests_properties(engines_nccl_${mood}s PROPERTIES ENVIRONMENT STAND_IN_NCCL=${mood}
                       PASS_REGULAR_EXPRESSION "device_engine=nccl cannot be used: .*${note}")
endforeach()

set(staged --processes --device cuda:0 --device-engine staged)
add_engine_test(staged_without_peer_access stand_in_comm_engines ${staged} --filter fallback)
set_tests_properties(engines_staged_without_peer_access PROPERTIES FAIL_REGULAR_EXPRESSION FAIL
                     PASS_REGULAR_EXPRESSION "rank 0 uses staged: .*cannot reach the memory")
add_engine_test(staged_3 stand_in_comm_conformance --ranks 3 ${staged} --largest 9000000)
add_engine_test(staged_faults stand_in_comm_engines --ranks 3 ${staged} --filter ${faults},killed)
if(NOT UNMOAT_SANITIZE) # as in tests/opencl
  add_engine_test(staged_opencl comm_conformance --processes --device opencl:0 --largest 9000000)
endif()
