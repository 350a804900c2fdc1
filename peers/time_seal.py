"""Microsoft SEAL, through TenSEAL's thin binding. Every result goes into a buffer that is used again."""

from typing import Any

import numpy as np
from tenseal import sealapi
from timing import SCALE_BITS, Setting, Stopwatch

ROTATE_BY_ONE = 3  # The binding takes Galois elements.


def main(setting: Setting) -> None:
    ring, scale = 2**setting.log_ring, 2.0**SCALE_BITS
    parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    parameters.set_poly_modulus_degree(ring)
    bits = [setting.base_bits, *[SCALE_BITS] * setting.depth, setting.special_bits]
    parameters.set_coeff_modulus(sealapi.CoeffModulus.Create(ring, bits))
    # SEAL has no bound for rings above 2^15, and would refuse them.
    context = sealapi.SEALContext(parameters, True, sealapi.SEC_LEVEL_TYPE.NONE)

    generator = sealapi.KeyGenerator(context)
    public, products, rotations = sealapi.PublicKey(), sealapi.RelinKeys(), sealapi.GaloisKeys()
    generator.create_public_key(public)
    generator.create_relin_keys(products)
    generator.create_galois_keys([ROTATE_BY_ONE], rotations)
    encoder, evaluator = sealapi.CKKSEncoder(context), sealapi.Evaluator(context)
    encryptor = sealapi.Encryptor(context, public, generator.secret_key())
    decryptor = sealapi.Decryptor(context, generator.secret_key())

    x, y = setting.inputs()
    listed = x.tolist()
    plain, factor = sealapi.Plaintext(), sealapi.Plaintext()
    a, b, out = sealapi.Ciphertext(), sealapi.Ciphertext(), sealapi.Ciphertext()

    def encode() -> Any:
        encoder.encode(listed, scale, plain)
        return plain

    def decrypt(ciphertext: Any) -> Any:
        decryptor.decrypt(ciphertext, plain)
        return encoder.decode_double(plain)

    def multiply() -> None:
        evaluator.multiply(a, b, out)
        evaluator.relinearize_inplace(out, products)
        evaluator.rescale_to_next_inplace(out)

    def result(_: None) -> Any:
        return decrypt(out)

    encoder.encode(y.tolist(), scale, factor)
    encryptor.encrypt(encode(), a)
    encryptor.encrypt(factor, b)
    watch = Stopwatch()
    watch.time("encode", encode, encoder.decode_double, x)
    watch.time("decrypt", lambda: decrypt(b), np.array, y)
    watch.time("encrypt_pk", lambda: encryptor.encrypt(encode(), out), result, x)
    watch.time("encrypt_sk", lambda: encryptor.encrypt_symmetric(encode(), out), result, x)
    watch.time("add", lambda: evaluator.add(a, b, out), result, x + y)
    watch.time("mul_plain", lambda: evaluator.multiply_plain(a, factor, out), result, x * y)
    watch.time("mul", multiply, result, x * y)
    watch.time("rotate", lambda: evaluator.rotate_vector(a, 1, rotations, out), result, np.roll(x, -1))
    watch.report()


if __name__ == "__main__":
    main(Setting.from_argument())
