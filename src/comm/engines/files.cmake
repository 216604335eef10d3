# The files of this folder, for cmake/comm.cmake.
