target_sources(unmoat_objects PRIVATE
  src/device/hip/backend.c
  src/device/hip/code.c
  src/device/hip/guests.c
  src/device/hip/peers.c
  src/device/hip/runtime.c)
