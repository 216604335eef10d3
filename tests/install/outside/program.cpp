// The installed headers as C++: the library's first block of Philox is the header's.
#include <unmoat/channel.h>
#include <unmoat/philox.h>
#include <unmoat/unmoat.h>

#include <array>
#include <cstdio>

int main() {
    std::array<uint32_t, 4> words{};
    const int64_t count = words.size();
    um_generator generator{};
    generator.size = sizeof generator;
    generator.key[0] = 7;
    um_distribution bits{};
    bits.size = sizeof bits;
    bits.kind = UM_RANDOM_BITS;
    const um_tensor out = um_tensor_dense(words.data(), um_device{}, UM_U32, 1, &count);
    if (um_random(&generator, &bits, &out, nullptr) != UM_OK) {
        std::puts(um_last_error());
        return 1;
    }
    return words[3] != um_philox4x32(um_block4x32{}, 7, 0).word[3];
}
