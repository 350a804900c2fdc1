//! A site's export, in the plan's names and codes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use mailbox::Hash;
use messages::{Message, Remedy, Setting, counted, list, quote};
use serde::Deserialize;
use tables::{Labels, ReadOptions, Table, Variable};

use crate::error::{in_file, invalid};
use crate::identity::read_text;
use crate::plan::{self, Code, Scale, codes, from_toml};
use crate::{Error, Plan, Result};

const MAX_ROWS: usize = 1 << 27;
/// For each variable, so that one bad column does not hide the others.
const LISTED_PROBLEMS: usize = 5;

/// How one site's export differs from the plan. It is written in TOML, with a section for each variable that differs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Mapping(BTreeMap<String, Local>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Local {
    column: Option<String>,
    /// From the site's values to the plan's.
    codes: BTreeMap<String, Code>,
    #[serde(deserialize_with = "codes")]
    missing: Vec<String>,
    /// The site does not record the variable.
    absent: bool,
}

impl Mapping {
    /// Reads a mapping's file.
    ///
    /// # Errors
    /// If it is not one.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&read_text(path.as_ref())?).map_err(|error| in_file(path.as_ref(), error))
    }

    /// The mapping that is written in `text`.
    ///
    /// # Errors
    /// If it is not one.
    pub fn parse(text: &str) -> Result<Self> {
        from_toml(text)
    }

    /// The columns that an export needs for `plan`.
    pub fn columns(&self, plan: &Plan) -> Vec<String> {
        plan.variables.keys().filter_map(|name| self.column(name)).map(String::from).collect()
    }

    /// The export's column for a variable, unless it has none.
    fn column<'a>(&'a self, variable: &'a str) -> Option<&'a str> {
        match self.0.get(variable) {
            Some(local) if local.absent => None,
            local => Some(local.and_then(|local| local.column.as_deref()).unwrap_or(variable)),
        }
    }
}

#[derive(Clone)]
enum Values {
    /// NaN where missing.
    Numbers(Vec<f64>),
    /// Places among the plan's levels.
    Codes(Vec<u32>),
}

/// Rows that fit a plan. They never leave their site.
#[derive(Clone)]
pub struct Rows {
    name: String,
    plan: Plan,
    len: usize,
    columns: IndexMap<String, Values>,
    warnings: Vec<Message>,
}

impl Rows {
    /// Reads the columns of an export that the plan names, and checks them.
    ///
    /// # Errors
    /// As [`Rows::of`], or if the file cannot be read.
    pub fn read(
        path: impl AsRef<Path>,
        options: &ReadOptions,
        plan: &Plan,
        mapping: &Mapping,
    ) -> Result<Self> {
        let mut options = options.clone();
        options.columns = Some(mapping.columns(plan));
        let table = Table::read(path, &options).map_err(|error| match &error {
            tables::Error::UnknownColumn { table, .. } => {
                Error::Export { table: table.clone(), problems: vec![error.to_string()] }
            }
            _ => error.into(),
        })?;
        Self::of(table, plan, mapping)
    }

    /// Checks a table against the plan.
    ///
    /// # Errors
    /// If a column is missing, or a value is outside its range or levels.
    pub fn of(mut table: Table, plan: &Plan, mapping: &Mapping) -> Result<Self> {
        mapping
            .0
            .keys()
            .try_for_each(|name| plan.variable(name).map(drop))
            .map_err(|error| invalid(format!("in the mapping: {error}")))?;
        if table.rows() > MAX_ROWS {
            return Err(invalid(format!(
                "{} has over {MAX_ROWS} rows; split it between sites",
                table.name()
            )));
        }
        let mut rows = Self {
            name: table.name().into(),
            len: table.rows(),
            warnings: table.warnings().to_vec(),
            ..Self::none(plan)
        };
        let mut problems = Vec::new();
        for (place, (name, variable)) in plan.variables.iter().enumerate() {
            let Some(column) = mapping.column(name) else {
                rows.columns[place] = Values::missing(variable, rows.len);
                continue;
            };
            let local = mapping.0.get(name).cloned().unwrap_or_default();
            let mut check = Check { table: &table, column, variable, local, problems: Vec::new(), count: 0 };
            match check.values() {
                Ok(values) => rows.columns[place] = values,
                Err(error) => problems.push(error.to_string()),
            }
            rows.warnings.retain(|warning| !check.settles(warning));
            problems.extend(check.listed());
            rows.warnings.extend(rows.warning(name, column).map(Message::from));
            // Each column is freed once it is copied, so a large export is never held twice.
            let is_same = |other: &str| table.resolve(other).ok() == table.resolve(column).ok();
            if !plan.variables.keys().skip(place + 1).filter_map(|later| mapping.column(later)).any(is_same) {
                table.free(column);
            }
        }
        if problems.is_empty() { Ok(rows) } else { Err(Error::Export { table: rows.name, problems }) }
    }

    /// The analyst's rows.
    pub(crate) fn none(plan: &Plan) -> Self {
        let columns = plan
            .variables
            .iter()
            .map(|(name, variable)| (name.clone(), Values::missing(variable, 0)))
            .collect();
        Self { name: String::new(), plan: plan.clone(), len: 0, columns, warnings: Vec::new() }
    }

    fn warning(&self, name: &str, column: &str) -> Option<String> {
        let scale = self.plan.variables[name].scale()?;
        let is_between =
            |&value: &f64| (scale.value(scale.tick(value) as f64) - value).abs() > 1e-6 * scale.step;
        self.numbers(name).iter().any(is_between).then(|| {
            format!(
                "column {} is finer than its step of {}, so quartiles and times are of rounded values",
                quote(column),
                scale.step
            )
        })
    }

    /// The name of their table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many there are.
    #[expect(clippy::len_without_is_empty, reason = "a table has a row")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// What the site's data manager should know about how they were read.
    pub fn warnings(&self) -> &[Message] {
        &self.warnings
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn variable(&self, name: &str) -> Option<Variable<'_>> {
        Some(match self.columns.get(name)? {
            Values::Numbers(numbers) => Variable::Numbers(numbers),
            Values::Codes(codes) => Variable::Categories { levels: &self.plan.variables[name].levels, codes },
        })
    }

    /// Empty unless `name` is a number.
    pub(crate) fn numbers(&self, name: &str) -> &[f64] {
        if let Some(Values::Numbers(numbers)) = self.columns.get(name) { numbers } else { &[] }
    }

    /// Empty unless `name` is a category.
    pub(crate) fn codes(&self, name: &str) -> &[u32] {
        if let Some(Values::Codes(codes)) = self.columns.get(name) { codes } else { &[] }
    }

    /// The hash of the values, however the file spelt them.
    pub(crate) fn digest(&self) -> Hash {
        let mut digest = Hash::default();
        let mut add = |words: &mut dyn Iterator<Item = u64>| {
            digest = Hash::of(
                "tacit study export",
                &[&digest.0, Vec::from_iter(words.map(u64::to_le_bytes)).as_flattened()],
            );
        };
        for name in self.columns.keys() {
            let bits = |number: &f64| if number.is_nan() { u64::MAX } else { (number + 0.0).to_bits() };
            self.numbers(name).chunks(1 << 16).for_each(|numbers| add(&mut numbers.iter().map(bits)));
            self.codes(name)
                .chunks(1 << 16)
                .for_each(|codes| add(&mut codes.iter().map(|&code| code.into())));
        }
        digest
    }
}

/// Shows no value, so that none reaches a log.
impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows({} of {})", self.len, self.name)
    }
}

impl Values {
    fn missing(variable: &plan::Variable, rows: usize) -> Self {
        match variable.scale() {
            Some(_) => Self::Numbers(vec![f64::NAN; rows]),
            None => Self::Codes(vec![Variable::MISSING; rows]),
        }
    }
}

/// One column on its way into the plan's terms.
struct Check<'a> {
    table: &'a Table,
    column: &'a str,
    variable: &'a plan::Variable,
    local: Local,
    problems: Vec<String>,
    count: usize,
}

impl Check<'_> {
    fn values(&mut self) -> Result<Values> {
        let Some(scale) = self.variable.scale() else { return self.categories().map(Values::Codes) };
        let mut numbers = match self.table.column(self.column) {
            Ok(column) if self.local.codes.is_empty() => column.values.to_vec(),
            _ => self.numbers_in_text()?,
        };
        // Stata and Parquet may hold 99.9 in single precision.
        let both_precisions =
            |code: f64| [code, if code.fract() == 0.0 { code } else { f64::from(code as f32) }];
        let is_missing =
            |label: &String| self.missing().any(|code| code.to_lowercase() == label.to_lowercase());
        let labelled = self.table.value_labels(self.column)?.iter().filter(|(_, label)| is_missing(label));
        let codes = self.missing().filter_map(|code| code.parse().ok()).flat_map(both_precisions);
        let missing = Vec::from_iter(codes.chain(labelled.map(|&(number, _)| number)));
        let Scale { low, high, .. } = scale;
        for (row, number) in numbers.iter_mut().enumerate() {
            if missing.contains(number) {
                *number = f64::NAN;
            } else if *number < low || *number > high {
                self.problem(row, || format!("{number} is outside the range {low} to {high}"));
            }
        }
        Ok(Values::Numbers(numbers))
    }

    fn numbers_in_text(&mut self) -> Result<Vec<f64>> {
        let labels = self.table.numbers_as_labels(self.column)?;
        let parse = |text: String| text.parse().ok().filter(|number: &f64| number.is_finite());
        let numbers = Vec::from_iter(
            self.translated(&labels).into_iter().map(|text| text.map_or(Some(f64::NAN), parse)),
        );
        Ok(self.by_row(&labels, &numbers, f64::NAN, "a number"))
    }

    fn categories(&mut self) -> Result<Vec<u32>> {
        let labels = self.table.labels(self.column)?;
        let levels = &self.variable.levels;
        // The table also knows a level by its number, or by the code behind its value label.
        let places = Vec::from_iter(levels.iter().map(|level| labels.position(level)));
        let code = |(place, text): (usize, Option<String>)| {
            let Some(text) = text else { return Some(Variable::MISSING) };
            let alike =
                || places.iter().position(|&found| found == Some(place) && text == labels.values[place]);
            let in_any_case = || levels.iter().position(|level| level.to_lowercase() == text.to_lowercase());
            levels
                .iter()
                .position(|level| *level == text)
                .or_else(alike)
                .or_else(in_any_case)
                .map(|code| code as u32)
        };
        let codes = Vec::from_iter(self.translated(&labels).into_iter().enumerate().map(code));
        Ok(self.by_row(&labels, &codes, Variable::MISSING, &format!("one of the levels {}", list(levels))))
    }

    /// Each of the column's values in the plan's words, or `None` if it stands for a missing one.
    fn translated(&self, labels: &Labels) -> Vec<Option<String>> {
        let mut texts = Vec::from_iter(labels.values.iter().cloned().map(Some));
        let missing = self.missing().map(|code| (code, None));
        let codes = self.local.codes.iter().map(|(local, code)| (local, Some(String::from(code.clone()))));
        for (local, text) in missing.chain(codes) {
            if let Some(place) = labels.position(local) {
                texts[place] = text;
            }
        }
        texts
    }

    /// Each row's entry in `meanings`, where `None` is a value that is not what was `wanted`.
    fn by_row<T: Copy>(
        &mut self,
        labels: &Labels,
        meanings: &[Option<T>],
        missing: T,
        wanted: &str,
    ) -> Vec<T> {
        let mut value = |row: usize, place: usize| {
            if meanings[place].is_none() {
                self.problem(row, || format!("{} is not {wanted}", quote(&labels.values[place])));
            }
            meanings[place]
        };
        labels
            .rows
            .iter()
            .enumerate()
            .map(|(row, place)| place.and_then(|place| value(row, place)).unwrap_or(missing))
            .collect()
    }

    /// Whether the plan or the mapping has said what to make of a value that the reader suspects of being a missing code.
    fn settles(&self, warning: &Message) -> bool {
        let Some(remark) = warning.text.strip_prefix(&format!("column {}: ", quote(self.column))) else {
            return false;
        };
        let is_named = |code: &String| {
            remark.starts_with(&format!("{code} lies"))
                || remark.starts_with(&format!("{} counts", quote(code)))
        };
        warning.remedies == [Remedy::Set(Setting::Missing)]
            && (self.variable.scale().is_none() || self.missing().any(is_named))
    }

    fn missing(&self) -> impl Iterator<Item = &String> {
        self.variable.missing.iter().chain(&self.local.missing)
    }

    fn problem(&mut self, row: usize, cause: impl FnOnce() -> String) {
        self.count += 1;
        if self.count <= LISTED_PROBLEMS {
            self.problems.push(format!(
                "line {}, column {}: {}",
                self.table.line(row),
                quote(self.column),
                cause()
            ));
        }
    }

    fn listed(self) -> impl Iterator<Item = String> + use<> {
        let more = self.count - self.problems.len();
        let rest = (more > 0)
            .then(|| format!("and {} of column {}", counted(more, "more cell"), quote(self.column)));
        self.problems.into_iter().chain(rest)
    }
}
