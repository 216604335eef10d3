add_subdirectory(conformance)
foreach(part conformance example group shared)
  add_subdirectory(comm/${part})
endforeach()

# Each is one file, and reaches the library only through its public API and inline headers.
function(unmoat_add_test name)
  add_executable(test_${name} ${name}.c)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_${name} PRIVATE unmoat Threads::Threads m)
  add_test(NAME ${name} COMMAND test_${name} ${ARGN})
endfunction()

unmoat_add_test(concurrency)
unmoat_add_test(conversion_refusals)
unmoat_add_test(exact_mean)
unmoat_add_test(expert_refusals)
unmoat_add_test(floats)
unmoat_add_test(int8_refusals)
unmoat_add_test(optimizer_refusals)
unmoat_add_test(philox)
unmoat_add_test(product_refusals)
unmoat_add_test(random_refusals)
unmoat_add_test(refusals)
unmoat_add_test(small_floats)
unmoat_add_test(sparse_arithmetic_refusals)
unmoat_add_test(sparse_structure_refusals)
unmoat_add_test(solve_refusals)
# Otherwise ASan ends the process where an allocation should fail.
set_tests_properties(refusals PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
if(NOT CMAKE_CROSSCOMPILING AND NOT UNMOAT_SANITIZE)
  unmoat_add_test(large)
  unmoat_add_test(sparse_large CONFIGURATIONS large) # only for ctest -C large
endif()

add_executable(example_linear ${PROJECT_SOURCE_DIR}/examples/linear.c)
target_link_libraries(example_linear PRIVATE unmoat m)
add_test(NAME example_linear COMMAND example_linear)

if(BUILD_SHARED_LIBS AND NOT UNMOAT_SANITIZE)
  add_test(NAME linkage COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/linkage.sh ${CMAKE_READELF}
                                $<TARGET_FILE:unmoat> ${PROJECT_SOURCE_DIR}/include/unmoat)
endif()

foreach(folder cpu xla simulator cuda hip opencl targets comm/engines)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
