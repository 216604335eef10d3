add_subdirectory(emulated)

add_executable(test_quota quota.c)
target_link_libraries(test_quota PRIVATE unmoat_objects)
add_test(NAME cgroup_quota COMMAND test_quota)

add_executable(test_outliers outliers.c)
target_link_libraries(test_outliers PRIVATE unmoat_objects)
add_test(NAME outliers COMMAND test_outliers)

# qemu-user is too slow for the schedules, and cannot start the thread test's own program again.
if(NOT CMAKE_CROSSCOMPILING)
  add_executable(test_schedules schedules.c)
  target_link_libraries(test_schedules PRIVATE unmoat_objects)
  add_test(NAME schedules COMMAND test_schedules)

  add_executable(test_expert_schedules expert_schedules.c)
  target_link_libraries(test_expert_schedules PRIVATE unmoat_objects)
  add_test(NAME expert_schedules COMMAND test_expert_schedules)

  add_library(thread_module MODULE module.c)
  target_link_libraries(thread_module PRIVATE unmoat_objects)
  add_executable(test_threads threads.c)
  target_include_directories(test_threads PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                  ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_threads PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(test_threads thread_module)
  add_test(NAME threads COMMAND test_threads $<TARGET_FILE:thread_module>)
  add_test(NAME threads_libgomp COMMAND test_threads $<TARGET_FILE:thread_module> libgomp.so.1)
  set_tests_properties(threads_libgomp PROPERTIES SKIP_RETURN_CODE 77)
endif()
