# Adds the gpu backend to the core. Without a shader compiler or Vulkan's headers, a stub that says so takes its place.
set(NNSHIM_GPU AUTO CACHE STRING "Build the gpu backend: ON, OFF, or AUTO for wherever its tools are installed")

set(gpu_dir ${PROJECT_SOURCE_DIR}/cpp/backends/gpu)
if(NNSHIM_GPU)
  # Both suit any target, so a cross build may use the host's. The NDK has its own.
  file(GLOB ndk_tools "${CMAKE_ANDROID_NDK}/shader-tools/*")
  find_program(NNSHIM_GLSLC glslc HINTS ${ndk_tools} NO_CMAKE_FIND_ROOT_PATH)
  find_path(NNSHIM_VULKAN_INCLUDE vulkan/vulkan_core.h CMAKE_FIND_ROOT_PATH_BOTH)
  if(NNSHIM_VULKAN_INCLUDE)
    file(STRINGS ${NNSHIM_VULKAN_INCLUDE}/vulkan/vulkan_core.h headers_are_recent
         REGEX "define VK_KHR_shader_integer_dot_product ")
  endif()
  if(NNSHIM_GLSLC)
    set(probe ${PROJECT_BINARY_DIR}/gpu/probe.comp)
    file(WRITE ${probe} "#version 450\n#extension GL_EXT_spirv_intrinsics : require\nvoid main() {}\n")
    execute_process(COMMAND ${NNSHIM_GLSLC} --target-env=vulkan1.1 -o - ${probe}
                    OUTPUT_QUIET ERROR_QUIET RESULT_VARIABLE glslc_failed)
  endif()
endif()
if(NOT NNSHIM_GPU OR NOT NNSHIM_GLSLC OR glslc_failed OR NOT headers_are_recent)
  if(NNSHIM_GPU AND NOT NNSHIM_GPU STREQUAL AUTO)
    message(FATAL_ERROR "The gpu backend needs glslc and Vulkan's headers, from 2022 or later: glslc and libvulkan-dev.")
  endif()
  message(STATUS "Leaving out the gpu backend")
  target_sources(nnshim_core PRIVATE ${gpu_dir}/absent.cpp)
  return()
endif()

file(GLOB shader_includes CONFIGURE_DEPENDS ${gpu_dir}/shaders/*.glsl ${gpu_dir}/shaders/*.h)
set(generated ${PROJECT_BINARY_DIR}/gpu)

# Not optimized: that would inline every step of the epilogue before the driver learns which it needs.
macro(nnshim_shader name file)
  add_custom_command(OUTPUT ${generated}/${name}.inc
                     COMMAND ${NNSHIM_GLSLC} --target-env=vulkan1.1 -Werror -mfmt=c ${ARGN} ${gpu_dir}/shaders/${file}.comp
                             -o ${generated}/${name}.inc
                     DEPENDS ${gpu_dir}/shaders/${file}.comp ${shader_includes} VERBATIM)
  list(APPEND compiled_shaders ${generated}/${name}.inc)
  string(APPEND shader_cases "  static const uint32_t k_${name}[] =\n#include \"${name}.inc\"\n  ;\n"
                             "  if (name == \"${name}\") return k_${name};\n")
endmacro()

nnshim_shader(masked_attention attention -DMASKED)
foreach(name attention concat depthwise grouped map move normalize pool reduce resize)
  nnshim_shader(${name} ${name})
endforeach()
foreach(arithmetic FLOAT HALF INTEGER DOT)
  foreach(tile 4x2 4x1 2x2 1x1) # kTiles in tuning.h
    string(REGEX REPLACE "(.)x(.)" "-DPIXELS=\\1;-DQUADS=\\2" sizes ${tile})
    nnshim_shader(convolution_${arithmetic}_${tile} convolution -DARITHMETIC=${arithmetic} ${sizes})
  endforeach()
endforeach()
configure_file(${gpu_dir}/shaders.cpp.in ${generated}/shaders.cpp @ONLY)

# Expose Vulkan's folders alone: all of /usr/include would shadow a cross compiler's own C library.
file(MAKE_DIRECTORY ${generated}/include)
foreach(folder vulkan vk_video)
  file(CREATE_LINK ${NNSHIM_VULKAN_INCLUDE}/${folder} ${generated}/include/${folder} SYMBOLIC)
endforeach()

file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS ${gpu_dir}/*.cpp)
list(REMOVE_ITEM gpu_sources ${gpu_dir}/absent.cpp)
add_library(nnshim_gpu OBJECT ${gpu_sources} ${generated}/shaders.cpp ${compiled_shaders})
target_include_directories(nnshim_gpu PRIVATE ${PROJECT_SOURCE_DIR}/cpp)
target_include_directories(nnshim_gpu SYSTEM PRIVATE ${generated}/include)
# Vulkan's structs are meant to be zero wherever they are not set.
target_compile_options(nnshim_gpu PRIVATE -Wno-missing-field-initializers)
target_sources(nnshim_core PRIVATE $<TARGET_OBJECTS:nnshim_gpu>)
target_link_libraries(nnshim_core PRIVATE ${CMAKE_DL_LIBS})
