# The files of this folder, for cmake/comm.cmake.
foreach(name choice collectives communicator engine operands options registration signature)
  target_sources(unmoat_objects PRIVATE src/comm/${name}.c)
endforeach()
