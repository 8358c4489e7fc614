# For the tests of the Python package. It is large, so only CI makes it.
name: tensorloupe-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - numpy=2.5
  - pip
