# The folder of CUDA's headers and libraries.
cuda_target=$(echo "${PREFIX}"/targets/*-linux)
