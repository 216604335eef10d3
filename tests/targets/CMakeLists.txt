# Checks on the code for hardware that we cannot run.
add_executable(test_shared_bytes shared_bytes.c)
target_include_directories(test_shared_bytes PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
add_test(NAME shared_bytes COMMAND test_shared_bytes)

list(FILTER image_files INCLUDE REGEX "\\.gfx[0-9a-f]+$")
if(image_files)
  add_test(NAME amd_code
           COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/amd_code.py -${clang_major} ${image_files})
endif()

if(NOT UNMOAT_GPU_TARGETS STREQUAL "none")
  foreach(case "dg2-g10;XMX8" "pvc;XMX16")
    list(GET case 0 device)
    add_test(NAME xmx_code_${device}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/xmx_code.sh ${PROJECT_SOURCE_DIR}/src ${case})
    set_tests_properties(xmx_code_${device} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()
