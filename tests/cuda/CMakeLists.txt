# The back end against a stand-in driver, for what a working GPU cannot show.
add_library(stand_in_driver SHARED stand_in_driver.c)
target_include_directories(stand_in_driver PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY stand_in)

# Its own table of images takes the place of the embedded one, so it needs no GPU compiler.
add_executable(test_cuda_backend backend.c
  $<FILTER:$<TARGET_OBJECTS:unmoat_objects>,EXCLUDE,/images\\.c>)
target_include_directories(test_cuda_backend PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_cuda_backend PRIVATE stand_in_driver Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_definitions(test_cuda_backend PRIVATE UM_NVCC_MAJOR=${nvcc_major})
add_dependencies(test_cuda_backend unmoat_objects)
add_test(NAME cuda_backend COMMAND test_cuda_backend)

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
