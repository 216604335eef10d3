#ifndef UM_CHECK_INT8_ANSWERS_H
#define UM_CHECK_INT8_ANSWERS_H

#include "device/device.h"

/* `kernel` is left at the one that failed, if any did. */
um_status um_check_int8_answers(um_device device, const char **kernel);

#endif
