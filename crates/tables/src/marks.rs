//! Settles what `1,234` and `1.234` mean in each column, from the other numbers.

use messages::{Message, Remedy, Setting, quote};

use crate::cell::Mark;
use crate::error::Fault;
use crate::growing::Growing;
use crate::layout::Origin;

pub(crate) fn infer(
    columns: &mut [Growing],
    names: &[String],
    lines: &[usize],
    origin: Origin,
    warnings: &mut Vec<Message>,
) -> Result<(), Fault> {
    let used = |mark| columns.iter().any(|column| column.mark == Some(mark) && column.is_numeric());
    let (points, commas) = (used(Mark::Point), used(Mark::Comma));
    let shared = (points != commas).then_some(if points { Mark::Point } else { Mark::Comma });
    // Where commas separate cells, and in a sheet's text, a decimal comma is the exception.
    let csv = origin == Origin::Text { delimiter: b',' };
    let points_usual = csv || origin == Origin::Sheet;
    let semicolons = origin == Origin::Text { delimiter: b';' };
    let about_mark = |text| Message::new(text, &[Remedy::Set(Setting::Decimal)]);

    for (column, name) in columns.iter_mut().zip(names) {
        let by_custom =
            |mark| mark == Mark::Point && (csv || points && points_usual || !semicolons && !commas);
        let decimal = |own: Option<Mark>, mark| own.or(by_custom(mark).then_some(Mark::Point)).or(shared);
        let ambiguous = |number: &str, mark: Mark| {
            about_mark(format!(
                "in {number:?} of column {}, {:?} may be a decimal mark or group thousands; name '.' or ',' as the \
                 decimal mark",
                quote(name),
                mark.symbol()
            ))
        };
        if column.unwanted || !column.is_numeric() {
            // Beside text, 250.001 may be a code, so it stays as it is unless someone asks for the numbers.
            let unsettled = [Mark::Point, Mark::Comma]
                .into_iter()
                .filter(|&mark| decimal(column.mark, mark) != Some(mark));
            let doubt = unsettled.flat_map(|mark| Some((column.first_doubt(mark)?, mark))).next();
            column.stored.doubt = doubt.map(|((row, number), mark)| (lines[row], ambiguous(&number, mark)));
            column.mark = None;
            continue;
        }
        if column.mark == Some(Mark::Comma) && (points || points_usual) {
            warnings.push(about_mark(format!(
                "column {}: commas are read as decimal marks; if they are not, name '.' as the mark",
                quote(name)
            )));
        }
        for mark in [Mark::Point, Mark::Comma] {
            let Some((row, number)) = column.first_doubt(mark) else { continue };
            let (line, name, symbol) = (lines[row], quote(name), mark.symbol());
            let decimal = decimal(column.mark, mark);
            if decimal == Some(mark) {
                // A sheet would have stored a plain decimal as a number.
                if column.mark.is_none()
                    && (shared == Some(mark.other()) || origin == Origin::Sheet && mark == Mark::Point)
                {
                    warnings.push(about_mark(format!(
                        "column {name}: the point of {number:?} in line {line} is read as a decimal mark; if it \
                         groups thousands, name ',' as the decimal mark"
                    )));
                }
                continue;
            }
            if decimal.is_none() || decimal != shared || by_custom(mark) {
                return Err(Fault::at(line, ambiguous(&number, mark)));
            }
            column.mark = decimal;
            warnings.push(about_mark(format!(
                    "column {name}: {number:?} in line {line} is read as {}; if that is wrong, name {symbol:?} as \
                     the decimal mark",
                    number.replace(symbol, "")
                )));
        }
    }
    Ok(())
}
