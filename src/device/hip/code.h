/* Chooses the embedded code for an AMD GPU, and loads it through the runtime. */
#ifndef UM_DEVICE_HIP_CODE_H
#define UM_DEVICE_HIP_CODE_H

#include "device/modules.h"

extern const um_loader um_hip_loader;

/* Sets the context's target, features, info.code and info.wave_width from info.architecture. */
um_status um_hip_choose_code(um_context *context);

#endif
