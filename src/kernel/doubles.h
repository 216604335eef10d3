/* f64, for the host and for kernels, on the devices that have it. Division is IEEE's. */
#ifndef UM_KERNEL_DOUBLES_H
#define UM_KERNEL_DOUBLES_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if defined(__OPENCL_VERSION__) || defined(__NVCC__)
UM_INLINE double um_fma64(double a, double b, double c) { return fma(a, b, c); }
UM_INLINE double um_sqrt64(double value) { return sqrt(value); }
#else
UM_INLINE double um_fma64(double a, double b, double c) { return __builtin_fma(a, b, c); }
UM_INLINE double um_sqrt64(double value) { return __builtin_sqrt(value); }
#endif

#endif
