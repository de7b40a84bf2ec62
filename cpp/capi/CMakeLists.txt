# One library under two names. On Android "libneuralnetworks" is the platform's own, and only the table is exported.
if(ANDROID)
  set(platform android)
  set(file_name nnshim_sl)
  set(exports ANeuralNetworks_getSLDriverImpl)
else()
  set(platform linux)
  set(file_name neuralnetworks)
  set(exports "ANeuralNetworks*")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/platform_[a-z]+\\.cpp$")
# All but the platform's file, which tests choose for themselves.
add_library(nnshim_capi OBJECT ${sources})
target_include_directories(nnshim_capi PUBLIC include)
target_link_libraries(nnshim_capi PUBLIC nnshim_core)

add_library(neuralnetworks SHARED platform_${platform}.cpp)
add_library(nnshim::neuralnetworks ALIAS neuralnetworks)
set_target_properties(neuralnetworks PROPERTIES OUTPUT_NAME ${file_name})
target_include_directories(neuralnetworks PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(neuralnetworks PRIVATE nnshim_capi)
if(ANDROID)
  target_link_libraries(neuralnetworks PRIVATE binder_ndk log nativewindow)
endif()

# -Bsymbolic keeps the table pointing at our functions in a process that has another NNAPI loaded.
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${version_script} CONTENT "{ global: ${exports}; local: *; };\n")
target_link_options(neuralnetworks PRIVATE LINKER:--version-script=${version_script} LINKER:-Bsymbolic)

if(SKBUILD)
  install(TARGETS neuralnetworks LIBRARY DESTINATION nnshim)
  install(DIRECTORY include DESTINATION nnshim)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nnshim)
install(TARGETS neuralnetworks EXPORT nnshim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT nnshim NAMESPACE nnshim:: FILE nnshimConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(nnshimConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nnshimConfigVersion.cmake DESTINATION ${package_dir})

# Relative to the file itself, so that `cmake --install --prefix` and a moved tree both work.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE include_from_pc)
configure_file(nnshim.pc.in nnshim.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nnshim.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
