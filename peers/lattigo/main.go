// Lattigo's side of compare.py, which passes the parameters as one JSON argument.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
	"golang.org/x/sys/unix"
)

const (
	scaleBits = 40
	budget    = 400 * time.Millisecond
	tolerance = 1e-3
)

type setting struct {
	LogRing       int `json:"log_ring"`
	BaseBits      int `json:"base_bits"`
	Depth         int `json:"depth"`
	SpecialBits   int `json:"special_bits"`
	SpecialPrimes int `json:"special_primes"`
}

func must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
}

func cpuMicroseconds() float64 {
	var now unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return float64(now.Nano()) / 1e3
}

// least runs op three times or more, and gives its least CPU time.
func least(op func()) float64 {
	runtime.GC()
	var runs []float64
	for end := time.Now().Add(budget); len(runs) < 3 || time.Now().Before(end); {
		before := cpuMicroseconds()
		op()
		runs = append(runs, cpuMicroseconds()-before)
	}
	return slices.Min(runs)
}

func main() {
	runtime.LockOSThread()
	runtime.GOMAXPROCS(1)
	var set setting
	must(json.Unmarshal([]byte(os.Args[len(os.Args)-1]), &set))
	parameters, err := ckks.NewParametersFromLiteral(ckks.ParametersLiteral{
		LogN:            set.LogRing,
		LogDefaultScale: scaleBits,
		LogQ:            slices.Insert(slices.Repeat([]int{scaleBits}, set.Depth), 0, set.BaseBits),
		LogP:            slices.Repeat([]int{set.SpecialBits}, set.SpecialPrimes),
	})
	must(err)
	generator := rlwe.NewKeyGenerator(parameters)
	secret, public := generator.GenKeyPairNew()
	rotation := generator.GenGaloisKeyNew(parameters.GaloisElement(1), secret)
	keys := rlwe.NewMemEvaluationKeySet(generator.GenRelinearizationKeyNew(secret), rotation)
	evaluator, encoder := ckks.NewEvaluator(parameters, keys), ckks.NewEncoder(parameters)
	byPublic, bySecret := rlwe.NewEncryptor(parameters, public), rlwe.NewEncryptor(parameters, secret)
	decryptor := rlwe.NewDecryptor(parameters, secret)

	slots := parameters.MaxSlots()
	vector := func(value func(int) float64) (values []float64) {
		for i := range slots {
			values = append(values, value(i))
		}
		return
	}
	x := vector(func(i int) float64 { return math.Sin(float64(i * i)) })
	y := vector(func(i int) float64 { return math.Sin(float64(2 * i * i)) })
	sum := vector(func(i int) float64 { return x[i] + y[i] })
	product := vector(func(i int) float64 { return x[i] * y[i] })

	// Every result goes into a buffer that is used again.
	plain, factor := ckks.NewPlaintext(parameters, set.Depth), ckks.NewPlaintext(parameters, set.Depth)
	blank := func() *rlwe.Ciphertext { return ckks.NewCiphertext(parameters, 1, set.Depth) }
	a, b, unscaled, out := blank(), blank(), blank(), blank()
	must(encoder.Encode(x, plain), encoder.Encode(y, factor), byPublic.Encrypt(plain, a), byPublic.Encrypt(factor, b))

	times, got := map[string]float64{}, make([]float64, slots)
	measure := func(name string, want []float64, result func() *rlwe.Plaintext, op func()) {
		out = blank()
		times[name] = least(op)
		must(encoder.Decode(result(), got))
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < tolerance }) {
			log.Fatalf("%s gave a wrong result", name)
		}
	}
	inPlain := func() *rlwe.Plaintext { return plain }
	inOut := func() *rlwe.Plaintext { return decryptor.DecryptNew(out) }
	measure("encode", x, inPlain, func() { must(encoder.Encode(x, plain)) })
	measure("decrypt", y, inPlain, func() { decryptor.Decrypt(b, plain); must(encoder.Decode(plain, got)) })
	measure("encrypt_pk", x, inOut, func() { must(encoder.Encode(x, plain), byPublic.Encrypt(plain, out)) })
	measure("encrypt_sk", x, inOut, func() { must(encoder.Encode(x, plain), bySecret.Encrypt(plain, out)) })
	measure("add", sum, inOut, func() { must(evaluator.Add(a, b, out)) })
	measure("mul_plain", product, inOut, func() { must(evaluator.Mul(a, factor, out)) })
	measure("mul", product, inOut, func() { must(evaluator.MulRelin(a, b, unscaled), evaluator.Rescale(unscaled, out)) })
	measure("rotate", slices.Concat(x[1:], x[:1]), inOut, func() { must(evaluator.Rotate(a, 1, out)) })
	must(json.NewEncoder(os.Stdout).Encode(map[string]any{"ops": times}))
}
