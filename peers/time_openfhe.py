"""OpenFHE, through its own wheel, with manual rescaling so that a product does the same work as the others'."""

from typing import Any

import numpy as np
import openfhe
from timing import SCALE_BITS, Setting, Stopwatch


def main(setting: Setting) -> None:
    parameters = openfhe.CCParamsCKKSRNS()
    parameters.SetRingDim(2**setting.log_ring)
    parameters.SetBatchSize(2 ** (setting.log_ring - 1))
    parameters.SetSecurityLevel(openfhe.HEStd_128_classic)
    parameters.SetMultiplicativeDepth(setting.depth)
    parameters.SetFirstModSize(setting.base_bits)
    parameters.SetScalingModSize(SCALE_BITS)
    parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
    parameters.SetKeySwitchTechnique(openfhe.HYBRID)
    parameters.SetNumLargeDigits(setting.digits)
    context = openfhe.GenCryptoContext(parameters)
    context.Enable(openfhe.PKE)
    context.Enable(openfhe.KEYSWITCH)
    context.Enable(openfhe.LEVELEDSHE)
    pair = context.KeyGen()
    public, secret = pair.publicKey, pair.secretKey
    context.EvalMultKeyGen(secret)
    context.EvalRotateKeyGen(secret, [1])

    x, y = setting.inputs()
    factor = context.MakeCKKSPackedPlaintext(y)

    def encode() -> Any:
        return context.MakeCKKSPackedPlaintext(x)

    def decrypt(ciphertext: Any) -> Any:
        return context.Decrypt(secret, ciphertext).GetRealPackedValueArray()

    def multiply() -> Any:
        product = context.EvalMult(a, b)
        context.RescaleInPlace(product)
        return product

    a, b = context.Encrypt(public, encode()), context.Encrypt(public, factor)
    watch = Stopwatch()
    watch.time("encode", encode, lambda plain: decrypt(context.Encrypt(public, plain)), x)
    watch.time("decrypt", lambda: decrypt(b), np.array, y)
    watch.time("encrypt_pk", lambda: context.Encrypt(public, encode()), decrypt, x)
    watch.time("encrypt_sk", lambda: context.Encrypt(secret, encode()), decrypt, x)
    watch.time("add", lambda: context.EvalAdd(a, b), decrypt, x + y)
    watch.time("mul_plain", lambda: context.EvalMult(a, factor), decrypt, x * y)
    watch.time("mul", multiply, decrypt, x * y)
    watch.time("rotate", lambda: context.EvalRotate(a, 1), decrypt, np.roll(x, -1))
    watch.report()


if __name__ == "__main__":
    main(Setting.from_argument())
