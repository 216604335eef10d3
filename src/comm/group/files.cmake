# The files of this folder, for cmake/comm.cmake.
foreach(name admit approach descriptors frames gather group join late link neighbours news sockets
             token venue)
  target_sources(unmoat_objects PRIVATE src/comm/group/${name}.c)
endforeach()
