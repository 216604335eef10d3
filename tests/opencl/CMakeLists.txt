function(add_opencl_test name)
  add_executable(test_opencl_${name} ${name}.c)
  target_include_directories(test_opencl_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_opencl_${name} PRIVATE ${ARGN})
  add_test(NAME opencl_${name} COMMAND test_opencl_${name})
  set_tests_properties(opencl_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

function(use_real_headers name)
  target_include_directories(test_opencl_${name} SYSTEM PRIVATE ${UNMOAT_OPENCL_HEADERS})
  target_compile_definitions(test_opencl_${name} PRIVATE UM_OPENCL_REAL_TYPES)
endfunction()

add_executable(linear_devices ${PROJECT_SOURCE_DIR}/bench/linear_devices.c)
target_link_libraries(linear_devices PRIVATE unmoat m)

# These need no driver.
add_opencl_test(cache unmoat_objects)
add_opencl_test(choice unmoat_objects)
add_opencl_test(declarations)
add_opencl_test(reciprocal m)

# The rest need this machine's drivers.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_path(UNMOAT_OPENCL_HEADERS CL/cl_ext.h)
find_library(UNMOAT_OPENCL_LOADER libOpenCL.so.1)
if(UNMOAT_OPENCL_HEADERS)
  use_real_headers(declarations)
endif()

function(expect_reason name environment reason)
  add_test(NAME opencl_${name} COMMAND conformance --device opencl:0)
  set_tests_properties(opencl_${name} PROPERTIES ENVIRONMENT ${environment} PASS_REGULAR_EXPRESSION ${reason})
endfunction()

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/broken/libOpenCL.so.1 "")
expect_reason(no_loader LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/broken
              "no OpenCL loader .*install ocl-icd-libopencl1")
if(UNMOAT_OPENCL_LOADER)
  expect_reason(no_platform OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/broken
                "no OpenCL platform: OCL_ICD_VENDORS is .*unset it")
endif()

# The drivers' compilers do not free all they allocate.
if(UNMOAT_SANITIZE)
  return()
endif()

# Where a runtime's .icd file is missing there is no platform, and its tests skip.
set(UNMOAT_POCL_ICD /etc/OpenCL/vendors/pocl.icd CACHE FILEPATH "PoCL, for the tests")
cmake_path(GET PROJECT_BINARY_DIR PARENT_PATH builds)
set(UNMOAT_INTEL_ICD ${builds}/intel-opencl/unmoat.icd
    CACHE FILEPATH "Intel's CPU runtime, as scripts/install-opencl leaves it")

# run_on(TEST POCL|INTEL [VARIABLE=VALUE...])
# PoCL compiles each kernel for our cache, and by default once more for its size of work-group.
function(run_on test runtime)
  set(environment OCL_ICD_VENDORS=${UNMOAT_${runtime}_ICD} ${ARGN}
      UNMOAT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/programs
      POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/programs/pocl
      POCL_WORK_GROUP_SPECIALIZATION=0)
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

function(add_conformance name filter)
  add_test(NAME conformance_opencl_${name}
           COMMAND conformance --device opencl:0 --size small --filter "${filter}")
  run_on(conformance_opencl_${name} ${ARGN})
endfunction()

add_conformance(pocl "" POCL)
add_conformance(intel "" INTEL)
# Only encoding exchanges values between lanes.
add_conformance(intel_khronos_shuffles quantize/ INTEL
                UNMOAT_OPENCL_DISABLE=cl_intel_subgroups,cl_intel_required_subgroup_size)

add_opencl_test(processes unmoat_objects)
run_on(opencl_processes POCL)

add_opencl_test(own_queue unmoat Threads::Threads)
run_on(opencl_own_queue POCL "POCL_DEVICES=pthread pthread")
if(UNMOAT_OPENCL_HEADERS AND UNMOAT_OPENCL_LOADER)
  use_real_headers(own_queue)
  target_link_libraries(test_opencl_own_queue PRIVATE ${UNMOAT_OPENCL_LOADER})
endif()

add_test(NAME opencl_benchmark COMMAND linear_devices opencl:0 q4_rows 100 1024)
run_on(opencl_benchmark POCL)
