//! The folder of a sweep. Its files are replaced whole after each point, so an interruption loses only that one.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use ckks_core::internal::OutputFile;
use tables::spreadsheet_safe;

use super::page;
use super::point::{Measurement, Record};
use super::results::{Machine, Method, Results, by_reason};
use crate::profile::counters::{EVENTS, IPC};

const JSON: &str = "results.json";

pub struct Folder {
    path: PathBuf,
    results: Results,
    _lock: File,
}

impl Folder {
    /// A new folder, or one of an earlier sweep that measured in the same way.
    pub fn open(path: &Path, machine: &Machine, method: &Method) -> Result<Self> {
        let name = path.display();
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(".lock")));
        let lock =
            lock.map_err(|error| anyhow!("{name}: cannot be written ({error}); choose another folder"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("{name}: another sweep is writing there; wait for it, or choose another folder");
        }
        let results = match path.join(JSON).exists() {
            true => read(path)?,
            false => Results { machine: machine.clone(), method: method.clone(), records: Vec::new() },
        };
        let remedy = "figures of both would not compare, so choose another folder";
        ensure!(
            results.machine == *machine,
            "{name} is from {}, and this is {machine}; {remedy}",
            results.machine
        );
        ensure!(
            results.method == *method,
            "{name} holds {}, and this sweep takes {method}; {remedy}",
            results.method
        );
        Ok(Self { path: path.into(), results, _lock: lock })
    }

    pub fn records(&self) -> &[Record] {
        &self.results.records
    }

    pub fn save(&mut self, record: Record) -> Result<()> {
        let records = &mut self.results.records;
        match records.iter_mut().find(|known| known.point == record.point) {
            Some(known) => *known = record,
            None => records.push(record),
        }
        write(&self.path.join(JSON), &serde_json::to_vec_pretty(&self.results)?)?;
        write(&self.path.join("results.csv"), &csv(&self.results)?)
    }
}

fn read(folder: &Path) -> Result<Results> {
    let path = folder.join(JSON);
    let name = path.display();
    let bytes = fs::read(&path)
        .map_err(|error| anyhow!("{name}: cannot be read ({error}); give a sweep's folder"))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| anyhow!("{name}: is damaged, or is not a sweep's ({error}); choose another folder"))
}

/// Draws the report and the flame graphs of the results in `folder`, and gives the report's path.
pub fn draw(folder: &Path) -> Result<PathBuf> {
    let (results, report) = (read(folder)?, folder.join("report.html"));
    write(&folder.join("results.csv"), &csv(&results)?)?;
    for (point, measurement) in results.measured() {
        if let Some(Ok(stacks)) = measurement.stacks.as_ref().map(|stacks| stacks.get()) {
            let title = point.to_string();
            let words =
                title.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            let name = format!("flame-{}.svg", words.collect::<Vec<_>>().join("-"));
            write(&folder.join(name), page::flame(stacks).as_bytes())?;
        }
    }
    write(&report, page::of(&results).as_bytes())?;
    Ok(report)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = OutputFile::create(path)?;
    file.write_all(bytes).map_err(|error| anyhow!("{}: cannot be written ({error})", path.display()))?;
    Ok(file.commit()?)
}

/// A row for each record. What is unavailable is empty, and `reason` says why.
fn csv(results: &Results) -> Result<Vec<u8>> {
    type Column = (&'static str, fn(&Measurement) -> Option<String>);
    fn text(value: impl ToString) -> Option<String> {
        Some(value.to_string())
    }
    const SETTING: [&str; 9] =
        ["level", "case", "backend", "security", "ring", "depth", "batch", "threads", "status"];
    const FIGURES: [Column; 12] = [
        ("seconds", |m| text(m.profile.reading.seconds)),
        ("least_seconds", |m| text(m.profile.runs.first()?)),
        ("most_seconds", |m| text(m.profile.runs.last()?)),
        ("calls", |m| text(m.profile.calls)),
        ("peak_bytes", |m| text(m.profile.reading.peak_bytes.get().ok()?)),
        ("joules", |m| text(m.profile.reading.joules.get().ok()?)),
        ("watts", |m| text(m.profile.watts.get().ok()?)),
        ("error", |m| text(format!("{:e}", m.profile.checked.error))),
        ("kernel", |m| text(&m.profile.checked.kernel)),
        ("ring_used", |m| text(m.profile.checked.ring)),
        ("log_qp", |m| text(m.profile.checked.log_qp)),
        ("security_reached", |m| text(m.profile.checked.security)),
    ];
    let events = if results.method.counters { [&[IPC][..], &EVENTS].concat() } else { Vec::new() };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([&SETTING[..], &FIGURES.map(|(name, _)| name), &events, &["reason"]].concat())?;
    for Record { point, outcome } in &results.records {
        let measurement = outcome.get().ok();
        let mut row = vec![text(point.level.name()), text(&point.case)];
        row.extend(point.axes().map(|(_, value)| value));
        row.push(text(outcome.status()));
        row.extend(FIGURES.map(|(_, figure)| measurement.and_then(figure)));
        row.extend(events.iter().map(|&name| text(measurement?.counters.get(name)?.get().ok()?)));
        row.push(text(outcome.get().map_or_else(String::from, |m| by_reason(m.unavailable()).join(". "))));
        let cells = row.into_iter().map(|cell| spreadsheet_safe(&cell.unwrap_or_default()).into_owned());
        writer.write_record(cells)?;
    }
    Ok(writer.into_inner()?)
}
