/* Plain C that defines the product. */
#include "dense/cpu/gram.h"

void um_gram_reference(const um_call *call, um_gram product) {
    for (int64_t i = 0; i < product.rows; i++)
        for (int64_t j = i; j < product.rows; j++) {
            long double sum = 0;
            for (int64_t k = 0; k < product.length; k++)
                sum += product.z[i * product.length + k] * product.z[j * product.length + k];
            product.gram[i * product.rows + j] = (double)sum;
        }
}
