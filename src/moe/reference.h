/* The right answers: f64 arithmetic on the weights decoded to f32, rounded at the end. */
#ifndef UM_MOE_REFERENCE_H
#define UM_MOE_REFERENCE_H

#include "moe/job.h"

um_status um_route_reference(const um_job *base);
um_status um_grouped_reference(const um_job *base);

int64_t um_moe_reference_bytes(const um_job *base);
um_status um_moe_reference(const um_job *base);

#endif
