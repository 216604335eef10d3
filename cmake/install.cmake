# The library and its headers, with a CMake package and a pkg-config file that may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unmoat)

install(TARGETS unmoat EXPORT unmoat COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/unmoat TYPE INCLUDE COMPONENT library)
install(EXPORT unmoat NAMESPACE unmoat:: FILE unmoat-config.cmake DESTINATION ${package_folder}
        COMPONENT library)
write_basic_package_version_file(unmoat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/unmoat-config-version.cmake DESTINATION ${package_folder}
        COMPONENT library)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE headers_from_library)
file(CONFIGURE OUTPUT unmoat.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers_from_library@

Name: unmoat
Description: Machine-learning kernels for every vendor
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lunmoat
Libs.private: -pthread -ldl -lm
]])
install(FILES ${PROJECT_BINARY_DIR}/unmoat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
