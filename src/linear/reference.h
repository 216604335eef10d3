#ifndef UM_LINEAR_REFERENCE_H
#define UM_LINEAR_REFERENCE_H

#include "linear/job.h"

/* The right answer: f64 arithmetic on the weights decoded to f32, rounded at the end. */
um_status um_linear_reference(const um_job *job);

#endif
