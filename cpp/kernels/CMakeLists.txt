# Each file in simd/ is compiled once for each vector set; those in simd/dot/ for the dot-product variants too.
file(GLOB portable_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB vector_sources CONFIGURE_DEPENDS simd/*.cpp)
file(GLOB dot_sources CONFIGURE_DEPENDS simd/dot/*.cpp)
target_sources(nnshim_core PRIVATE ${portable_sources})

# GCC interleaves the independent chains of an unrolled loop only when asked to.
set_source_files_properties(simd/unary.cpp simd/reductions.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")

# Scheduled before registers are allocated, as is the default on Arm, a tile of sums no longer fits in them.
set_source_files_properties(simd/depthwise.cpp simd/exact_dense.cpp simd/attention.cpp ${dot_sources} PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")

function(nnshim_kernels isa flags)
  if(NOT ARGN)
    return()
  endif()
  add_library(nnshim_kernels_${isa} OBJECT ${ARGN})
  target_include_directories(nnshim_kernels_${isa} PRIVATE ..)
  target_link_libraries(nnshim_kernels_${isa} PRIVATE nnshim_highway)
  target_compile_definitions(nnshim_kernels_${isa} PRIVATE NNSHIM_ISA=k${isa} HWY_DISABLE_PCLMUL_AES
                                                           HWY_COMPILE_ONLY_STATIC HWY_IS_DEBUG_BUILD=0 NDEBUG)
  # Optimised in every build type: an inline function left out of line here could be shared with a file built for
  # another instruction set. Contraction is off so that a loop's body and its tail round alike.
  target_compile_options(nnshim_kernels_${isa} PRIVATE -O2 -ffp-contract=off -fno-math-errno -fno-tree-slp-vectorize
                                                       ${flags} ${NNSHIM_NO_COVERAGE})
  target_sources(nnshim_core PRIVATE $<TARGET_OBJECTS:nnshim_kernels_${isa}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway 1.0.3 will not inline without +crypto. No kernel uses those instructions.
  nnshim_kernels(Neon "-march=armv8-a+crypto" ${vector_sources} ${dot_sources})
  nnshim_kernels(NeonDot "-march=armv8.2-a+crypto+fp16+dotprod" ${dot_sources})
  nnshim_kernels(NeonI8mm "-march=armv8.2-a+crypto+fp16+dotprod+i8mm" ${dot_sources})
else()
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  nnshim_kernels(Sse4 "-msse4.2" ${vector_sources} ${dot_sources})
  nnshim_kernels(Avx2 "${avx2}" ${vector_sources} ${dot_sources})
  nnshim_kernels(Avx2Vnni "${avx2};-mavxvnni" ${dot_sources})
  nnshim_kernels(Avx512Vnni "${avx512}" ${vector_sources} ${dot_sources})
  nnshim_kernels(Avx512 "${avx512};-mavx512vbmi" simd/dot/byte_depthwise.cpp simd/dot/tables.cpp)
endif()
