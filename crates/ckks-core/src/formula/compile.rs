//! From a formula and its columns' ranges to a circuit whose every ciphertext is of about unit size.
//!
//! A term is kept as a linear combination of nodes for as long as possible, so constants and units cost
//! nothing until a product or a function needs the term as one ciphertext.

use super::circuit::{Circuit, Node, Step};
use super::interval::Interval;
use super::{Formula, Goal, Kind};
use crate::{Approximation, Error, Function, Result};

/// How far a ciphertext's size may be from 1, as a factor, before a level is spent to normalise it.
const SLACK: f64 = 16.0;
const MAX_POWER: f64 = 64.0;
const MAX_MAGNITUDE: f64 = 1e100;
/// A total that is this share of its range, or less, may be no more than the rounding of doubles.
const NEGLIGIBLE: f64 = 1e-12;

pub(super) struct Compiled {
    pub circuit: Circuit,
    /// What each input is divided by, and what the result is multiplied by.
    pub input_units: Vec<f64>,
    pub unit: f64,
    pub range: Interval,
    /// The result, if nothing of the columns is left in it.
    pub constant: Option<f64>,
    /// Each with the index of the term that it approximates.
    pub approximations: Vec<(usize, Approximation)>,
    /// The terms whose range was replaced by their size in the goal, with that size.
    pub narrowed: Vec<(usize, Interval)>,
    /// For each term, whether it may be narrowed.
    pub may_narrow: Vec<bool>,
}

impl Compiled {
    pub fn approximation(&self, term: usize) -> Option<&Approximation> {
        self.approximations.iter().find(|(at, _)| *at == term).map(|(_, approximation)| approximation)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Value {
    terms: Vec<(usize, f64)>,
    constant: f64,
    range: Interval,
}

impl Value {
    fn constant(constant: f64) -> Self {
        Self { terms: Vec::new(), constant, range: Interval::point(constant) }
    }

    fn as_constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn affine(&self, factor: f64, offset: f64) -> Self {
        let terms = self.terms.iter().map(|&(node, weight)| (node, weight * factor));
        Self {
            terms: terms.filter(|&(_, weight)| weight != 0.0).collect(),
            constant: self.constant * factor + offset,
            range: self.range.scaled(factor).plus(Interval::point(offset)),
        }
    }

    /// Adds `weight` times a node, and leaves the range to the caller.
    fn add_term(&mut self, node: usize, weight: f64) {
        match self.terms.iter_mut().find(|term| term.0 == node) {
            Some(term) => term.1 += weight,
            None => self.terms.push((node, weight)),
        }
        self.terms.retain(|&(_, weight)| weight != 0.0);
    }

    fn within(self, range: Interval) -> Self {
        Self { range: self.range.within(range), ..self }
    }
}

pub(super) struct Compiler<'a> {
    formula: &'a Formula,
    goal: &'a Goal,
    rows: f64,
    /// The error allowed to each function, relative to its largest value.
    tolerance: f64,
    /// For each term, whether it may be narrowed: whether it is in an argument that has proved too wide.
    may_narrow: Vec<bool>,
    narrowed: Vec<(usize, Interval)>,
    /// The largest ratio so far of a sum's operands to its varying part. It is large for x + 1e17.
    swamping: f64,
    circuit: Circuit,
    ranges: Vec<Interval>,
    approximations: Vec<(usize, Approximation)>,
}

impl<'a> Compiler<'a> {
    pub fn new(formula: &'a Formula, goal: &'a Goal, tolerance: f64, may_narrow: Vec<bool>) -> Self {
        Self {
            formula,
            goal,
            rows: goal.rows as f64,
            tolerance,
            may_narrow,
            narrowed: Vec::new(),
            swamping: 1.0,
            circuit: Circuit { inputs: formula.columns.len(), nodes: Vec::new(), few_keys: true },
            ranges: Vec::new(),
            approximations: Vec::new(),
        }
    }

    pub fn compile(mut self, columns: &[Interval]) -> Result<Compiled> {
        let input_units: Vec<f64> =
            columns.iter().map(|range| range.magnitude().max(f64::MIN_POSITIVE)).collect();
        let mut values: Vec<Value> = Vec::new();
        for (index, term) in self.formula.terms.iter().enumerate() {
            if let Some(argument) = self.too_wide(term.kind, &values)
                && !self.may_narrow[argument]
            {
                self.may_narrow[self.formula.parts(argument)].fill(true);
                return Self::new(self.formula, self.goal, self.tolerance, self.may_narrow).compile(columns);
            }
            let value = match term.kind {
                Kind::Number(number) => Value::constant(number),
                Kind::Column(column) => {
                    let input = self.node(Step::Input(column), input_units[column], columns[column]);
                    // A column of zeros has no unit that a product could use.
                    if columns[column].magnitude() == 0.0 { Value::constant(0.0) } else { input }
                }
                Kind::Negation(x) => values[x].affine(-1.0, 0.0),
                Kind::Sum(a, b) => self.sum(&values[a], &values[b]),
                Kind::Difference(a, b) => self.sum(&values[a], &values[b].affine(-1.0, 0.0)),
                Kind::Product(a, b) => self.product(&values[a], &values[b]),
                Kind::Quotient(a, b) => {
                    let inverse = self.inverse(b, &values)?;
                    self.product(&values[a], &inverse)
                }
                Kind::Power(a, b) => self.power(&values[a], &values[b], a, index)?,
                Kind::Call(function, x) => self.call(function, &values[x], x, Some(index))?,
                Kind::Total(x) => self.mean(&values[x]).affine(self.rows, 0.0),
                Kind::Mean(x) => self.mean(&values[x]),
                Kind::Variance(x) => self.variance(&values[x])?,
            };
            let text = self.formula.text_of(index);
            ensure!(
                value.range.low.abs() < MAX_MAGNITUDE && value.range.high.abs() < MAX_MAGNITUDE,
                "`{text}` can pass ±{MAX_MAGNITUDE:e} within its columns' ranges; change their units"
            );
            let is_finite = self.circuit.nodes.iter().all(|node| node.bound.is_finite());
            ensure!(is_finite, "`{text}` is too near zero for a double to hold; change its columns' units");
            if let Kind::Sum(a, b) | Kind::Difference(a, b) = term.kind {
                self.note_swamping(&value, values[a].range.magnitude().max(values[b].range.magnitude()));
            }
            values.push(self.narrow(index, value));
        }
        let result = values.pop().unwrap_or(Value::constant(0.0));
        let (node, unit) = self.result(&result);
        self.circuit.nodes.truncate(node + 1);
        self.circuit.validate()?;
        Ok(Compiled {
            circuit: self.circuit,
            input_units,
            unit,
            range: result.range,
            constant: result.as_constant(),
            approximations: self.approximations,
            narrowed: self.narrowed,
            may_narrow: self.may_narrow,
        })
    }

    /// The share of its range from which `function` holds, or is not too steep.
    fn gap(&self, function: Function) -> f64 {
        let gap = (-f64::from(self.goal.gap_bits)).exp2();
        // A root at a gap of g is about as easy to approximate as the other functions at 4g.
        if matches!(function, Function::Sqrt | Function::Power(_)) { gap / 4.0 } else { gap }
    }

    /// The argument of a term of this kind, if its range comes too near zero for what is taken of it.
    fn too_wide(&self, kind: Kind, values: &[Value]) -> Option<usize> {
        let (function, argument) = match kind {
            Kind::Quotient(_, x) => (Function::Inverse, x),
            Kind::Call(function, x) => (function, x),
            Kind::Power(x, exponent) => match values[exponent].as_constant() {
                Some(power) if power.fract() != 0.0 => (Function::Power(power), x),
                Some(power) if power >= 0.0 => return None,
                Some(_) => (Function::Inverse, x),
                None => (Function::Log, x),
            },
            _ => return None,
        };
        let range = values[argument].range;
        let is_steep = self.goal.size(argument).is_some_and(|size| match function {
            // Outside its gap a root is precise without narrowing, which would reveal the size.
            Function::Sqrt | Function::Power(0.5) => {
                0.0 < size.low && size.low < self.gap(function) * range.high
            }
            Function::Inverse | Function::Log | Function::Power(_) => self.nears_zero(range),
            _ => false,
        });
        (is_steep || function.require_defined(&range.range()).is_err()).then_some(argument)
    }

    fn nears_zero(&self, range: Interval) -> bool {
        range.least_magnitude() < self.gap(Function::Inverse) * range.magnitude()
    }

    fn note_swamping(&mut self, sum: &Value, operands: f64) {
        let varying: f64 =
            sum.terms.iter().map(|&(node, weight)| weight.abs() * self.ranges[node].magnitude()).sum();
        if varying > 0.0 {
            self.swamping = self.swamping.max(operands / varying);
        }
    }

    /// Replaces the range of `value` by the size of `term`, if that is needed and is more than rounding error.
    fn narrow(&mut self, term: usize, value: Value) -> Value {
        match self.goal.size(term) {
            Some(size)
                if self.may_narrow[term]
                    && self.nears_zero(value.range)
                    && size.magnitude() > NEGLIGIBLE * self.swamping * value.range.magnitude() =>
            {
                self.narrowed.push((term, size));
                // A product may take this node as it is, and its error grows with the node's bound.
                if let [(node, weight)] = value.terms[..] {
                    let bound = &mut self.circuit.nodes[node].bound;
                    *bound = bound.min((size.magnitude() + value.constant.abs()) / weight.abs());
                }
                Value { range: size, ..value }
            }
            _ => value,
        }
    }

    /// The value `unit * step`, which lies in `range`. A step that is there already is shared.
    fn node(&mut self, step: Step, unit: f64, range: Interval) -> Value {
        let nodes = &mut self.circuit.nodes;
        let index = nodes.iter().position(|node| node.step == step).unwrap_or(nodes.len());
        if index == nodes.len() {
            let own = Interval::spanning([range.low / unit, range.high / unit]);
            nodes.push(Node { step, bound: own.magnitude() });
            self.ranges.push(own);
        }
        Value { terms: vec![(index, unit)], constant: 0.0, range }
    }

    fn sum(&self, a: &Value, b: &Value) -> Value {
        let mut sum = a.clone();
        b.terms.iter().for_each(|&(node, weight)| sum.add_term(node, weight));
        // Terms that cancel, as in x - x, make this tighter than the sum of the ranges.
        let constant = a.constant + b.constant;
        let by_nodes = sum.terms.iter().fold(Interval::point(constant), |sum, &(node, weight)| {
            sum.plus(self.ranges[node].scaled(weight))
        });
        // Constants that cancel, as in x + 1e20 - 1e20, may have rounded the operands' ranges away.
        let lost = 4.0 * f64::EPSILON * (a.constant.abs() + b.constant.abs() - constant.abs());
        let by_operands = a.range.plus(b.range).plus(Interval { low: -lost, high: lost });
        Value { constant, range: by_nodes.within(by_operands), ..sum }
    }

    /// `value` as exactly `unit` times one node.
    fn in_units_of(&mut self, value: &Value, unit: f64) -> usize {
        let whole_if_nearly = |weight: f64| {
            let is_near = (weight - weight.round()).abs() <= 4.0 * f64::EPSILON * weight.abs();
            if is_near { weight.round() } else { weight }
        };
        let terms: Vec<_> =
            value.terms.iter().map(|&(node, weight)| (node, whole_if_nearly(weight / unit))).collect();
        if let (&[(node, 1.0)], 0.0) = (&terms[..], value.constant) {
            return node;
        }
        self.node(Step::Linear { terms, constant: value.constant / unit }, unit, value.range).terms[0].0
    }

    /// `value` as one node and its unit: without a level, if that leaves the node at most `slack` in size.
    fn as_node(&mut self, value: &Value, slack: f64) -> (usize, f64) {
        let mut weights = value.terms.iter().map(|term| term.1);
        let least = weights.clone().min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
        let is_whole =
            weights.all(|weight| (weight / least).fract() == 0.0 && (weight / least).abs() <= slack);
        let size = value.range.magnitude();
        let unit = if size == 0.0 || (is_whole && size <= slack * least.abs()) { least } else { size };
        (self.in_units_of(value, unit), unit)
    }

    /// The result's node and unit. It has a value for each row if the formula does, even where terms cancel.
    fn result(&mut self, value: &Value) -> (usize, f64) {
        let input = 0;
        let by_row = self.formula.by_row().last() == Some(&true);
        if value.terms.is_empty() {
            let shape = if by_row { input } else { self.total(input) };
            let unit = if value.constant == 0.0 { 1.0 } else { value.constant };
            return (self.in_units_of(&Value { terms: vec![(shape, 0.0)], ..value.clone() }, unit), unit);
        }
        let (node, unit) = self.as_node(value, SLACK * self.rows);
        if !by_row || self.circuit.by_row()[node] {
            return (node, unit);
        }
        let in_every_row = Step::Linear { terms: vec![(node, 1.0), (input, 0.0)], constant: 0.0 };
        (self.node(in_every_row, unit, value.range).terms[0].0, unit)
    }

    fn product(&mut self, a: &Value, b: &Value) -> Value {
        if let Some((value, constant)) = b.as_constant().map(|b| (a, b)).or(a.as_constant().map(|a| (b, a))) {
            return value.affine(constant, 0.0);
        }
        let range = if a == b { a.range.map(|x| x * x) } else { a.range.times(b.range) };
        let ((a, a_unit), (b, b_unit)) = (self.as_node(a, SLACK), self.as_node(b, SLACK));
        self.node(Step::Product(a.min(b), a.max(b)), a_unit * b_unit, range)
    }

    /// One over `term`. A square root is inverted by one series for x^-0.5, and not by two in turn.
    fn inverse(&mut self, term: usize, values: &[Value]) -> Result<Value> {
        let is_tame = |x: usize| self.may_narrow[x] && !self.nears_zero(values[x].range);
        match self.formula.terms[term].kind {
            Kind::Call(Function::Sqrt, x) if self.narrowed.iter().any(|&(at, _)| at == x) => {
                self.call(Function::Power(-0.5), &values[x], x, None)
            }
            Kind::Product(a, b) if is_tame(a) && is_tame(b) => {
                let first = self.inverse(a, values)?;
                let second = self.inverse(b, values)?;
                Ok(self.product(&first, &second))
            }
            _ => self.call(Function::Inverse, &values[term], term, None),
        }
    }

    fn power(&mut self, base: &Value, exponent: &Value, base_term: usize, term: usize) -> Result<Value> {
        match exponent.as_constant() {
            Some(power) if power.fract() == 0.0 => {
                ensure!(power.abs() <= MAX_POWER, "the power {power} is past the limit of {MAX_POWER}");
                let base =
                    if power < 0.0 { &self.call(Function::Inverse, base, base_term, None)? } else { base };
                Ok(self.whole_power(base, power.abs() as u32))
            }
            Some(power) => self.call(Function::Power(power), base, base_term, Some(term)),
            None => {
                let logarithm = self.call(Function::Log, base, base_term, None)?;
                let exponent = self.product(exponent, &logarithm);
                self.call(Function::Exp, &exponent, term, None)
            }
        }
    }

    fn whole_power(&mut self, base: &Value, power: u32) -> Value {
        if power < 2 {
            return if power == 0 { Value::constant(1.0) } else { base.clone() };
        }
        let first = power.next_power_of_two() / 2;
        let (a, b) = (self.whole_power(base, first), self.whole_power(base, power - first));
        self.product(&a, &b).within(base.range.map(|x| x.powi(power as i32)))
    }

    /// `function(x)`. Errors quote the term `named`, and a function of the formula's own is noted under `term`.
    fn call(&mut self, function: Function, x: &Value, named: usize, term: Option<usize>) -> Result<Value> {
        let text = self.formula.text_of(named);
        let range = x.range;
        function.require_defined(&range.range()).map_err(|why| {
            Error::Argument(if self.goal.size(named).is_some() && range.least_magnitude() == 0.0 {
                format!(
                    "`{text}` is zero on these rows, or too near zero to tell, and the formula divides by it or takes its \
                     logarithm, root or power; check the rows and columns that go into it"
                )
            } else {
                format!("the range of `{text}`, {range}, {why}; shift it, or leave such rows out")
            })
        })?;
        let image = range.map(|x| function.at(x));
        if image.radius() == 0.0 || image.magnitude() >= MAX_MAGNITUDE {
            return Ok(Value { range: image, ..Value::constant(image.low) });
        }
        match function {
            Function::Abs | Function::Relu if range.low >= 0.0 => return Ok(x.clone()),
            Function::Abs if range.high <= 0.0 => return Ok(x.affine(-1.0, 0.0)),
            _ => {}
        }
        let approximation =
            function.approximate(range.range(), self.tolerance * image.magnitude(), self.gap(function));
        let approximation =
            approximation.map_err(|error| Error::Argument(format!("for `{text}`: {error}")))?;
        let mut value = x.clone();
        for stage in &approximation.stages {
            let domain = Interval::of(&stage.interval());
            let argument = self.in_units_of(&value.affine(1.0, -domain.middle()), domain.radius());
            self.circuit.nodes[argument].bound = self.circuit.nodes[argument].bound.min(1.0);
            // The stages of a composite already run from -1 to 1.
            let unit = if approximation.stages.len() > 1 { 1.0 } else { stage.peak };
            let peak = stage.peak + stage.error();
            let range = Interval { low: -peak, high: peak };
            value = self.node(Step::Series(argument, stage.normalised(unit)), unit, range);
        }
        let value = if approximation.times_argument { self.product(&value, x) } else { value };
        self.approximations.extend(term.map(|term| (term, approximation)));
        Ok(value.within(image))
    }

    /// The node that sums `node` over the rows.
    fn total(&mut self, node: usize) -> usize {
        self.node(Step::Total(node), 1.0, self.ranges[node].scaled(self.rows)).terms[0].0
    }

    fn mean(&mut self, x: &Value) -> Value {
        let by_row = self.circuit.by_row();
        let (varying, fixed): (Vec<_>, Vec<_>) = x.terms.iter().partition(|&&(node, _)| by_row[node]);
        let mut mean = Value { terms: fixed, ..x.clone() };
        // The sum of each node by itself takes no level, and is shared between the totals that use it.
        for (node, weight) in varying {
            mean.add_term(self.total(node), weight / self.rows);
        }
        mean
    }

    fn variance(&mut self, x: &Value) -> Result<Value> {
        ensure!(self.rows >= 2.0, "a variance needs at least two rows");
        // A large constant adds no variance, and may have rounded the range away.
        let x = &self.sum(x, &Value::constant(-x.constant));
        // Centring on the middle of the range loses the least to cancellation.
        let centred = x.affine(1.0, -x.range.middle());
        let squares = self.product(&centred, &centred);
        let mean = self.mean(&centred);
        let mean_square = self.mean(&squares);
        let square_mean = self.product(&mean, &mean);
        let spread = self.sum(&mean_square, &square_mean.affine(-1.0, 0.0));
        Ok(spread
            .within(Interval { low: 0.0, high: x.range.radius().powi(2) })
            .affine(self.rows / (self.rows - 1.0), 0.0))
    }
}
