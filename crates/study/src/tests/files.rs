//! Plans, study files, exports and mappings, as people write them.

use super::*;

fn table(text: &str) -> Table {
    Table::parse("export.csv", text.as_bytes(), &ReadOptions::default()).unwrap()
}

#[test]
fn a_study_file_survives_an_editor_but_no_change() {
    let study = Parties::new(plan(5), &cohort()).study;
    let resaved = study.text().replace("\n  ", "\r\n\t");
    assert_eq!(Study::parse(&resaved).unwrap().fingerprint(), study.fingerprint());
    for (from, to) in [
        ("\"min_count\": 5", "\"min_count\": 0"),
        ("party 1", "party 7"),
        ("party 1", "party1"),
        ("dose", "name"),
    ] {
        says(Study::parse(&study.text().replace(from, to)), "changed after");
    }
    let analyst = Identity::temporary("analyst").unwrap();
    says(Study::create(plan(5), study.sites()[..2].to_vec(), &analyst), "3 to 50 sites");
    says(Study::create(plan(5), [study.sites(), &study.sites()[..1]].concat(), &analyst), "of another party");
    assert!(
        consent(&study).contains("from 1 to 4 are withheld")
            && consent(&Parties::new(plan(0), &cohort()).study).contains("NOTHING IS WITHHELD")
    );
}

#[test]
fn a_wrong_plan_says_what_and_where() {
    for (variable, words) in [
        ("{ range = [0, 9], step = 1, mising = [0] }", "line 3: unknown field `mising`"),
        ("{ range = [0, 9] }", "has no step"),
        ("{ range = [9, 0], step = 1 }", "lower end first"),
        ("{ range = [0, nan], step = 1 }", "no proper range"),
        ("{ range = [0, 1e20], step = 1 }", "too fine"),
        ("{ range = [0, 1], step = 1 }", "list them as levels"),
        ("{ levels = [1, 1.0] }", "twice"),
        ("{ levels = ['yes', 'NA'] }", "missing cell"),
        ("{ levels = [\"a\\nb\"] }", "on one line"),
        (
            "{ levels = [1] }\n[[report]]\nanalysis = 'describe'\nby = 'y'",
            "analysis 1 of the report: the plan has no variable \"y\"",
        ),
    ] {
        says(Plan::parse(&format!("name = 'x'\n[variables]\nx = {variable}")), words);
    }
}

#[test]
fn a_mapping_brings_an_export_to_the_plan() {
    let text = "name = 'x'\n[variables]\nage = { range = [18, 100], step = 1, missing = [0] }\nsex.levels = ['F', 'M']\nsmokes.levels = ['no', 'yes']\nbmi = { range = [10, 80], step = 1 }";
    let plan = Plan::parse(text).unwrap();
    let clean = table("age,sex,smokes,bmi\n40,F,yes,\n0,m,no,\n,M,no,\n90,,yes,\n");
    let local = || table("Alter;G;smokes\n40;1;Yes\n0;2;No\nunbekannt;2;No\n>89;9;Yes\n");
    let mapping = "bmi.absent = true\n[age]\ncolumn = 'Alter'\nmissing = ['unbekannt']\ncodes = { '>89' = 90 }\n\
                   [sex]\ncolumn = 'G'\ncodes = { 1 = 'F', 2 = 'M' }\nmissing = [9]";
    let read = |table, mapping: &str| Rows::of(table, &plan, &Mapping::parse(mapping).unwrap());
    let clean = read(clean, "").unwrap();
    assert_eq!((clean.codes("sex"), clean.codes("smokes")), (&[0, 1, 1, u32::MAX][..], &[1, 0, 0, 1][..]));
    assert_eq!(read(local(), mapping).unwrap().digest(), clean.digest());

    let Err(Error::Export { problems, .. }) = read(local(), "age.column = 'Alter'\nsex.column = 'G'") else {
        panic!()
    };
    assert_eq!(problems[0], "line 4, column \"Alter\": \"unbekannt\" is not a number");
    assert_eq!(problems[2], "line 2, column \"G\": \"1\" is not one of the levels \"F\", \"M\"");
    assert!(problems[6].contains("no column \"bmi\""), "{problems:?}");
    says(
        read(table("age,sex,smokes,bmi\n17,F,no,20\n"), ""),
        "line 2, column \"age\": 17 is outside the range 18 to 100",
    );
    says(read(local(), "agee.column = 'Alter'"), "no variable \"agee\"");
}

#[test]
fn a_draft_fits_its_table_and_hides_its_extremes() {
    let text = |oldest: u32| {
        let line = |at: u32| {
            format!(
                "P{at},{},{},{},{},{}\n",
                oldest - at,
                f64::from(at) / 4.0 - 3.0,
                at % 3,
                ["F", "M \"\"x"][at as usize % 2],
                1_700_000_000 + at
            )
        };
        String::from("id,age,change (mm),grade,sex,stamp\n") + &String::from_iter((0..60).map(line))
    };
    let (written, notes) = draft("x", &table(&text(87))).unwrap();
    assert_eq!(written, draft("x", &table(&text(93))).unwrap().0);
    assert!(
        written.contains("grade = { levels = [0, 1, 2] }")
            && notes == ["left out \"id\": it has too many different values for a category"],
        "{written}{notes:?}"
    );
    let rows = Rows::of(table(&text(87)), &Plan::parse(&written).unwrap(), &Mapping::default()).unwrap();
    assert!(rows.warnings().is_empty() && rows.plan().variables.len() == 5, "{written}");
}

#[test]
fn a_missing_code_is_warned_of_until_it_is_declared() {
    let export = String::from("x\n999\n") + &String::from_iter((0..40).map(|at| format!("{}\n", 20 + at)));
    for (missing, warnings) in [("[0]", 1), ("[999]", 0)] {
        let plan = Plan::parse(&format!(
            "name = 'x'\nvariables.x = {{ range = [0, 1000], step = 1, missing = {missing} }}"
        ))
        .unwrap();
        assert_eq!(Rows::of(table(&export), &plan, &Mapping::default()).unwrap().warnings().len(), warnings);
    }
}

#[test]
fn thousands_beside_a_missing_code_are_never_read_as_decimals() {
    let plan = "name = 'x'\nvariables.w = { range = [0, 6000], step = 0.001, missing = ['pending'] }";
    let plan = Plan::parse(plan).unwrap();
    let read = |text: &str, decimal| {
        let mut options = ReadOptions::default();
        options.decimal = decimal;
        let table = Table::parse("export.csv", text.as_bytes(), &options).unwrap();
        Rows::of(table, &plan, &Mapping::default()).map(|rows| rows.digest())
    };
    let clean = read("id,w\n1,3250\n2,950.5\n3,\n", None).unwrap();
    for (export, mark) in
        [("id;w\n1;3.250\n2;950,5\n3;pending\n", ','), ("id,w\n1,\"3,250\"\n2,950.5\n3,pending\n", '.')]
    {
        says(read(export, None), "may be a decimal mark or group thousands");
        assert_eq!(read(export, Some(mark)).unwrap(), clean);
    }
    assert_eq!(read("id,w\n1,3.250\n2,pending\n", None).unwrap(), read("id,w\n1,3.25\n2,\n", None).unwrap());
}

#[test]
fn a_missing_code_may_be_named_by_its_value_label() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../tables/tests/reading/files/ward.dta");
    let read = |missing: &str| {
        let plan = format!("name = 'x'\nvariables.arm = {{ range = [0, 9], step = 1, missing = {missing} }}");
        Rows::read(file, &ReadOptions::default(), &Plan::parse(&plan).unwrap(), &Mapping::default()).unwrap()
    };
    let values = |missing| read(missing).numbers("arm").iter().filter(|value| !value.is_nan()).count();
    assert_eq!([values("[]"), values("[2]"), values("['Placebo']")], [4, 2, 2]);
}
