//! Encrypted matrices times encrypted matrices.

use super::*;

const ALGORITHMS: &[MatrixAlgorithm] = &[MatrixAlgorithm::Skew, MatrixAlgorithm::Replicate];

type Matrix = Vec<Vec<f64>>;

fn matrix(seed: usize, rows: usize, columns: usize) -> Matrix {
    sample(seed, rows * columns).chunks(columns).map(<[f64]>::to_vec).collect()
}

fn times(a: &Matrix, b: &Matrix) -> Matrix {
    let entry = |row: &[f64], j: usize| row.iter().zip(b).map(|(x, other)| x * other[j]).sum();
    a.iter().map(|row| (0..b[0].len()).map(|j| entry(row, j)).collect()).collect()
}

fn small(depth: usize, scaling: Scaling) -> Parameters {
    let mut spec = ParameterSpec::new(2048, &[vec![60], vec![40; depth], vec![60]].concat(), 40);
    spec.scaling = scaling;
    danger::insecure_parameters(&spec).unwrap()
}

fn encrypt(secret: &SecretKey, product: &MatrixProduct, rows: &Matrix) -> Ciphertext {
    secret.encrypt(&Values::new(&product.pack(rows).unwrap(), 1.0).with_slots(product.slots())).unwrap()
}

#[test]
fn each_algorithm_multiplies_in_its_depth() {
    for &algorithm in ALGORITHMS {
        // The last fills the ring.
        for [rows, inner, columns] in [[1, 1, 1], [2, 2, 2], [3, 7, 5], [32, 32, 32]] {
            let product = MatrixProduct::new(inner, algorithm).unwrap();
            let (a, b) = (matrix(1, rows, inner), matrix(2, inner, columns));
            for rig in rigs(&small(algorithm.depth(), Scaling::default()), &product.keys()) {
                let [x, y] = [&a, &b].map(|rows| encrypt(&rig.secret, &product, rows));
                let result = rig.eval.mul_matrices(&x, &y, &product).unwrap();
                assert_eq!((result.level(), result.bound()), (0, product.side() as f64));
                rig.check(Ok(result), &product.pack(&times(&a, &b)).unwrap(), 1e-3);
            }
        }
    }
}

#[test]
fn a_product_can_be_multiplied_again() {
    let [skew, replicate] =
        [MatrixAlgorithm::Skew, MatrixAlgorithm::Replicate].map(|way| MatrixProduct::new(4, way).unwrap());
    let (a, b) = (matrix(1, 4, 4), matrix(2, 4, 4));
    for scaling in [Scaling::default(), Scaling::FixedManual] {
        for rig in rigs(&small(5, scaling), &skew.keys().union(replicate.keys())) {
            let [x, y] = [&a, &b].map(|rows| encrypt(&rig.secret, &skew, rows));
            let result =
                rig.eval.mul_matrices(&y, &rig.eval.mul_matrices(&x, &y, &replicate).unwrap(), &skew);
            rig.check(result, &times(&b, &times(&a, &b)).concat(), 1e-3);
        }
    }
}

#[test]
fn the_keys_are_exact_and_skewing_rotates_less() {
    let rotations = ALGORITHMS.iter().map(|&algorithm| {
        let (product, run) = (MatrixProduct::new(32, algorithm).unwrap(), small(3, Scaling::default()));
        let run = DryRun::new(run).unwrap();
        let x = encrypt(run.key(), &product, &matrix(1, 32, 32));
        run.evaluator().mul_matrices(&x, &x, &product).unwrap();
        assert_eq!(run.keys_used(), product.keys());
        let counts = run.counts().into_iter();
        counts
            .filter(|((operation, _), _)| *operation == Operation::Automorphism)
            .map(|(_, count)| count)
            .sum()
    });
    let rotations: Vec<u64> = rotations.collect();
    assert!(rotations[0] < 4 * 32 && rotations[1] == 2 * 32 * 5 + 31, "{rotations:?}");
}

#[test]
fn what_does_not_fit_is_refused() {
    for &algorithm in ALGORITHMS {
        for size in [0, 257, usize::MAX] {
            refused(MatrixProduct::new(size, algorithm), &["1 to 256"]);
        }
        let product = MatrixProduct::new(2, algorithm).unwrap();
        for rows in [matrix(1, 3, 2), matrix(1, 2, 3), vec![vec![1.0], vec![1.0, 2.0]]] {
            refused(product.pack(&rows), &["2 x 2"]);
        }
        for rig in rigs(&small(algorithm.depth(), Scaling::default()), &product.keys()) {
            let x = encrypt(&rig.secret, &product, &matrix(1, 2, 2));
            refused(rig.eval.mul_matrices(&x, &rig.encrypt(&[1.0; 4], 1.0), &product), &["with_slots(4)"]);
            let low = rig.eval.lower(&x, algorithm.depth() - 1).unwrap();
            refused(rig.eval.mul_matrices(&x, &low, &product), &["level"]);
            let without = Evaluator::new(rig.secret.evaluation_keys(&KeySet::new().products()).unwrap());
            refused(without.mul_matrices(&x, &x, &product), &["rotation"]);
        }
    }
}
