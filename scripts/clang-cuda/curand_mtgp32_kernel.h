// clang's CUDA wrapper includes this cuRAND header. The project does not use cuRAND, so clang-tidy gets an empty one.
