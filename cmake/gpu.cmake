# The GPU back ends, and every kernel file compiled for every target and embedded.
include(${CMAKE_CURRENT_LIST_DIR}/gpu_targets.cmake)

set(UNMOAT_PORTABLE_KERNELS
  src/moe/gpu/kernels/combine.c
  src/moe/gpu/kernels/route.c
  src/moe/gpu/kernels/sort.c
  src/device/kernels/memory.c
  src/optim/gpu/kernels/step_8bit.c
  src/optim/gpu/kernels/step_32bit.c
  src/quant/gpu/kernels/blockwise.c
  src/quant/gpu/kernels/convert.c
  src/quant/gpu/kernels/dequantize.c
  src/quant/gpu/kernels/nest.c
  src/quant/gpu/kernels/quantize.c
  src/quant/gpu/kernels/quantize_mx.c
  src/int8/gpu/kernels/int8_codec.c
  src/int8/gpu/kernels/int8_portable.c
  src/linear/gpu/kernels/linear_portable.c
  src/linear/gpu/kernels/persistent_portable.c
  ${random_kernels}
  ${decoder_kernels}
  ${dense_kernels}
  ${sparse_kernels})
set(UNMOAT_MATRIX_KERNELS
  src/int8/gpu/kernels/int8_matrix.c
  src/linear/gpu/kernels/linear_matrix.c
  src/linear/gpu/kernels/persistent_matrix.c)

# The kernel files of a um_target, such as SM90.
function(kernel_files family result)
  set(files ${UNMOAT_PORTABLE_KERNELS})
  if(NOT family MATCHES "^(SM70|RDNA2)$")
    list(APPEND files ${UNMOAT_MATRIX_KERNELS})
  endif()
  if(NOT family MATCHES "^(OPENCL|XMX)")
    list(APPEND files ${peer_kernels})
  endif()
  if(family STREQUAL "CDNA4")
    list(APPEND files src/linear/gpu/kernels/persistent_scaled_mfma.c)
  endif()
  if(family STREQUAL "SM90")
    list(APPEND files src/linear/gpu/kernels/linear_hopper.c
                      src/linear/gpu/kernels/listed_hopper.c
                      src/linear/gpu/kernels/narrow_hopper.c)
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

set(image_files)
set(image_definitions "")
set(image_rows "")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/images)
foreach(target IN LISTS gpu_targets)
  string(REGEX MATCH "-DUM_TARGET=UM_TARGET_([A-Z0-9]+)" flag "${compile_${target}}")
  kernel_files(${CMAKE_MATCH_1} sources)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM module)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    set(image ${PROJECT_BINARY_DIR}/images/${module}.${target})
    string(REPLACE <DEPFILE> ${image}.d command "${compile_${target}}")
    set(more_flags)
    if(source MATCHES "/src/(comm|random)/|quantize_mx") # which use installed headers
      set(more_flags -I${PROJECT_SOURCE_DIR}/include)
    endif()
    add_custom_command(
      OUTPUT ${image}
      COMMAND ${command} -I${PROJECT_SOURCE_DIR}/src ${source} -o ${image}
              ${more_flags}
      DEPENDS ${source}
      DEPFILE ${image}.d
      COMMENT "Compiling ${module} for ${target}"
      VERBATIM)
    list(APPEND image_files ${image})
    string(APPEND image_definitions "EMBED(um_image_${module}_${target}, \"${image}\")\n")
    string(APPEND image_rows "    {\"${target}\", \"${module}\", um_image_${module}_${target}},\n")
  endforeach()
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/images.c.in images.c @ONLY)
set_source_files_properties(${PROJECT_BINARY_DIR}/images.c
                            PROPERTIES OBJECT_DEPENDS "${image_files}")
set_source_files_properties(src/device/cuda/modules.c
                            PROPERTIES COMPILE_DEFINITIONS UM_NVCC_MAJOR=${nvcc_major})
add_custom_target(unmoat_images DEPENDS ${image_files})
add_dependencies(unmoat_objects unmoat_images)

target_sources(unmoat_objects PRIVATE
  ${PROJECT_BINARY_DIR}/images.c
  src/device/cuda/backend.c
  src/device/cuda/blas.c
  src/device/cuda/driver.c
  src/device/cuda/guests.c
  src/device/cuda/modules.c
  src/device/cuda/peers.c
  src/device/cuda/queues.c
  src/device/library.c
  src/device/modules.c
  src/device/opened_memory.c
  src/device/startup.c
  src/optim/gpu/launch.c
  src/quant/gpu/blockwise.c
  src/quant/gpu/convert.c
  src/quant/gpu/launch.c
  src/int8/gpu/codec.c
  src/int8/gpu/product.c
  src/linear/gpu/divide.c
  src/linear/gpu/hopper.c
  src/linear/gpu/hopper_items.c
  src/linear/gpu/hopper_list.c
  src/linear/gpu/hopper_narrow.c
  src/linear/gpu/matrix.c
  src/linear/gpu/persistent.c
  src/linear/gpu/portable.c
  src/linear/gpu/table.c
  src/int8/gpu/table.c
  src/moe/gpu/grouped.c
  src/moe/gpu/moe.c
  src/moe/gpu/route.c
  src/moe/gpu/sorted.c
  src/moe/gpu/table.c)
