message(FATAL_ERROR "The recipe is to remove this file, so that CMake uses its own.")
