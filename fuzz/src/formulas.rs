//! Conditions, model formulas and the formulas of `eval`.

use ckks_core::formula::Formula;
use tables::{Condition, ModelFormula};

use crate::{Target, plans};

const SEEDS: [&str; 7] = [
    r#"age >= 55 and (sex == "F" or not `days` < 1.5e1)"#,
    r#"died != 0 or sex != "\u{4d}" and age > days"#,
    "died ~ age * sex + log(days) + offset(age)",
    "(age >= 50) ~ (days + age):factor(died) + C(sex)",
    "mean(weight / (height/100)^2)",
    "sum(x*w) / sum(w) - sqrt(abs(-x)) + sigmoid(2.5e-1 * y)",
    "(x - mean(x)) / std(x) + exp(log(y))",
];

pub fn target() -> Target {
    let export = plans::export();
    Target::new(SEEDS, move |input| {
        let text = String::from_utf8_lossy(input);
        // A site approves the text that is printed, so that must mean the same.
        let condition = text.parse().inspect(|condition: &Condition| {
            assert_eq!(condition.to_string().parse().as_ref(), Ok(condition));
            let _ = export.truth(condition);
        });
        let model = text.parse().inspect(|formula: &ModelFormula| {
            assert_eq!(formula.to_string().parse().as_ref(), Ok(formula));
            let _ = export.expand(formula, &Default::default(), &[0, 1, 2]);
        });
        condition.is_ok() | model.is_ok() | Formula::parse(&text).is_ok()
    })
}
