# What the wheel is built with. The libraries that a verdict rests on have Debian 12's releases, on which the tests run.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.28
  - gxx_impl_linux-64=12
  - cuda-nvcc-impl=13.0
  - cuda-cudart-static=13.0
  - cmake=3
  - ninja
  - pkg-config
  - python=3.11
  - pip
  - arb=2.23
  - cli11=2.3
  - fmt=9.1
  - gmp=6
  - libabseil=20220623
  - libflint=2.9=*_nontl_*
  - minizip=4.0
  - nlohmann_json=3.11
  - tomlplusplus=3.3
  - xxhash=0.8
  - zlib=1
