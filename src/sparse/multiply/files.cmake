# The files of this folder, for cmake/sparse.cmake.
