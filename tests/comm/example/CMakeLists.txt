# A caller's own kernel, which sees only the public headers.
set(examples ${PROJECT_SOURCE_DIR}/examples)
file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
list(APPEND headers ${examples}/channel_kernel.h)

if(gpu_targets MATCHES "sm_" AND BUILD_SHARED_LIBS AND NOT UNMOAT_SANITIZE)
  add_custom_command(
    OUTPUT example_channel
    COMMAND ${UNMOAT_NVCC} -arch=sm_80 -Werror all-warnings -I${PROJECT_SOURCE_DIR}/include
            ${examples}/channel.cu -L$<TARGET_FILE_DIR:unmoat> -lunmoat
            -Xlinker -rpath,$<TARGET_FILE_DIR:unmoat> -o example_channel
    DEPENDS ${examples}/channel.cu ${headers} unmoat
    VERBATIM)
  add_custom_target(channel_example ALL DEPENDS example_channel)
  add_test(NAME example_channel COMMAND ${CMAKE_CURRENT_BINARY_DIR}/example_channel)
  set_tests_properties(example_channel PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endif()

if(clang_major GREATER_EQUAL 20)
  add_test(NAME example_channel_compiles_for_amd
           COMMAND ${UNMOAT_CLANG} -x hip --offload-device-only -nogpuinc -nogpulib -O2 -Wall -Werror
                   --offload-arch=gfx90a --offload-arch=gfx942 --offload-arch=gfx1100 -S
                   -I${PROJECT_SOURCE_DIR}/include -include ${CMAKE_CURRENT_SOURCE_DIR}/hip_names.h
                   ${examples}/channel_kernel.h)
endif()
