#include <tensorloupe/dlpack.h>
#include <tensorloupe/initializer.h>

#include <cstdio>

// Imports a tensor, counts up in a view of it, and exports that view. Null if it fails.
extern "C" DLManagedTensorVersioned* count_up(DLManagedTensorVersioned* managed, const char* view) {
  try {
    const tensorloupe::Tensor tensor = tensorloupe::view_of(tensorloupe::from_dlpack(managed), view);

    tensorloupe::initialize(tensor, tensorloupe::Init::arange);
    return tensorloupe::to_dlpack(tensor);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return nullptr;
  }
}
