# The back end against a stand-in driver, for what a working GPU cannot show.
add_library(stand_in_driver SHARED stand_in_driver.c)
add_library(stand_in_driver_with_peers SHARED stand_in_driver.c stand_in_peers.c)
foreach(target stand_in_driver stand_in_driver_with_peers)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${target})
endforeach()

# Their own tables of images take the place of the embedded one, so they need no GPU compiler.
foreach(name backend peers queues)
  add_executable(test_cuda_${name} ${name}.c
    $<FILTER:$<TARGET_OBJECTS:unmoat_objects>,EXCLUDE,/images\\.c>)
  target_include_directories(test_cuda_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_cuda_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
  add_dependencies(test_cuda_${name} unmoat_objects)
endforeach()
target_link_libraries(test_cuda_backend PRIVATE stand_in_driver)
target_compile_definitions(test_cuda_backend PRIVATE UM_NVCC_MAJOR=${nvcc_major})
add_test(NAME cuda_backend COMMAND test_cuda_backend)
target_link_libraries(test_cuda_queues PRIVATE stand_in_driver)
add_test(NAME cuda_queues COMMAND test_cuda_queues)
add_test(NAME cuda_peers COMMAND test_cuda_peers $<TARGET_FILE:stand_in_driver_with_peers>)
add_test(NAME cuda_without_peers COMMAND test_cuda_peers $<TARGET_FILE:stand_in_driver>)

find_path(UNMOAT_CUDA_HEADERS cublasLt.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
add_executable(test_cuda_declarations declarations.c)
target_include_directories(test_cuda_declarations PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
if(UNMOAT_CUDA_HEADERS)
  target_include_directories(test_cuda_declarations SYSTEM PRIVATE ${UNMOAT_CUDA_HEADERS})
  target_compile_definitions(test_cuda_declarations PRIVATE UM_CUDA_REAL_TYPES)
endif()
add_test(NAME cuda_declarations COMMAND test_cuda_declarations)
set_tests_properties(cuda_declarations PROPERTIES SKIP_RETURN_CODE 77)

# Newer cards and older drivers run the PTX, so force each on the card that is present.
foreach(code ptx80 ptx70)
  if(code IN_LIST gpu_targets)
    add_test(NAME conformance_cuda_${code} COMMAND conformance --device cuda:0 --size full)
    set_tests_properties(conformance_cuda_${code} PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT UNMOAT_CUDA_CODE=${code})
  endif()
endforeach()
