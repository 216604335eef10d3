# The steps of a decoder.
target_sources(unmoat_objects PRIVATE
  src/decoder/api.c src/decoder/reference.c src/decoder/cpu/portable.c src/decoder/gpu/launch.c)
set(decoder_kernels src/decoder/gpu/kernels/decoder_steps.c)
