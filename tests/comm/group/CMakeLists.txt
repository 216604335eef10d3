add_executable(test_comm_refusals refusals.c)
target_link_libraries(test_comm_refusals PRIVATE unmoat)
add_test(NAME comm_refusals COMMAND test_comm_refusals)

add_executable(test_frames frames.c)
target_link_libraries(test_frames PRIVATE unmoat_objects)
add_test(NAME comm_frames COMMAND test_frames)

# qemu-user takes too long over each fork.
if(NOT CMAKE_CROSSCOMPILING)
  foreach(name kills rendezvous)
    add_executable(test_${name} ${name}.c)
    target_link_libraries(test_${name} PRIVATE unmoat_objects)
    add_test(NAME comm_${name} COMMAND test_${name})
  endforeach()
endif()
