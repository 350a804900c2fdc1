// Microsoft SEAL on Intel HEXL: time_hexl LOG_RING BASE_BITS DEPTH SPECIAL_BITS.
// It does what time_seal.py does, and every result goes into a buffer that is used again.

#include <seal/seal.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <vector>

#ifndef SEAL_USE_INTEL_HEXL
#error "this SEAL was built without HEXL"
#endif

using Values = std::vector<double>;

constexpr int SCALE_BITS = 40;
constexpr double BUDGET_SECONDS = 0.4;
constexpr double TOLERANCE = 1e-3;

double thread_seconds() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char** arguments) {
    if (count != 5) {
        std::fputs("usage: time_hexl LOG_RING BASE_BITS DEPTH SPECIAL_BITS\n", stderr);
        return 2;
    }
    const size_t slots = size_t{1} << (std::atoi(arguments[1]) - 1);
    std::vector<int> bits(std::atoi(arguments[3]) + 2, SCALE_BITS);
    bits.front() = std::atoi(arguments[2]);
    bits.back() = std::atoi(arguments[4]);
    seal::EncryptionParameters parameters(seal::scheme_type::ckks);
    parameters.set_poly_modulus_degree(2 * slots);
    parameters.set_coeff_modulus(seal::CoeffModulus::Create(2 * slots, bits));
    // SEAL has no bound for rings above 2^15, and would refuse them.
    const seal::SEALContext context(parameters, true, seal::sec_level_type::none);

    seal::KeyGenerator generator(context);
    seal::PublicKey public_key;
    seal::RelinKeys products;
    seal::GaloisKeys rotations;
    generator.create_public_key(public_key);
    generator.create_relin_keys(products);
    generator.create_galois_keys(std::vector<int>{1}, rotations);
    seal::CKKSEncoder encoder(context);
    seal::Evaluator evaluator(context);
    seal::Encryptor encryptor(context, public_key, generator.secret_key());
    seal::Decryptor decryptor(context, generator.secret_key());

    auto x = [&](size_t i) { return std::sin(std::pow(i % slots, 2)); };
    auto y = [](size_t i) { return std::sin(2 * std::pow(i, 2)); };
    Values values(slots), decoded;
    seal::Plaintext plain, factor;
    seal::Ciphertext a, b, out;
    auto encode = [&]() -> seal::Plaintext& {
        encoder.encode(values, std::exp2(SCALE_BITS), plain);
        return plain;
    };
    auto decrypt = [&](const seal::Ciphertext& ciphertext) {
        decryptor.decrypt(ciphertext, plain);
        encoder.decode(plain, decoded);
    };
    for (size_t i = 0; i < slots; i++) values[i] = y(i);
    factor = encode();
    encryptor.encrypt(factor, b);
    for (size_t i = 0; i < slots; i++) values[i] = x(i);
    encryptor.encrypt(encode(), a);

    // Runs `op` three times or more, and exits unless `read` then leaves `want` in `decoded`.
    const char* separator = "{\"ops\": {";
    auto time = [&](const char* name, auto op, auto read, std::function<double(size_t)> want) {
        double least = INFINITY;
        const double began = thread_seconds();
        for (int run = 0; run < 3 || thread_seconds() - began < BUDGET_SECONDS; run++) {
            const double before = thread_seconds();
            op();
            least = std::min(least, thread_seconds() - before);
        }
        read();
        for (size_t i = 0; i < slots; i++) {
            if (!(std::abs(decoded[i] - want(i)) <= TOLERANCE)) {
                std::fprintf(stderr, "%s gave a wrong result\n", name);
                std::exit(1);
            }
        }
        std::printf("%s\"%s\": %.3f", separator, name, least * 1e6);
        separator = ", ";
    };
    auto result = [&] { decrypt(out); };
    auto product = [&](size_t i) { return x(i) * y(i); };
    auto multiply = [&] {
        evaluator.multiply(a, b, out);
        evaluator.relinearize_inplace(out, products);
        evaluator.rescale_to_next_inplace(out);
    };
    time("encode", encode, [&] { encoder.decode(plain, decoded); }, x);
    time("decrypt", [&] { decrypt(b); }, [] {}, y);
    time("encrypt_pk", [&] { encryptor.encrypt(encode(), out); }, result, x);
    time("encrypt_sk", [&] { encryptor.encrypt_symmetric(encode(), out); }, result, x);
    time("add", [&] { evaluator.add(a, b, out); }, result, [&](size_t i) { return x(i) + y(i); });
    time("mul_plain", [&] { evaluator.multiply_plain(a, factor, out); }, result, product);
    time("mul", multiply, result, product);
    time("rotate", [&] { evaluator.rotate_vector(a, 1, rotations, out); }, result, [&](size_t i) { return x(i + 1); });
    std::puts("}}");
}
