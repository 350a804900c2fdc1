//! Text tables as people save them.

use crate::{assert_says, numbers, options, read, read_with, refusal, refused, warnings};
use tables::{Kind, ReadOptions, Table, spreadsheet_safe};

const CLEAN: &str = "id,größe,dose\nA,1.5,1200\nB,-2.25,\nC,3,7\n";

#[test]
fn every_way_of_saving_gives_the_clean_table() {
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " ,\u{A0}"),
        CLEAN.replace("-2.25", "−2.25").replace("1200", "\"1,200\""),
        CLEAN.replace("1200", "'1200").replace("1.5", "=\"1.5\""),
        CLEAN.replace("dose\n", "dose\n,cm,mg\n"),
        CLEAN.replace(",\n", ",#DIV/0!\n"),
        CLEAN.replace(",\n", ",\t?\n"),
        CLEAN.replace(",\n", ",None\n"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\", \""))).collect(),
        format!("\u{FEFF}{CLEAN}\u{1A}"),
        format!("Report, March\n\n{CLEAN}\n,,\n"),
        format!("Report,,\nPatients,3\n,,\n{CLEAN}"),
        format!("# made today\n# by hand\n{CLEAN}"),
        format!("Who,Values,\n{CLEAN}"),
        format!("{CLEAN}Total,2.25,1207\n"),
        format!("sep=;\n{german}"),
        german.replace("1200", "1.200"),
        german.replace("1200", "1\u{202F}200,0"),
    ];
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let encoded = [
        utf16(&format!("\u{FEFF}{CLEAN}"), u16::to_le_bytes),
        utf16(&format!("\u{FEFF}{CLEAN}"), u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        format!("Export März\r\n\r\n{german}").chars().map(|c| c as u8).collect(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let (table, shown) = (read(&bytes), String::from_utf8_lossy(&bytes));
        assert_eq!(table.names(), ["id", "größe", "dose"], "{shown:?}");
        assert_eq!(numbers(&table), "größe=[1.5, -2.25, 3.0] dose=[1200.0, NaN, 7.0]", "{shown:?}");
        assert_eq!(table.labels("id").unwrap().values, ["A", "B", "C"], "{shown:?}");
    }
    assert!(read(CLEAN).warnings().is_empty());
}

#[test]
fn what_is_left_out_or_inferred_is_reported() {
    for (text, warning) in [
        ("Report\na,b\n1,2\n", "Report"),
        ("a,b\nkg,cm\n1,2\n3,4\n", "units"),
        ("a,b\nx,2\ny,3\nTotal,5\n", "left out as a summary"),
        ("a,b\nx,2\ny,3\nTotal,4\n", "read as data"),
        ("a,b\n1,#REF!\n2,3\n", "line 2"),
        ("a,b\n1,-\n2,3\n", "\"-\" is read as missing"),
        ("a;b\n1,5;1.200\n", "read as 1200"),
        ("a,b\n1,\"\n2,x\n3,\"\n", "lines 2 to 4"),
        ("5,6\n7,8\n", "set header"),
    ] {
        assert_says(warnings(&read(text)), &[warning]);
    }
}

#[test]
fn data_rows_are_not_taken_for_titles_units_or_totals() {
    for (text, rows) in [
        ("1,,,\n1,2,3,5\n4,5,6,8\n", 3),
        ("a,b,c,d\n1,,,\n1,2,3,4\n", 2),
        ("a,b\n<5,<3\n1,2\n3,4\n", 3),
        ("a,b\nrefused,refused\n1,2\n3,4\n", 3),
        ("kind,n\ntotal,1\npartial,2\ntotal,9\n", 3),
        ("id,n\n#1,1\n#2,2\n", 2),
        ("x,NA\ny,1\nz,2\n", 3),
        ("no,left\nyes,left\nno,right\n", 3),
        (",x\n0,5\n1,6\n", 2),
        (",x,y\nA,low,high\nB,1,2\nC,3,4\n", 3),
        ("id,sex,note,n\nP1,f,,\nP2,m,late,4\n", 2),
    ] {
        assert_eq!(read(text).rows(), rows, "{text:?}");
    }
}

#[test]
fn ambiguous_files_name_the_setting_that_settles_them() {
    let doubtful = "a;b\nx;1,234\ny;2,500\n";
    refused(doubtful, &["line 2", "1,234", "set decimal"]);
    assert_eq!(numbers(&read_with(doubtful, |o| o.decimal = Some(','))), "b=[1.234, 2.5]");
    assert_eq!(numbers(&read_with(doubtful, |o| o.decimal = Some('.'))), "b=[1234.0, 2500.0]");
    refused("a;b\nx;1.234\n", &["1.234", "set decimal"]);
    refused("a,b\nx,1.025\ny,\"1,5\"\n", &["1.025", "set decimal"]);
    assert_eq!(numbers(&read("a;b\nx;1,234\ny;0,5\n")), "b=[1.234, 0.5]");
    assert_eq!(numbers(&read("a,b\nx,1.234\n")), "b=[1.234]");

    for lone in ["kg\n71,5\n80,25\n", "kg\n71,5\n80\n66\n"] {
        refused(lone, &["line 2", "set decimal"]);
        assert_eq!(read_with(lone, |o| o.decimal = Some(',')).column("kg").unwrap().values[0], 71.5);
    }

    refused("A,<5\nB,7\nC,8\n", &["line 1", "set header"]);
    let years = "ward,2023,2024\nA,5,7\nB,6,8\n";
    refused(years, &["line 1", "set header"]);
    assert_eq!(read_with(years, |o| o.header = Some(true)).names(), ["ward", "2023", "2024"]);
    assert_eq!(read_with(years, |o| o.header = Some(false)).rows(), 3);
}

#[test]
fn options_override_what_is_inferred() {
    assert_eq!(numbers(&read_with("x,y\n\"\na,b\n1,2\n", |o| o.skip_rows = Some(2))), "a=[1.0] b=[2.0]");
    assert_eq!(numbers(&read_with("a:b\n1:2\n", |o| o.delimiter = Some(':'))), "a=[1.0] b=[2.0]");
    assert_eq!(read_with(b"\xE2\xE5\xF1\n1\n", |o| o.encoding = Some("cp1251".into())).names(), ["вес"]);
    for (options, remedy) in [
        (options(|o| o.delimiter = Some('é')), "set delimiter"),
        (options(|o| o.decimal = Some(';')), "set decimal"),
        (options(|o| o.encoding = Some("morse".into())), "set encoding"),
        (options(|o| o.skip_rows = Some(9)), "lower skip_rows"),
        (options(|o| o.sheet = Some("1".into())), "unset sheet"),
    ] {
        assert_says(refusal(CLEAN.as_bytes(), &options), &[remedy]);
    }
}

#[test]
fn broken_files_are_refused_with_their_line() {
    refused("a,b,c\r1,2,3\r4,5,6\r7,8", &["t.csv, line 4", "expected 3", "found 2"]);
    refused("a,b,c\n1,2,3\n4,5,6,\n7,8,9\n", &["line 3", "found 4"]);
    refused("a,b\n1,2,3\n4,5,6\n", &["line 2", "found 3"]);
    refused("1,2\n3,4,5\n6,7,8\n", &["line 1", "found 2"]);
    refused("a,b\n1,\"x\n2,y\n", &["line 2", "quote"]);
    refused("a;b\n1;\"x\n2;\"y\"\n", &["line 2", "quote"]);
    refused("a,b\n", &["no data"]);
    refused("", &["empty"]);
    refused(b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR", &["binary"]);
    refused(b"\xD0\xCF\x11\xE0", &["xls", "damaged"]);
    refused(format!("a,b\n{}\0\0", "1,2\n".repeat(2000)), &["line 2002", "binary"]);
    refused("a,".repeat(100_001), &["100000 columns"]);
    refused(format!("a\n{}", "x".repeat((1 << 20) + 1)), &["line 2", "1 MiB"]);
    refused("x".repeat(17 << 20), &["16 MiB"]);

    let folder = tempfile::tempdir().unwrap();
    assert_says(Table::read(folder.path(), &ReadOptions::default()).unwrap_err(), &["folder"]);
    assert_says(Table::read(folder.path().join("no.csv"), &ReadOptions::default()).unwrap_err(), &["no.csv"]);
}

#[test]
fn a_stray_cell_is_quoted_with_its_row() {
    for stray in ["1.99.", "inf", "1e999", "<5", "1,5", "12%", "1 2"] {
        let table = read(format!("a;b\n1;2.5\n\n2;{stray}\n3;4\n4;5\n"));
        assert_says(&table.numeric().1[0].reason, &[stray, "line 4"]);
        assert_says(table.column("b").unwrap_err(), &[stray, "line 4"]);
    }
    assert_says(read(CLEAN).column("Dose ").unwrap_err(), &["did you mean \"dose\""]);
}

#[test]
fn names_are_unique_and_lines_are_the_files() {
    let table = read(",a,a,a_2,\"b\r\nc\",,Na\r\n1,2,3,4,\"say \"\"x\"\"\",,5\r\n\r\n6,7,8,9,\"Y\" z,,1\r\n");
    assert_eq!(table.names(), ["column_1", "a", "a_3", "a_2", "b c", "Na"]);
    assert_eq!(table.labels("b c").unwrap().values, ["\"Y\" z", "say \"x\""]);
    assert_eq!([table.line(0), table.line(1)], [3, 5]);
}

#[test]
fn labels_sort_numbers_then_text() {
    let labels = read("g,n\n10,1\nb ,1\n2.0,1\nNA,1\n2,1\nNone,1\nA,1\n").labels("g").unwrap();
    assert_eq!(labels.values, ["2", "10", "A", "b", "None"]);
    assert_eq!(labels.rows, [Some(1), Some(3), Some(0), None, Some(0), Some(4), Some(2)]);
    assert_eq!(
        [labels.position("2.0"), labels.position("a"), labels.position("c")],
        [Some(0), Some(2), None]
    );
    assert_says(read("id\n9007199254740993\n").labels("id").unwrap_err(), &["too long"]);
}

fn random(state: &mut u64) -> u64 {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    *state
}

#[test]
fn floats_come_back_exactly_from_a_long_file() {
    let mut seed = 1;
    let values: Vec<f64> =
        (0..50_000).map(|_| f64::from_bits(random(&mut seed))).filter(|x| x.is_finite()).collect();
    let rows: String =
        values.iter().map(|x| format!("{x:e};{}\r\n", format!("{x:e}").replace('.', ","))).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("a;b\r\n{rows}")).unwrap();
    let table = Table::read(&file, &ReadOptions::default()).unwrap();
    assert!(table.column("a").unwrap().values == values && table.column("b").unwrap().values == values);
    assert_eq!(table.line(values.len() - 1), values.len() + 1);
}

#[test]
fn short_decimals_are_rounded_as_rust_rounds_them() {
    let mut seed = 3;
    let mut spell = |at: usize| {
        let digits = (random(&mut seed) % 10u64.pow(1 + at as u32 % 17)).to_string();
        let (whole, fraction) = digits.split_at(1 + random(&mut seed) as usize % digits.len());
        format!("{}{whole}.{fraction}", ["", "-"][at % 2])
    };
    let cells = Vec::from_iter((0..20_000).map(&mut spell));
    let want = Vec::from_iter(cells.iter().map(|cell| cell.parse::<f64>().unwrap()));
    assert!(read(format!("x\n{}", cells.join("\n"))).column("x").unwrap().values == want);
}

#[test]
fn any_text_gives_an_error_or_a_sound_table() {
    let pieces = [
        ",", ",", ";", "\t", "\n", "\n", "\r", "\"", "'", " ", "1", "234", ".", "-", "e", "é", "#", "NA",
        "Total",
    ];
    let (mut seed, mut tables) = (2, 0);
    for _ in 0..10_000 {
        let text: String =
            (0..random(&mut seed) % 24).map(|_| pieces[random(&mut seed) as usize % pieces.len()]).collect();
        let Ok(table) = Table::parse("t", text.as_bytes(), &ReadOptions::default()) else { continue };
        tables += 1;
        assert!(table.rows() > 0, "{text:?}");
        for column in table.numeric().0 {
            assert!(
                column.values.len() == table.rows() && !column.values.iter().any(|x| x.is_infinite()),
                "{text:?}"
            );
        }
    }
    assert!(tables > 500);
}

#[test]
fn columns_in_memory_are_checked() {
    let make = |name: &str, values| {
        Table::from_columns("t", vec![("a".into(), vec![1.0, 2.0]), (name.into(), values)])
    };
    assert_eq!(numbers(&make("b", vec![f64::NAN, 3.0]).unwrap()), "a=[1.0, 2.0] b=[NaN, 3.0]");
    assert_says(make("b", vec![1.0]).unwrap_err(), &["\"b\" has 1 values"]);
    assert_says(make("b", vec![1.0, f64::INFINITY]).unwrap_err(), &["infinite in row 2"]);
    assert_says(make("a", vec![1.0, 2.0]).unwrap_err(), &["twice"]);
}

#[test]
fn formulas_stay_text() {
    for text in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-inf"] {
        assert_eq!(spreadsheet_safe(text), format!("'{text}"));
    }
    for text in ["", "age", "-1.5", "a=b"] {
        assert_eq!(spreadsheet_safe(text), text);
    }
}

#[test]
fn a_long_table_keeps_every_row_in_order_and_reports_its_first_fault() {
    const ROWS: usize = 20_000;
    // Every row calls itself a total, so one is held back at the end of each batch.
    let rows = |count| String::from_iter((0..count).map(|row| format!("total,{row},1,2,3,{}\n", ROWS - row)));
    let table = read(format!("kind,up,a,b,c,down\n{}", rows(ROWS)));
    assert_eq!(table.column("up").unwrap().values, Vec::from_iter((0..ROWS).map(|row| row as f64)));
    assert_eq!(table.column("down").unwrap().values, Vec::from_iter((1..=ROWS).rev().map(|row| row as f64)));
    assert_eq!(table.line(ROWS - 1), ROWS + 1);
    for between in [0, ROWS] {
        let text = format!("kind,up,a,b,c,down\n{}short,1\n{}\"open\n", rows(ROWS), rows(between));
        refused(text, &["20002", "found 2"]);
    }
}

#[test]
fn rows_that_are_kept_have_their_lines_and_kinds() {
    let table = read("n,ill,day,ward\n1,TRUE,1970-01-02,A\n2,FALSE,1970-01-03,B\n3,TRUE,1970-02-01,C\n");
    let table = table.keep_rows(&[false, true, true]).unwrap();
    let kinds = table.names().into_iter().map(|name| table.kind(name).unwrap());
    assert_eq!(Vec::from_iter(kinds), [Kind::Number, Kind::Boolean, Kind::Date, Kind::Text]);
    assert_eq!(numbers(&table), "n=[2.0, 3.0] ill=[0.0, 1.0]");
    assert_eq!(table.column("day").unwrap().values, [2.0, 31.0]);
    assert_eq!(table.labels("ward").unwrap().values, ["B", "C"]);
    assert_eq!(table.line(0), 3);
    assert_says(table.keep_rows(&[false, false]).unwrap_err(), &["no row"]);
}

#[test]
fn a_short_first_line_above_a_table_with_no_header_is_no_header_of_row_names() {
    let text = b"\xef\xbb7\x8c\x9a\x8f\xc2\xc4\xf2\xf5/Gewicht$Datum;Anteil\r\n\
        0.2347 \x8b31.01.2240;12 Datum;Anteil\r\n0.2347 \x8b31.01. %\r\n";
    let table = Table::parse("table.csv", text, &ReadOptions::default()).unwrap();
    assert_eq!((table.names()[0], table.rows()), ("column_1", 2));
}
