name: tensorloupe
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain. CUDA 12.9 runs on drivers from 525.
  - gxx=14.4
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cuda-version=12.9
  - cuda-nvcc=12.9
  - cuda-cudart-static=12.9
  - cuda-cccl=12.9
  # Window
  - imgui=1.92.3
  - implot=0.17
  - glfw=3.5.1
  - glad=0.1.36
  - libgl-devel=1.7
  - libvulkan-headers=1.4 # ImGui's CMake config asks for them.
  - freetype=2.14
  - fontconfig=2.18
  - font-ttf-ubuntu=0.83
  - font-ttf-dejavu-sans-mono=2.37
  # Data and compute
  - nlohmann_json=3.12
  - dlpack=1.3
  - llama.cpp=9222=cpu_* # For libggml-base alone.
  - libzip=1.12
  - zlib=1.3
  - hdf5=2.2=nompi_*
  - libpng=1.6
  - libutf8proc=2.11
  - libhwy=1.4
  - tbb-devel=2023.1
  - cli11=2.7
  - libcurl=8.23
  - libboost-headers=1.91 # Beast, for the window in a browser.
  # Packaging
  - patchelf=0.19
  - hatchling=1.32
  # Tests. The Python packages are the independent readers and writers.
  - gtest=1.17
  - xdotool=4.20260303
  - python=3.12
  - pytest=9.1
  - pytest-xdist=3.8
  - numpy=2.5
  - ml_dtypes=0.5.4
  - safetensors=0.8
  - gguf=0.17.1
  - onnx=1.21
  - msgpack-python=1.2
  - pillow=12.3
  - h5py=3.16
  - scipy=1.18
  - zsh=5.9
  - fish=4.6
  # Linters
  - clang-tools=22.1
  - clang-22=22.1 # The built-in headers that clang-tidy needs.
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
