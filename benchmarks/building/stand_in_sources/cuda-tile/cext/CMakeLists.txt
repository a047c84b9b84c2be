# As in cuTile, no target links the C library, and one may have no undefined symbol.
set(bare -nostdlib -fno-builtin -fno-exceptions -fno-rtti -fPIC)
add_compile_options(${bare})
add_link_options(${bare})
include_directories("${DLPACK_PATH}/include/dlpack" "${XLA_PATH}" ${Python_INCLUDE_DIRS} ${CUDAToolkit_INCLUDE_DIRS})

add_library(_cext MODULE module.cpp)
add_library(strict SHARED module.cpp)
target_link_libraries(strict ${Python_LIBRARIES})
target_link_options(strict PRIVATE -Wl,--no-undefined)
