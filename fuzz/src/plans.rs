//! Plans, mappings and study files, each put to use on one export.

use study::{Mapping, Plan, Question, ReadOptions, Rows, Study, Table};

use crate::Target;

const PLAN: &str = r#"name = "ward"
min_count = 3

[variables]
age = { range = [0, 120], step = 1, missing = [999] }
days = { range = [0, 400], step = 0.5 }
died = { levels = [0, 1] }
sex = { levels = ["F", "M"], missing = ["unknown"] }

[[report]]
analysis = "describe"
by = "sex"
where = "age >= 30"

[[report]]
analysis = "crosstab"
row = "sex"
column = "died"

[[report]]
analysis = "glm"
formula = "(died == 1) ~ age * sex"
family = "binomial"

[[report]]
analysis = "km"
time = "days"
event = "died == 1"
by = "sex"

[[report]]
analysis = "cox"
time = "days"
event = "died == 1"
terms = "age + sex"
"#;
const MAPPING: &str =
    "days.absent = true\n[sex]\ncolumn = 'died'\ncodes = { 0 = 'F', 1 = 'M' }\nmissing = [9]\n";

/// Rows, and the plan that they were checked against.
pub type Checked = (Rows, Plan);

pub fn export() -> Table {
    let row = |at: usize| {
        format!("{},{}.5,{},{}\n", 20 + at * 7 % 60, at * 13 % 90, at % 3 % 2, ["F", "M"][at % 2])
    };
    let text = String::from("age,days,died,sex\n") + &String::from_iter((0..48).map(row));
    Table::parse("export.csv", text.as_bytes(), &ReadOptions::default()).unwrap()
}

pub fn rows() -> Checked {
    let plan = Plan::parse(PLAN).unwrap();
    (Rows::of(export(), &plan, &Mapping::default()).unwrap(), plan)
}

/// Words a question as a site would show it, and answers it.
pub fn answer(question: &Question, (rows, plan): &Checked) -> bool {
    question.check(plan).is_ok() && !question.to_string().is_empty() && question.in_plaintext(rows).is_ok()
}

pub fn target() -> Target {
    let (export, (_, usual)) = (export(), rows());
    Target::new([PLAN, MAPPING], move |input| {
        let text = String::from_utf8_lossy(input);
        let _ = Study::parse(&text).map(|study| study::consent(&study));
        if let Ok(mapping) = Mapping::parse(&text) {
            return Rows::of(export.clone(), &usual, &mapping).is_ok();
        }
        let Ok(plan) = Plan::parse(&text) else { return false };
        let Ok(rows) = Rows::of(export.clone(), &plan, &Mapping::default()) else { return false };
        let checked = (rows, plan);
        checked.1.report().iter().filter(|question| !answer(question, &checked)).count() == 0
    })
}
