//! Tables as text, in any layout and encoding.

use tables::{ReadOptions, Table};

use crate::Target;

const SEEDS: [&[u8]; 7] = [
    b"id,age,sex,note\n1,61,F,\"a \"\"quoted\"\"\nline\"\n2,NA,M,\n3,-4.5e1,F,<5\n",
    b"\xef\xbb\xbfsep=;\r\nGewicht;Datum;Anteil\r\n1.234,5;31.01.2024;12 %\r\n950,25;01.02.2024 13:05;7 %\r\n",
    b"Ward report\n\nname\tcode\tseen\nJos\xe9\t042\t2024-01-31T10:00:00Z\nAnn\t0042\t2024-02-01\nTotal\t84\t\n",
    b"\xff\xfea\0,\0b\0\n\x001\0,\0T\0R\0U\0E\0\n\x002\0,\0F\0A\0L\0S\0E\0\n\0",
    b"# comment\n 1.5   2  3\n-99  .  4\n7 8 9\n",
    b"a|b|a\n$1,200.00|#DIV/0!|=\"007\"\n(35)|3|x\n",
    b"\"\",\"x\",\"when\"\r\"1\",999,1/2/24\r\"2\",20,13/2/24\r",
];

pub fn target() -> Target {
    Target::new(SEEDS, |input| {
        let Ok(table) = Table::parse("table.csv", input, &ReadOptions::default()) else { return false };
        for column in table.numeric().0 {
            assert_eq!(column.values.len(), table.rows());
            assert!(!column.values.iter().any(|value| value.is_infinite()));
        }
        for labels in table.names().into_iter().flat_map(|name| table.labels(name)) {
            assert_eq!(labels.rows.len(), table.rows());
            assert!(labels.rows.iter().flatten().all(|&place| place < labels.values.len()));
        }
        true
    })
}
