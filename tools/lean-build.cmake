# Read at the start of llama.cpp's project. llama-cpp-python forces on llama.cpp's library for
# command-line tools, which it never loads and which is much of the compile time.
set(LLAMA_BUILD_COMMON OFF)

# GCC 12 takes _tile_loadconfig to read 8 of its 64 bytes and drops the stores to the rest, so
# llama.cpp's AMX kernels die of an illegal instruction. landwater leaves those kernels off, but the
# benchmark's rivals use them.
function(keep_amx_tile_config)
  if(TARGET ggml-cpu AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set_property(
      SOURCE "${PROJECT_SOURCE_DIR}/ggml/src/ggml-cpu/amx/mmq.cpp" TARGET_DIRECTORY ggml-cpu
      APPEND PROPERTY COMPILE_OPTIONS -fno-dse -fno-tree-dse)
  endif()
endfunction()
cmake_language(DEFER CALL keep_amx_tile_config)
