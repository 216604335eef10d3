/* The arithmetic of LLM.int8. Host code and kernels both include this file, after the header that
 * gives them um_fma. */
#ifndef UM_INT8_RULE_H
#define UM_INT8_RULE_H

UM_INLINE float um_int8_decode(int code, float scale) {
    return (float)code * scale * 0x1.020408p-7f; /* 1 / 127 */
}

UM_INLINE float um_int8_rescaled(int32_t sum, float row_scale, float column_scale, float bias) {
    return um_fma((float)sum * row_scale * column_scale, 0x1.040c2p-14f, bias);
}

#endif
