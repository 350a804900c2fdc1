//! Model formulas: their terms, their design matrices, and what is refused.

use proptest::prelude::*;
use tables::{ModelFormula, Response, Variable};

type Rows = Vec<Option<(Vec<f64>, Response)>>;

/// The columns' names, and the first `rows` of three.
fn design(text: &str, rows: usize) -> Result<(String, Rows), String> {
    let levels = Vec::from_iter((1..=40).map(|level| level.to_string()));
    let find = |name: &str| {
        Some(match name {
            "y" => Variable::Numbers(&[5.0, 0.0, 7.0][..rows]),
            "age" | "cp=2" => Variable::Numbers(&[50.0, 60.0, f64::NAN][..rows]),
            "huge" | "vast" => Variable::Numbers(&[1e200, 1.0, 1.0][..rows]),
            "sex" => Variable::Categories { levels: &levels[..2], codes: &[1, 0, 1][..rows] },
            "cp" => Variable::Categories { levels: &levels[..3], codes: &[2, Variable::MISSING, 1][..rows] },
            "site" | "ward" => Variable::Categories { levels: &levels, codes: &[0, 1, 2][..rows] },
            _ => return None,
        })
    };
    let design = text
        .parse::<ModelFormula>()
        .and_then(|formula| tables::Design::new(&formula, find))
        .map_err(|error| error.text)?;
    let row = |row| {
        let mut values = vec![0.0; design.names().len()];
        Ok(design.row(row, &mut values).map_err(|error| error.text)?.map(|response| (values, response)))
    };
    Ok((design.names().join(" "), (0..design.rows()).map(row).collect::<Result<_, String>>()?))
}

#[test]
fn terms_are_those_of_r() {
    for (text, names) in [
        ("y ~ age + cp", "age cp=2 cp=3"),
        ("age:sex + sex + age + 1", "sex=2 age age:sex=2"),
        ("y ~ cp * sex + sex:cp", "cp=2 cp=3 sex=2 cp=2:sex=2 cp=3:sex=2"),
        ("~ (age + log(y)) * factor(sex)", "age log(y) sex=2 age:sex=2 log(y):sex=2"),
        // With no main effect to stand for the first level, each level has a slope.
        ("y ~ sex + age:sex", "sex=2 age:sex=1 age:sex=2"),
        ("y ~ sex + sex:cp", "sex=2 sex=1:cp=2 sex=2:cp=2 sex=1:cp=3 sex=2:cp=3"),
        ("y ~ age:age", "age"),
        ("y ~ 1", ""),
    ] {
        assert_eq!(design(text, 0), Ok((names.into(), Vec::new())), "{text}");
    }
}

#[test]
fn a_row_has_values_only_if_it_is_complete() {
    let row = |values: &[f64], outcome, offset| Some((values.to_vec(), Response { outcome, offset }));
    for (text, rows) in [
        ("y ~ age * sex", [row(&[50.0, 1.0, 50.0], 5.0, 0.0), row(&[60.0, 0.0, 0.0], 0.0, 0.0), None]),
        (
            "sex ~ cp + offset(log(y))",
            [row(&[0.0, 1.0], 1.0, 5f64.ln()), None, row(&[1.0, 0.0], 1.0, 7f64.ln())],
        ),
        ("(cp == 3 or age < 0) ~ y", [row(&[5.0], 1.0, 0.0), None, None]),
        ("(cp == 3 or age > 0) ~ y", [row(&[5.0], 1.0, 0.0), row(&[0.0], 1.0, 0.0), None]),
        ("log(age) ~ 1", [row(&[], 50f64.ln(), 0.0), row(&[], 60f64.ln(), 0.0), None]),
    ] {
        assert_eq!(design(text, 3).unwrap().1, rows, "{text}");
    }
    assert!(design("age ~ log(y)", 3).unwrap_err().contains("\"y\" is zero or less"));
    assert!(design("log(y) ~ age", 3).unwrap_err().contains("\"y\" is zero or less"));
    assert!(design("huge:vast", 3).unwrap_err().contains("\"huge:vast\" overflows"));
}

#[test]
fn a_refusal_names_the_place_and_the_remedy_even_without_rows() {
    let deep = "(".repeat(1_000);
    for (text, words) in [
        ("y ~", "at its end: expected a name"),
        ("y ~ .", "name each"),
        ("y ~ age - 1", "not even the intercept"),
        ("y ~ 0 + age", "expected a name"),
        ("y ~ age sex", "at character 9"),
        ("y > 0 ~ age", "condition in brackets"),
        ("(y = 0) ~ age", "write =="),
        ("y ~ sqrt(age)", "log and factor"),
        ("y ~ log(age + 1)", "takes one name"),
        ("y ~ age:offset(y)", "log and factor"),
        ("y ~ age + y", "both sides"),
        ("y ~ factor(cp) + cp:age", "one form"),
        ("y ~ a*b*c*d*e*f*g*h*i*j*k*l", "200 terms"),
        (&deep, "nested"),
        ("y ~ weight", "no variable \"weight\""),
        ("y ~ log(cp)", "needs numbers"),
        ("y ~ factor(age)", "no levels"),
        ("cp ~ age", "3 levels, not two"),
        ("y ~ site * ward", "past 1000 columns"),
        ("y ~ cp + `cp=2`", "two terms are called \"cp=2\""),
    ] {
        let error = design(text, 0).unwrap_err();
        assert!(error.contains(words), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 2_000, ..Default::default()
    })]

    #[test]
    fn what_is_shown_parses_back(
        text in r"(y ~ |\(y > 1 or cp == '~'\) ~ |log\(y\) ~ )?((age|cp|log|`a b`|log\(age\)|C\(sex\)|\(age\+cp\)|offset\(y\)|1|\PC)[+*:]){0,4}age"
    ) {
        match text.parse::<ModelFormula>() {
            Ok(formula) => prop_assert_eq!(formula.to_string().parse(), Ok(formula)),
            Err(error) => prop_assert!(!error.text.contains(char::is_control)),
        }
    }
}
