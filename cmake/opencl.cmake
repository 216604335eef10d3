# The OpenCL back end. Its kernels are embedded as text, so it needs no compiler and is always built.
set(text_files)
set(text_definitions "")
set(text_rows "")
foreach(source IN LISTS UNMOAT_PORTABLE_KERNELS UNMOAT_MATRIX_KERNELS)
  cmake_path(GET source STEM module)
  cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  set(text ${PROJECT_BINARY_DIR}/opencl_text/${module}.cl)
  add_custom_command(
    OUTPUT ${text}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCE=${name} -DOUTPUT=${text}
            -P ${CMAKE_CURRENT_LIST_DIR}/opencl_text.cmake
    DEPENDS ${source} ${CMAKE_CURRENT_LIST_DIR}/opencl_text.cmake
    DEPFILE ${text}.d
    COMMENT "Gathering the OpenCL text of ${module}"
    VERBATIM)
  set(is_matrix false)
  if(source IN_LIST UNMOAT_MATRIX_KERNELS)
    set(is_matrix true)
  endif()
  set(needs_doubles false)
  if(module MATCHES "_(f64|c128)$")
    set(needs_doubles true)
  endif()
  list(APPEND text_files ${text})
  string(APPEND text_definitions "EMBED(um_text_${module}, \"${text}\")\n")
  string(APPEND text_rows "    {\"${module}\", um_text_${module}, ${is_matrix}, ${needs_doubles}},\n")
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/opencl_sources.c.in opencl_sources.c @ONLY)
set_source_files_properties(${PROJECT_BINARY_DIR}/opencl_sources.c
                            PROPERTIES OBJECT_DEPENDS "${text_files}")

target_sources(unmoat_objects PRIVATE
  ${PROJECT_BINARY_DIR}/opencl_sources.c
  src/device/opencl/api.c
  src/device/opencl/backend.c
  src/device/opencl/build.c
  src/device/opencl/cache.c
  src/device/opencl/checks.c
  src/device/opencl/loader.c
  src/device/opencl/programs.c
  src/device/opencl/traits.c)
