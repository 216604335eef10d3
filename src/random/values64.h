/* From a draw to an f64. The normal is made as in normal.h. */
#ifndef UM_RANDOM_VALUES64_H
#define UM_RANDOM_VALUES64_H

#include "kernel/double_bits.h"
#include "random/args.h"

UM_INLINE double um_polynomial64(const double *terms, int count, double x) {
    double sum = terms[0];
    UM_UNROLL
    for (int i = 1; i < count; i++)
        sum = sum * x + terms[i];
    return sum;
}

/* Of a positive normal number, by the series of atanh. */
UM_INLINE double um_log64(double value) {
    const double terms[] = {2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11,
                            2.0 / 9,  2.0 / 7,  2.0 / 5,  2.0 / 3,  2.0};
    um_double_word word;
    word.value = value;
    const int exponent = (int)((uint32_t)(word.bits >> 32) - 0x3fe6a09eu) >> 20;
    word.bits -= (uint64_t)(int64_t)exponent << 52;
    const double s = (word.value - 1) / (word.value + 1);
    return exponent * 0x1.62e42fefa39efp-1 + s * um_polynomial64(terms, 11, s * s);
}

UM_INLINE double um_normal64(uint64_t draw) {
    const double middle[] = {
        4.5830481980980262e-21,  -1.5747038487797288e-21, -4.9491880555903748e-19,
        1.6263770659029451e-18,  2.2025414916964946e-17,  -1.8408716141787848e-16,
        -5.69675689717853e-17,   9.3287292498480265e-15,  -5.6586046712459644e-14,
        -1.1481150597157932e-13, 3.7200654046083531e-12,  -1.8352087508984784e-11,
        -7.6569583861144296e-11, 1.4866469703719082e-9,   -5.8161807091173207e-9,
        -4.1111728859602006e-8,  5.9888948691401755e-7,   -1.9310650405148952e-6,
        -1.9632852864329775e-5,  0.00026408204954745657,  -0.001047511569485382,
        -0.0085328991772687563,  0.33963495870113889,     2.3386207100265933};
    const double tails[] = {-2.135843669607052e-8,   9.8559965242238036e-10, 1.8532351617364634e-7,
                            -3.837399354148746e-7,   -3.8189733148301892e-8, 2.1195003616055339e-6,
                            -5.6371746124764641e-6,  4.1376059005819693e-6,  1.7628408450800468e-5,
                            -6.6919149100380149e-5,  9.6572523930467585e-5,  3.3985329591617429e-5,
                            -0.00050209928571731903, 0.0013481547470721664,  -0.0023875821596573116,
                            0.0035234312034188702,   -0.0053050099476077922, 0.0075956202040081065,
                            1.4216508658102656,      4.3612728551653304};
    const double far_tails[] = {
        1.3763493919537762e-13,  -8.5495556351305841e-13, 1.7877830742954954e-12,
        4.5314628468013959e-13,  -1.4346773419571715e-11, 6.2688490014675269e-11,
        -2.0135227447417493e-10, 5.2652602143179747e-10,  -1.1656061216631466e-9,
        2.3060997121903737e-9,   -4.5365532351412301e-9,  1.1059241674908524e-8,
        -3.9813057752765686e-8,  1.8514589005112616e-7,   -9.1548987557642684e-7,
        4.4106483016331423e-6,   -1.9831704373644449e-5,  7.7992076914342369e-5,
        -0.00021219709099315094, -0.00038795086527168187, 1.4286317203525386,
        7.2159819453906458};
    const double q = ((double)(int64_t)(draw << 1 >> 1) + 0.5) * 0x1p-63;
    const double w = -um_log64(q * (2 - q));
    const double ratio = w < 6.25 ? um_polynomial64(middle, 24, w - 3.125)
                         : w < 16 ? um_polynomial64(tails, 20, um_sqrt64(w) - 3.25)
                                  : um_polynomial64(far_tails, 22, um_sqrt64(w) - 5.25);
    return (draw >> 63 ? -ratio : ratio) * (1 - q);
}

UM_INLINE double um_uniform64(int folds, uint64_t draw) {
    return folds ? (double)(int64_t)(draw >> 12) * 0x1p-52
                 : (double)(int64_t)(draw >> 11) * 0x1p-53;
}

UM_INLINE double um_random_f64(const um_random_args *args, uint64_t draw) {
    const double value =
        args->kind == UM_KERNEL_NORMAL ? um_normal64(draw) : um_uniform64(args->stream.folds, draw);
    return um_bits_f64(args->offset) + um_bits_f64(args->scale) * value;
}

#endif
