# The cases, apart from any copy of the library, so that the simulator's programs can link them too.
add_library(unmoat_conformance OBJECT
  array.c
  blockwise.c
  cast.c
  conformance.c
  covariance.c
  decoder.c
  dequantize.c
  grouped_cases.c
  int8.c
  int8_codec.c
  int8_linear.c
  linear.c
  linear_cases.c
  moe.c
  moe_answers.c
  moe_cases.c
  optimizer.c
  packed.c
  placement.c
  product.c
  quantize.c
  random.c
  rounding.c
  rounding_cases.c
  route.c
  routing.c
  sparse_add.c
  sparse_analysis.c
  sparse_check.c
  sparse_factor.c
  sparse_matrix.c
  sparse_multiply.c
  sparse_numbers.c
  sparse_operands.c
  sparse_product.c
  sparse_product_cases.c
  sparse_sample.c
  sparse_scale.c
  sparse_solve.c
  sparse_structure.c
  sparse_structure_cases.c
  sparse_triangular.c
  stochastic.c
  suite.c
  swizzle.c
  weights.c)
target_include_directories(unmoat_conformance
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
  PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
# A row of a table of cases leaves out what it does not use.
target_compile_options(unmoat_conformance PRIVATE -Wno-missing-field-initializers)
target_link_libraries(unmoat_conformance PUBLIC m)

add_executable(conformance main.c)
target_link_libraries(conformance PRIVATE unmoat_conformance unmoat)

if(CMAKE_CROSSCOMPILING OR UNMOAT_SANITIZE)
  add_test(NAME conformance_cpu COMMAND conformance --device cpu --size small)
else()
  add_test(NAME conformance_cpu COMMAND conformance --device cpu --size full)
endif()
if(NOT UNMOAT_GPU_TARGETS STREQUAL "none")
  add_test(NAME conformance_cuda COMMAND conformance --device cuda:0 --size full)
  set_tests_properties(conformance_cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()
