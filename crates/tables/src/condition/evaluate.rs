//! Which rows meet a condition, in the three-valued logic of R and SQL.

use messages::{Message, list, quote};

use super::{Comparison, Condition, Join, Node, Operand, Relation};
use crate::date;
use crate::variable::{Scope, Variable, level_number};

/// A comparison of given variables: from a row to its truth, or `None` if a value is missing.
type Test<'a> = Box<dyn Fn(usize) -> Option<bool> + 'a>;

/// For each row whether `condition` holds, or `None` where missing values leave that unknown. It takes a byte a row.
///
/// # Errors
/// If a variable is not found, lacks a level that is named, or is compared with a value of another kind.
/// No error depends on the rows, so variables without any check a condition.
pub fn truths<'a>(
    condition: &Condition,
    find: impl Fn(&str) -> Option<Variable<'a>>,
) -> Result<Vec<Option<bool>>, Message> {
    condition.evaluate_in(&mut Scope::new(&find))
}

impl Condition {
    pub(crate) fn evaluate_in(&self, scope: &mut Scope) -> Result<Vec<Option<bool>>, Message> {
        let tests = self.0.bind(scope)?;
        Ok((0..scope.rows()).map(|row| tests.holds(row)).collect())
    }
}

impl Node<Comparison> {
    fn bind<'a>(&self, scope: &mut Scope<'_, 'a>) -> Result<Node<Test<'a>>, Message> {
        Ok(match self {
            Self::Leaf(comparison) => Node::Leaf(
                comparison
                    .bind(scope)
                    .map_err(|cause| Message::new(format!("in {comparison}: {cause}"), &cause.remedies))?,
            ),
            Self::Not(inner) => Node::Not(Box::new(inner.bind(scope)?)),
            Self::Joined(join, parts) => {
                Node::Joined(*join, parts.iter().map(|part| part.bind(scope)).collect::<Result<_, _>>()?)
            }
        })
    }
}

impl Node<Test<'_>> {
    fn holds(&self, row: usize) -> Option<bool> {
        match self {
            Self::Leaf(test) => test(row),
            Self::Not(inner) => inner.holds(row).map(|holds| !holds),
            Self::Joined(join, parts) => {
                // One true part decides an `or`, and one false part an `and`, whatever else is unknown.
                let decisive = *join == Join::Or;
                let mut known = true;
                for part in parts {
                    match part.holds(row) {
                        Some(holds) if holds == decisive => return Some(decisive),
                        holds => known &= holds.is_some(),
                    }
                }
                known.then_some(!decisive)
            }
        }
    }
}

impl Relation {
    fn between(self, left: f64, right: f64) -> Option<bool> {
        let order = left.partial_cmp(&right)?;
        Some(match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Below => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Above => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        })
    }

    fn orders(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }
}

impl Comparison {
    fn bind<'a>(&self, scope: &mut Scope<'_, 'a>) -> Result<Test<'a>, Message> {
        let relation = self.relation;
        let name = quote(&self.name);
        match (scope.get(&self.name)?, &self.other) {
            (variable, Operand::Name(other)) => self.of_variables(variable, other, scope.get(other)?),
            (
                Variable::Numbers(values) | Variable::Labelled { numbers: values, .. },
                &Operand::Number(number),
            ) => Ok(Box::new(move |row| relation.between(values[row], number))),
            (Variable::Numbers(_), Operand::Text(_)) => {
                Err(format!("{name} holds numbers; compare it with a number, without quotes").into())
            }
            (Variable::Labelled { numbers, labels }, Operand::Text(_)) => {
                let verdicts =
                    self.of_levels(&Vec::from_iter(labels.iter().map(|(_, label)| label.clone())))?;
                let unlabelled = relation == Relation::Unequal;
                Ok(Box::new(move |row| {
                    let at = labels.iter().position(|(number, _)| *number == numbers[row]);
                    (!numbers[row].is_nan()).then(|| at.map_or(unlabelled, |at| verdicts[at]))
                }))
            }
            (Variable::Dates(days), other) => {
                let date = match other {
                    // A year of two digits would be one of the first century.
                    Operand::Text(text) if text.find('-') == Some(4) => date::days(text),
                    _ => None,
                };
                let date = date.ok_or_else(|| {
                    format!("{name} holds dates; compare it with a date in quotes, such as \"2024-01-31\"")
                })?;
                // A day includes all its hours.
                Ok(Box::new(move |row| relation.between(days[row].floor(), date)))
            }
            (Variable::Categories { levels, codes }, _) => {
                let verdicts = self.of_levels(levels)?;
                Ok(Box::new(move |row| verdicts.get(codes[row] as usize).copied()))
            }
        }
    }

    /// Whether it holds for each level.
    fn of_levels(&self, levels: &[String]) -> Result<Vec<bool>, Message> {
        let name = quote(&self.name);
        if self.relation.orders() {
            let Operand::Number(number) = self.other else {
                let levels = list(levels);
                return Err(
                    format!("text has no order; use == or != with the levels of {name}: {levels}").into()
                );
            };
            let numbers = level_numbers(&self.name, levels)?;
            return Ok(numbers
                .iter()
                .map(|&level| self.relation.between(level, number) == Some(true))
                .collect());
        }
        let is_named = |level: &String| match &self.other {
            Operand::Number(number) => level_number(level) == Some(*number),
            Operand::Text(text) | Operand::Name(text) => level == text,
        };
        if !levels.iter().any(is_named) {
            return Err(format!("{name} has no such level; use one of {}", list(levels)).into());
        }
        Ok(levels.iter().map(|level| is_named(level) == (self.relation == Relation::Equal)).collect())
    }

    fn of_variables<'a>(
        &self,
        left: Variable<'a>,
        other: &str,
        right: Variable<'a>,
    ) -> Result<Test<'a>, Message> {
        let relation = self.relation;
        match (left, right) {
            (Variable::Dates(left), Variable::Dates(right)) => {
                let second = |days: f64| (days * date::DAY_SECONDS).round();
                Ok(Box::new(move |row| relation.between(second(left[row]), second(right[row]))))
            }
            (Variable::Dates(_), _) | (_, Variable::Dates(_)) => {
                Err("only one side holds dates; compare dates with dates".into())
            }
            (
                Variable::Categories { levels, codes },
                Variable::Categories { levels: others, codes: other_codes },
            ) if !relation.orders() => Ok(Box::new(move |row| {
                let same = levels.get(codes[row] as usize)? == others.get(other_codes[row] as usize)?;
                Some(same == (relation == Relation::Equal))
            })),
            _ => {
                let left = numbers(&self.name, left)?;
                let right = numbers(other, right)?;
                Ok(Box::new(move |row| relation.between(left(row), right(row))))
            }
        }
    }
}

/// From a row to the variable's number there.
fn numbers<'a>(name: &str, variable: Variable<'a>) -> Result<Box<dyn Fn(usize) -> f64 + 'a>, Message> {
    Ok(match variable {
        Variable::Numbers(values) | Variable::Dates(values) | Variable::Labelled { numbers: values, .. } => {
            Box::new(|row| values[row])
        }
        Variable::Categories { levels, codes } => {
            let numbers = level_numbers(name, levels)?;
            Box::new(move |row| numbers.get(codes[row] as usize).copied().unwrap_or(f64::NAN))
        }
    })
}

fn level_numbers(name: &str, levels: &[String]) -> Result<Vec<f64>, Message> {
    let number = |level: &String| {
        level_number(level).ok_or_else(|| {
            let (name, level, levels) = (quote(name), quote(level), list(levels));
            format!("{name} holds text, such as {level}; use == or != with its levels: {levels}").into()
        })
    };
    levels.iter().map(number).collect()
}
