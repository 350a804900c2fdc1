//! Conditions: what they mean, how they are shown, and what is refused.

use proptest::prelude::*;
use tables::{Condition, Variable};

const NAN: f64 = f64::NAN;
const GAP: u32 = Variable::MISSING;

/// The truth of `text` on the first `rows` of four, as T, F and ?.
fn on_rows(text: &str, rows: usize) -> Result<String, String> {
    let levels = |levels: &[&str]| levels.iter().map(|&level| level.to_owned()).collect::<Vec<_>>();
    let sexes = levels(&["F", "M"]);
    let pains = levels(&["1", "2", "10"]);
    let diagnoses = levels(&["42", "042", "V300"]);
    let arms = [(1.0, "drug".to_owned()), (2.0, "placebo".to_owned())];
    let find = |name: &str| {
        Some(match name {
            "age" => Variable::Numbers(&[50.0, 60.0, NAN, -1.5][..rows]),
            "wt.loss" | "heart rate" => Variable::Numbers(&[1.0, 70.0, 0.0, NAN][..rows]),
            "arm" => Variable::Labelled { numbers: &[1.0, 2.0, 3.0, NAN][..rows], labels: &arms },
            "short" => Variable::Numbers(&[1.0]),
            "seen" => Variable::Dates(&[18_262.0, 18_262.75, 18_263.0, NAN][..rows]),
            "sex" => Variable::Categories { levels: &sexes, codes: &[0, 1, 1, GAP][..rows] },
            "cp" => Variable::Categories { levels: &pains, codes: &[2, 1, GAP, 0][..rows] },
            "icd" => Variable::Categories { levels: &diagnoses, codes: &[0, 1, 2, 1][..rows] },
            _ => return None,
        })
    };
    let truth = text.parse::<Condition>().and_then(|condition| tables::truths(&condition, find));
    let letter = |holds: &Option<bool>| holds.map_or('?', |holds| if holds { 'T' } else { 'F' });
    Ok(truth.map_err(|error| error.text)?.iter().map(letter).collect())
}

#[test]
fn rows_are_true_false_or_unknown() {
    for (text, truth) in [
        ("age >= 60", "FT?F"),
        ("60 > age", "TF?T"),
        ("age<-1", "FF?T"),
        ("age != 5e+1", "FT?T"),
        ("not age == 50", "FT?T"),
        ("age > 55 or sex == 'M'", "FTT?"),
        ("age > 55 and sex == \"M\"", "FT?F"),
        ("age == 50 or age == 60 AND sex == 'M'", "TT?F"),
        ("(age == 50 or age == 60) and sex == 'M'", "FT?F"),
        ("`heart rate` > age", "FT??"),
        ("wt.loss == TRUE", "TFF?"),
        ("arm != 'drug'", "FTT?"),
        ("arm == 'placebo' or arm > 2", "FTT?"),
        ("cp > 2", "TF?F"),
        ("cp == 2.0", "FT?F"),
        ("cp != '10'", "FT?T"),
        ("cp < wt.loss", "FT??"),
        ("icd == 42", "TFFF"),
        ("icd == '042'", "FTFT"),
        ("icd != sex", "TTT?"),
        ("seen <= '2020-01-01'", "TTF?"),
        ("seen > '2020-01-01'", "FFT?"),
    ] {
        assert_eq!(on_rows(text, 4).as_deref(), Ok(truth), "{text}");
        assert_eq!(on_rows(text, 0).as_deref(), Ok(""), "{text}");
    }
}

#[test]
fn a_refusal_names_the_place_and_the_remedy_even_without_rows() {
    let deep = format!("{}age > 1", "not (".repeat(1_000));
    let long = "age>1 or ".repeat(1_000) + "age>1";
    for (text, words) in [
        ("", "at its end: expected a name"),
        ("age = 5", "at character 5, \"= 5\": write =="),
        ("age > 5 & sex == 'M'", "the words and, or, not"),
        ("1 < age < 5", "at character 9"),
        ("(age > 5", "a bracket is open"),
        ("sex == 'M", "not closed"),
        ("heart rate > 5", "backquotes"),
        ("'age' > 5", "neither side is a name"),
        ("icd == 042", "put a code or a date in quotes"),
        ("age > 1e999", "not a number"),
        ("sex == M", "put it in quotes"),
        ("cp == 9", "in cp == 9: \"cp\" has no such level; use one of \"1\", \"2\", \"10\""),
        ("sex != 'm'", "\"F\", \"M\""),
        ("arm == 'Drug'", "\"drug\", \"placebo\""),
        ("sex == 1", "\"F\", \"M\""),
        ("sex > 'F'", "no order"),
        ("icd > 1", "such as \"042\""),
        ("sex == age", "\"F\", \"M\""),
        ("age == '50'", "holds numbers"),
        ("seen > 2020", "holds dates"),
        ("seen > '2020-02-30'", "holds dates"),
        ("seen > '20-02-03'", "holds dates"),
        ("seen > age", "dates with dates"),
        ("age > short", "has 1 rows"),
        (&deep, "nested more than 32"),
        (&long, "longer than 10000"),
    ] {
        for rows in [0, 4] {
            let error = on_rows(text, rows).unwrap_err();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}

#[test]
fn the_canonical_form_is_plain() {
    let text = "((5<a) AND (`b`=='x\u{1b}\u{202e}\"' and NOT(`or`!=-0 or `c d`<=1e300))) or a>`é`";
    let condition: Condition = text.parse().unwrap();
    let shown = r#"a > 5 and b == "x\u{1b}\u{202e}\"" and not (`or` != 0 or `c d` <= 1e300) or a > é"#;
    assert_eq!(condition.to_string(), shown);
    assert_eq!(condition.names(), ["a", "b", "or", "c d", "é"]);
}

fn conditions() -> impl Strategy<Value = String> {
    let quoted = |mark: char| {
        any::<Vec<char>>().prop_map(move |chars| {
            format!(
                "{mark}{}{mark}",
                chars.iter().take(5).flat_map(|c| c.escape_unicode()).collect::<String>()
            )
        })
    };
    let number = prop::num::f64::NORMAL.prop_map(|number| format!("{number:e}"));
    let comparison = (quoted('`'), "==|!=|<=?|>=?", prop_oneof![quoted('`'), quoted('\''), number]);
    comparison.prop_map(|(a, b, c)| a + &b + &c).prop_recursive(4, 16, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|a| format!("not ({a})")),
            (inner.clone(), "and|or", inner).prop_map(|(a, join, b)| format!("({a}) {join} {b}")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn what_is_shown_parses_back(text in conditions()) {
        let condition: Condition = text.parse().unwrap();
        let shown = condition.to_string();
        prop_assert!(!shown.contains(|c: char| c.is_control() || ('\u{202a}'..='\u{202e}').contains(&c)), "{}", shown);
        prop_assert_eq!(shown.parse(), Ok(condition));
    }

    #[test]
    fn any_text_gives_rows_or_a_printable_error(text in r#"(age|cp|not| |[()<>=`'"\\u{}.e0-9é+-]|\PC|\x1b){0,12}"#) {
        match on_rows(&text, 4) {
            Ok(truth) => prop_assert_eq!(truth.len(), 4),
            Err(error) => prop_assert!(!error.contains(char::is_control)),
        }
    }
}
