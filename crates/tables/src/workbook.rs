//! Reads a sheet of an xlsx workbook, cell by cell, so that the range it claims costs nothing.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use crate::build::{self};
use crate::cell::{self, Cell};
use crate::error::Fault;
use crate::layout::Origin;
use crate::record::{Record, RecordReader};
use crate::{ReadOptions, Table};
use messages::{Message, Remedy, Setting, list, quote};

/// The limit on a workbook's size, packed or unpacked.
const MAX_BYTES: u64 = 256 << 20;
const SHEET_COLUMNS: u32 = 16_384;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(crate) fn read(input: impl Read, options: &ReadOptions) -> Result<Table, Fault> {
    let mut bytes = Vec::new();
    if input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    check_unpacked_size(&bytes)?;
    // calamine indexes and multiplies by numbers from the file.
    catch_unwind(AssertUnwindSafe(|| read_sheet(&bytes, options)))
        .unwrap_or_else(|_| Err(damaged("malformed")))
}

fn read_sheet(bytes: &[u8], options: &ReadOptions) -> Result<Table, Fault> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let (sheet, warning) = match &options.sheet {
        Some(wanted) => (find_sheet(&workbook.sheet_names(), wanted)?, None),
        None => choose_sheet(&mut workbook)?,
    };
    let mut rows = rows(&mut workbook, &sheet, options.skip_rows.unwrap_or(0))?;
    let mut table = build::table(&mut rows, Origin::Sheet, options)?;
    table.warnings.splice(..0, warning);
    Ok(table)
}

/// Checks the sizes that the archive states, which is quick, and then that they are true.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), Fault> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut left = MAX_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let size = part.size();
        left = left.checked_sub(size).ok_or_else(too_large)?;
        if io::copy(&mut part.take(size + 1), &mut io::sink()).map_err(damaged)? > size {
            return Err(damaged("a part is larger than it states"));
        }
    }
    Ok(())
}

fn too_large() -> Fault {
    Fault::file(format!(
        "the workbook unpacks to more than the limit of {} MiB; save it as CSV",
        MAX_BYTES >> 20
    ))
}

fn damaged(cause: impl Display) -> Fault {
    let cause = quote(&cause.to_string());
    Fault::file(format!(
        "this is not an xlsx workbook, or is damaged ({cause}); save it again as xlsx or CSV"
    ))
}

fn about_sheet(text: impl Into<String>) -> Message {
    Message::new(text, &[Remedy::Set(Setting::Sheet)])
}

fn find_sheet(names: &[String], wanted: &str) -> Result<String, Fault> {
    let by_name = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
    let by_position = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let unknown = || {
        Fault::file(about_sheet(format!("there is no sheet {}; name one of {}", quote(wanted), list(names))))
    };
    by_name.or_else(by_position).cloned().ok_or_else(unknown)
}

/// The first visible sheet with rows of numbers, or else with anything; and a warning if there was a choice.
fn choose_sheet(workbook: &mut Workbook) -> Result<(String, Option<Message>), Fault> {
    let (mut filled, mut numeric) = (Vec::new(), None);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let head = rows(workbook, &sheet.name, 0)?.head()?;
        let has_number = |row: &&Record| row.filled().any(|at| matches!(row.cell(at), Cell::Number(..)));
        if head.iter().filter(has_number).count() > 1 {
            numeric.get_or_insert(filled.len());
        }
        if !head.is_empty() {
            filled.push(sheet.name);
        }
    }
    if filled.is_empty() {
        return Err(Fault::file(about_sheet("the workbook's visible sheets are empty; name a hidden one")));
    }
    let sheet = filled.remove(numeric.unwrap_or(0));
    let warning = (!filled.is_empty()).then(|| {
        about_sheet(format!("sheet {} is read; for another, name it: {}", quote(&sheet), list(&filled)))
    });
    Ok((sheet, warning))
}

/// A cell's row and column, from 0, and its value.
type Placed<'a> = ((u32, u32), DataRef<'a>);

fn rows(workbook: &mut Workbook, sheet: &str, skip: usize) -> Result<impl RecordReader, Fault> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let next_cell = move || {
        while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
            match cell.value {
                _ if (cell.pos.0 as usize) < skip => {}
                DataRef::Empty if cell.formula.is_none() => {}
                DataRef::Empty => return Ok(Some((cell.pos, DataRef::SharedString(cell::ERROR)))),
                value => return Ok(Some((cell.pos, value))),
            }
        }
        Ok(None)
    };
    Ok(Rows { next_cell, ahead: None, ended: false, bytes: 0 })
}

struct Rows<'a, F> {
    next_cell: F,
    /// The first cell of the next row.
    ahead: Option<Placed<'a>>,
    ended: bool,
    /// The text so far. Shared strings can make it far longer than the file.
    bytes: u64,
}

impl<'a, F: FnMut() -> Result<Option<Placed<'a>>, Fault> + Send> RecordReader for Rows<'a, F> {
    fn next(&mut self, record: &mut Record) -> Result<bool, Fault> {
        record.reset(0);
        while !self.ended {
            let Some(((row, column), value)) =
                self.ahead.take().map_or_else(&mut self.next_cell, |c| Ok(Some(c)))?
            else {
                self.ended = true;
                break;
            };
            let line = row as usize + 1;
            if line > record.line {
                if !record.is_blank() {
                    self.ahead = Some(((row, column), value));
                    break;
                }
                record.reset(line);
            }
            if line < record.line || (column as usize) < record.len() || column >= SHEET_COLUMNS {
                return Err(damaged(format!("a cell of line {line} is out of place")));
            }
            self.bytes += place(record, column as usize, &value)? as u64;
            if self.bytes > MAX_BYTES {
                return Err(too_large());
            }
        }
        record.check_limits()?;
        Ok(!record.is_blank())
    }

    fn warnings(&self) -> Vec<Message> {
        Vec::new()
    }
}

/// Ends `record` with `value` in `column`. Gives the bytes that the row would have gained as CSV.
fn place(record: &mut Record, column: usize, value: &DataRef) -> io::Result<usize> {
    let (start, cells) = (record.bytes.len(), record.len());
    let (out, mut number) = (&mut record.bytes, None);
    match value {
        DataRef::Int(whole) => write!(out, "{whole}")?,
        DataRef::Float(value) => {
            number = value.is_finite().then_some(*value);
            write!(out, "{value}")?;
        }
        DataRef::SharedString(text) => write!(out, "{text}")?,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            write!(out, "{text}")?
        }
        DataRef::Bool(truth) => write!(out, "{}", if *truth { "TRUE" } else { "FALSE" })?,
        // As text, so that no one averages day numbers, or a "1.5" that Excel took for the first of May.
        DataRef::DateTime(time) if time.is_duration() || !(1.0..3e6).contains(&time.as_f64()) => {
            let seconds = (time.as_f64().abs() * 86_400.0).round() as u64;
            let sign = if time.as_f64() < 0.0 { "-" } else { "" };
            write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            write!(out, "{year:04}-{month:02}-{day:02}")?;
            if (hour, minute, second) != (0, 0, 0) {
                write!(out, " {hour:02}:{minute:02}:{second:02}")?;
            }
        }
        DataRef::Error(_) => write!(out, "{}", cell::ERROR)?,
        DataRef::Empty => {}
    }
    record.cells.resize(column, 0..0);
    record.cells.push(start..record.bytes.len());
    record.typed.resize(column, None);
    record.typed.push(number);
    Ok(record.bytes.len() - start + record.len() - cells)
}
