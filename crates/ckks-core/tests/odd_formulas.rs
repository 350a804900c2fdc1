//! Formulas in which terms cancel, vanish or lose their range to rounding, and those that divide by totals.

use ckks_core::formula::{Formula, FormulaPlan, Goal};
use ckks_core::internal::{encrypt_block, is_shift_invariant};
use ckks_core::{Context, DryRun, Engine, Evaluator, Result, SecretKey};

fn run(text: &str) -> Result<Vec<f64>> {
    let formula = Formula::parse(text)?;
    let column = |name: &String| match name.as_str() {
        "x" => [1.0, 2.0, 6.0],
        "tiny" => [1e-150, 2e-150, 6e-150],
        "four" => [4.0; 3],
        _ => [0.0; 3],
    };
    let columns: Vec<[f64; 3]> = formula.columns().iter().map(column).collect();
    let plan = formula.plan(&Goal::new(columns.iter().map(|x| x[0]..=x[2]).collect(), 3))?;
    let secret = SecretKey::generate(&Context::new(plan.plan.parameters.clone(), Engine::Native)?)?;
    let evaluator = Evaluator::new(secret.evaluation_keys(&plan.plan.keys)?);
    let block = encrypt_block(&plan, &secret, &columns.iter().map(|x| &x[..]).collect::<Vec<_>>(), 0)?;
    Ok(plan.decrypt(&secret, &plan.circuit().run(&evaluator, &[block])?)?.0)
}

#[test]
fn what_cancels_leaves_the_right_values_in_the_right_shape() {
    for (text, want) in [
        ("x - x", &[0.0; 3][..]),
        ("zero * zero", &[0.0; 3]),
        ("var(zero)", &[0.0]),
        ("std(four)", &[0.0]),
        ("0 * var(x) + x", &[1.0, 2.0, 6.0]),
        ("x^0 * mean(x)", &[3.0; 3]),
        ("var(x + 1e19)", &[7.0]),
        ("zero + var(x)", &[7.0; 3]),
        ("(x + 1e20 - 1e20)^2", &[1.0, 4.0, 36.0]),
    ] {
        let got = run(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let is_near = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-5 * want;
        assert!(got.len() == want.len() && got.iter().zip(want).all(is_near), "{text}: {got:?}");
    }
}

#[test]
fn a_term_that_underflows_is_named() {
    let message = run("1 + tiny^3").unwrap_err().to_string();
    assert!(message.contains("`tiny^3` is too near zero"), "{message}");
}

const X: [f64; 4] = [1.0, 2.0, 6.0, 3.0];
const W: [f64; 4] = [0.0, 1.0, 2.0, 1.0];

/// A plan for `x` within -8..8, or 0..8 if it has no negative value, and for `W` if the formula names it.
fn plan_with_totals(text: &str, x: &[f64; 4]) -> Result<FormulaPlan> {
    let formula = Formula::parse(text)?;
    let count = formula.columns().len();
    let low = if x.iter().any(|&x| x < 0.0) { -8.0 } else { 0.0 };
    let goal = Goal::new([low..=8.0, 0.0..=2.0][..count].to_vec(), 4);
    formula.plan(&goal.with_totals(&formula, &[&x[..], &W][..count])?)
}

#[test]
fn totals_whose_ranges_hold_zero_are_divided_by() -> Result<()> {
    let std = (14.0f64 / 3.0).sqrt();
    for (text, want) in [
        ("x / sum(x)", X.map(|x| x / 12.0).to_vec()),
        ("std(x) / mean(x)", vec![std / 3.0]),
        ("(mean(x*w) - mean(x) * mean(w)) / (std(x) * std(w))", vec![1.25 / std / (2.0f64 / 3.0).sqrt()]),
        ("log(sum(x)) + mean(x - 4)^-1", vec![12f64.ln() - 1.0]),
        ("sqrt(mean(x - w)) * var(x)^1.5", vec![2f64.sqrt() * std.powi(3)]),
        ("1 / (x + mean(x))", X.map(|x| 1.0 / (x + 3.0)).to_vec()),
    ] {
        let plan = plan_with_totals(text, &X)?;
        let run = DryRun::new(plan.plan.parameters.clone())?;
        let blocks = plan.encrypt(run.key(), &[&X[..], &W][..plan.circuit().inputs()])?;
        let (got, bound) = plan.decrypt(run.key(), &plan.circuit().run(run.evaluator(), &blocks)?)?;
        let is_near = |(got, want): (&f64, &f64)| (got - want).abs() <= bound;
        assert!(got.len() == want.len() && got.iter().zip(&want).all(is_near), "{text}: {got:?}");
    }
    Ok(())
}

#[test]
fn a_divisor_that_is_zero_is_named() {
    for (text, x, words) in [
        ("x / sum(x)", [0.0; 4], "`sum(x)` is zero"),
        ("x / sum(x)", [0.1, 0.2, -0.3, 0.0], "`sum(x)` is zero"),
        ("(x - mean(x)) / std(x)", [0.7; 4], "`std(x)` is zero"),
        ("log(mean(x) - 3)", X, "`mean(x) - 3` is zero"),
        ("log(mean(x) - 6)", X, "has no logarithm"),
        // Doubles make this variance 1, and its size would be wrong.
        ("x / var(x + 1e16)", [0.9, 0.9, 1.1, 0.9], "too near zero to tell"),
    ] {
        let message = plan_with_totals(text, &x).unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn a_plan_is_only_for_totals_of_its_sizes() -> Result<()> {
    let plan = plan_with_totals("x / sum(x)", &X)?;
    assert!(plan.bits_on(&[&[8.0, 0.0, 7.0, 0.5]])? >= 20.0);
    let message = plan.bits_on(&[&[8.0, 1.0, 7.0, 0.5]]).unwrap_err().to_string();
    assert!(message.contains("`sum(x)` within 8.0..16.0"), "{message}");
    Ok(())
}

#[test]
fn a_circuit_shows_only_the_sizes_that_it_needs() -> Result<()> {
    let same_sizes = [8.0, 3.0, 2.0, 2.9];
    let other_sizes = [0.0, 1.0, 1.5, 0.1];
    for (text, x, is_same) in [
        ("(x - mean(x)) / std(x)", same_sizes, true),
        ("(x - mean(x)) / std(x)", X.map(|x| x - 1.0), true),
        ("(x - mean(x)) / std(x)", other_sizes, false),
        ("std(x)", other_sizes, true),
        ("sum(x) / (1 + mean(x))", other_sizes, true),
        ("sum(x*w) / sum(w)", other_sizes, true),
    ] {
        let [a, b] = [plan_with_totals(text, &X)?, plan_with_totals(text, &x)?];
        assert_eq!(a.circuit() == b.circuit() && a.plan.spec == b.plan.spec, is_same, "{text}");
    }
    Ok(())
}

#[test]
fn a_dividend_is_narrowed_only_if_the_precision_needs_it() -> Result<()> {
    let formula = Formula::parse("mean((x - mean(x)) * (w - mean(w))) / (std(x) * std(w))")?;
    let columns = [X, W].map(|column| column.map(|x| x + 40.0));
    let columns = [&columns[0][..], &columns[1]];
    let mut goal = Goal::new(vec![32.0..=64.0; 2], 4).with_totals(&formula, &columns)?;
    let plan = formula.plan(&goal)?;
    assert!(plan.narrowed().len() > 2 && plan.bits_on(&columns)? >= 20.0, "{:?}", plan.narrowed());
    goal.bits = 6.0;
    assert_eq!(formula.plan(&goal)?.narrowed(), ["var(w)", "var(x)"]);
    Ok(())
}

#[test]
fn blocks_are_held_only_if_a_total_feeds_the_rows() -> Result<()> {
    for (text, streams) in [("sum(x*x) - mean(x)", true), ("x*x", true), ("sum(x*x * mean(x))", false)] {
        let mut goal = Goal::new(vec![0.0..=1.0], 12);
        goal.batch = Some(2);
        let plan = Formula::parse(text)?.plan(&goal)?;
        let run = DryRun::new(plan.plan.parameters.clone())?;
        let blocks = plan.encrypt(run.key(), &[&[0.5; 12]])?;
        let before = run.counts();
        let mut had_begun = false;
        let blocks = blocks.into_iter().map(Ok).inspect(|_| had_begun = run.counts() != before);
        plan.circuit().run_streamed(run.evaluator(), blocks)?;
        assert_eq!(had_begun, streams, "{text}");
    }
    Ok(())
}

#[test]
fn only_a_column_whose_shift_cancels_may_be_centred() {
    let is_invariant = |text| is_shift_invariant(&Formula::parse(text).unwrap(), 0);
    for text in ["(x - mean(x)) / std(x)", "(-x/3 + mean(x/3)) * y", "var(2*x + y)", "sum((x - mean(x))^3)"] {
        assert!(is_invariant(text), "{text}");
    }
    for text in
        ["x / std(x)", "std(x) / mean(x)", "var(x*y)", "var(1/x)", "x - sum(x)", "1e20*x + x - 1e20*x"]
    {
        assert!(!is_invariant(text), "{text}");
    }
}
