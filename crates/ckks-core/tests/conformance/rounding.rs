//! What rounding leaves of the noise, and of a result.

use super::*;

#[test]
fn zeros_and_integers_come_back_exactly() {
    let whole: Vec<f64> = sample(3, 4096).iter().map(|x| (4.0 * x).trunc() + 0.0).collect();
    for rig in rigs(&usual(), &KeySet::new().products().rotations([1]).totals()) {
        let e = &rig.eval;
        let x = rig.secret.public_key().unwrap().encrypt(&Values::new(&whole, 4.0)).unwrap();
        let square = e.square(&x).unwrap();
        assert_eq!(rig.secret.decrypt(&x).unwrap(), whole);
        assert_eq!(rig.secret.decrypt(&square).unwrap(), zip(&whole, &whole, |x, y| x * y));
        assert_eq!(
            rig.secret.decrypt(&e.rotate(&x, 1).unwrap()).unwrap(),
            [&whole[1..], &whole[..1]].concat()
        );
        assert_eq!(rig.secret.decrypt(&rig.encrypt(&[0.0; 4096], 1.0)).unwrap(), [0.0; 4096]);

        let inputs: Vec<_> = (0..32).map(|_| rig.encrypt(&whole, 4.0)).collect();
        let totals = rig.secret.decrypt_totals(&e.totals(&inputs).unwrap()).unwrap();
        assert!(totals.iter().all(|total| total.value == whole.iter().sum::<f64>()), "{totals:?}");
    }
}

#[test]
fn a_result_that_rounding_has_erased_is_refused() {
    for rig in rigs(&Parameters::fitting(2, 40, 1e18).unwrap(), &KeySet::new().products()) {
        let e = &rig.eval;
        let fourth = |x: &Ciphertext| e.square(&e.square(x)?);
        let loose = fourth(&rig.encrypt(&[1.0, 2.0, 3.0], 1e4)).unwrap();
        refused(rig.secret.decrypt(&loose), &["erased", "bounds nearer"]);
        refused(rig.secret.decrypt_complex(&loose), &["erased"]);
        refused(rig.secret.decrypt_within(&loose, 1.0), &["may be off"]);
        assert_eq!(rig.secret.decrypt_within(&loose, 1e6).unwrap(), [0.0; 3]);
        rig.check(e.mul_scalar(&loose, 0.0), &[0.0; 3], 0.0);
        refused(rig.secret.decrypt(&rig.encrypt(&[1e-9, 2e-9], 2e-9)), &["erased"]);

        // A long vector is judged whole, though its first ciphertext holds only zeros.
        let mut values = vec![0.0; rig.context().parameters().slots() + 1];
        let long =
            |values: &[f64]| rig.secret.decrypt_vector(&rig.secret.encrypt_vector(values, 1e4)?.map(fourth)?);
        refused(long(&values), &["erased"]);
        *values.last_mut().unwrap() = 1e4;
        assert!((long(&values).unwrap().last().unwrap() / 1e16 - 1.0).abs() < 1e-9);
    }
}
