target_sources(unmoat_objects PRIVATE src/comm/channels/channels.c src/comm/channels/launch.c
                                      src/comm/channels/regions.c)
list(APPEND peer_kernels src/comm/channels/kernels/collectives.c)
