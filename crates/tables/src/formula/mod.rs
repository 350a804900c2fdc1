//! Model formulas as in R, such as `y ~ a + log(b) + a:c`: how they are read and written.

mod design;

use std::fmt;
use std::str::FromStr;

use messages::{Message, quote};

use crate::condition::Condition;
use crate::syntax::{self, Token, Tokens};
pub use design::{Design, Response};

/// The most terms. Each `*` can double them.
const MOST_TERMS: usize = 200;

/// An outcome, and the terms that explain it beside an intercept. Without a `~` it has only terms, as for a Cox model.
///
/// It is shown in a canonical form, which parses back to it and is safe on a terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFormula {
    outcome: Option<Outcome>,
    /// Main effects first, then interactions of two, and so on.
    terms: Vec<Term>,
    offsets: Vec<Factor>,
}

/// What stands before the `~`.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A number, or a variable of two levels, of which the second counts as 1.
    Variable(String),
    /// A variable's natural logarithm.
    Log(String),
    /// 1 where it holds, and 0 where it does not.
    Condition(Condition),
}

/// Factors that are multiplied.
type Term = Vec<Factor>;

#[derive(Clone, Debug, PartialEq)]
struct Factor {
    name: String,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    Log,
    Categorical,
}

impl ModelFormula {
    /// The variables that it reads, each once, with the outcome's first.
    pub fn names(&self) -> Vec<&str> {
        let mut names = match &self.outcome {
            None => Vec::new(),
            Some(Outcome::Variable(name) | Outcome::Log(name)) => vec![name.as_str()],
            Some(Outcome::Condition(condition)) => condition.names(),
        };
        for factor in self.factors() {
            if !names.contains(&factor.name.as_str()) {
                names.push(&factor.name);
            }
        }
        names
    }
}

#[doc(hidden)]
impl ModelFormula {
    /// The formula `factor(a) + factor(b) + ...`.
    ///
    /// # Errors
    /// If it is past the limits of a formula.
    pub fn of_categories(names: &[&str]) -> Result<Self, Message> {
        let term = |name: &&str| vec![Factor { name: name.to_string(), form: Form::Categorical }];
        Self { outcome: None, terms: names.iter().map(term).collect(), offsets: Vec::new() }
            .to_string()
            .parse()
    }

    /// What it explains.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// The same formula without its outcome.
    pub fn predictors(&self) -> Self {
        Self { outcome: None, ..self.clone() }
    }

    /// Whether it has an `offset(...)`: a term whose weight is fixed at 1.
    pub fn has_offset(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// Whether it writes `factor(name)`, so that even numbers have to be given as categories.
    pub fn is_categorical(&self, name: &str) -> bool {
        self.factors().any(|factor| factor.name == name && factor.form == Form::Categorical)
    }

    /// The variables of each term.
    pub fn term_variables(&self) -> impl Iterator<Item = Vec<&str>> {
        self.terms.iter().map(|term| term.iter().map(|factor| factor.name.as_str()).collect())
    }

    fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.terms.iter().flatten().chain(&self.offsets)
    }

    fn check(&self) -> Result<(), Message> {
        if let Some(Outcome::Variable(name) | Outcome::Log(name)) = &self.outcome
            && self.terms.iter().flatten().any(|factor| factor.name == *name)
        {
            return Err(
                format!("{} is on both sides of the formula; remove it on the right", quote(name)).into()
            );
        }
        let mixed = |factor: &&Factor| factor.form != Form::Categorical && self.is_categorical(&factor.name);
        if let Some(factor) = self.factors().find(mixed) {
            let name = quote(&factor.name);
            return Err(
                format!("the formula has {name} both in factor() and outside it; use one form").into()
            );
        }
        // The canonical form may be the longer, and has to parse too.
        syntax::check_length("formula", &self.to_string())
    }
}

impl FromStr for ModelFormula {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        let mut tokens = Tokens::new("formula", text)?;
        let outcome = if tokens.has("~") { outcome(&mut tokens)? } else { None };
        let mut formula = Self { outcome, terms: Vec::new(), offsets: Vec::new() };
        formula.terms = sum(&mut tokens, Some(&mut formula.offsets))?;
        formula.terms.sort_by_key(Vec::len);
        let rest = match tokens.next {
            Token::Symbol("-") => {
                "nothing can be taken away, not even the intercept; name just the terms to keep"
            }
            _ => "expected + * or : between terms; put a name with spaces or signs in backquotes",
        };
        tokens.expect(Token::End, rest)?;
        formula.check()?;
        Ok(formula)
    }
}

/// Reads up to the `~`, and passes it.
fn outcome(tokens: &mut Tokens) -> Result<Option<Outcome>, Message> {
    let outcome = if tokens.take("~")? {
        return Ok(None);
    } else if tokens.take("(")? {
        let condition = Condition::parse(tokens)?;
        close(tokens)?;
        Outcome::Condition(condition)
    } else {
        match factor(tokens)? {
            Factor { name, form: Form::Log } => Outcome::Log(name),
            Factor { name, .. } => Outcome::Variable(name),
        }
    };
    tokens.expect(Token::Symbol("~"), "expected ~ after the outcome; put a whole condition in brackets")?;
    Ok(Some(outcome))
}

/// Terms joined by `+`. Only the outermost sum takes `offsets`, and the intercept's 1.
fn sum(tokens: &mut Tokens, mut offsets: Option<&mut Vec<Factor>>) -> Result<Vec<Term>, Message> {
    let mut terms = Vec::new();
    loop {
        match &mut offsets {
            Some(_) if tokens.next == Token::Number(1.0) => tokens.advance()?,
            Some(offsets) if tokens.function() == Some("offset") => {
                open(tokens)?;
                let offset = factor(tokens)?;
                if !offsets.contains(&offset) {
                    offsets.push(offset);
                }
                close(tokens)?;
            }
            _ => {
                let more = crossing(tokens)?;
                add(&mut terms, more, tokens)?;
            }
        }
        if !tokens.take("+")? {
            return Ok(terms);
        }
    }
}

/// `a * b` is `a + b + a:b`.
fn crossing(tokens: &mut Tokens) -> Result<Vec<Term>, Message> {
    let mut terms = interaction(tokens)?;
    while tokens.take("*")? {
        let right = interaction(tokens)?;
        let products = products(&terms, &right, tokens)?;
        add(&mut terms, right.into_iter().chain(products), tokens)?;
    }
    Ok(terms)
}

fn interaction(tokens: &mut Tokens) -> Result<Vec<Term>, Message> {
    let mut terms = single(tokens)?;
    while tokens.take(":")? {
        terms = products(&terms, &single(tokens)?, tokens)?;
    }
    Ok(terms)
}

fn single(tokens: &mut Tokens) -> Result<Vec<Term>, Message> {
    if !tokens.take("(")? {
        return Ok(vec![vec![factor(tokens)?]]);
    }
    let terms = tokens.nested(|tokens| sum(tokens, None))?;
    close(tokens)?;
    Ok(terms)
}

fn factor(tokens: &mut Tokens) -> Result<Factor, Message> {
    let form = match tokens.function() {
        None => return Ok(Factor { name: name(tokens)?, form: Form::Plain }),
        Some("log") => Form::Log,
        Some("factor" | "as.factor" | "C") => Form::Categorical,
        Some(_) => return Err(tokens.error("a term's functions are log and factor; make any other a column")),
    };
    open(tokens)?;
    let name = name(tokens)?;
    tokens.expect(Token::Symbol(")"), "a function takes one name; make anything else a column")?;
    Ok(Factor { name, form })
}

fn name(tokens: &mut Tokens) -> Result<String, Message> {
    let Token::Name(name) = tokens.next.clone() else {
        return Err(
            tokens.error("expected a name, as in y ~ a + b; put one with spaces or signs in backquotes")
        );
    };
    tokens.advance()?;
    Ok(name)
}

/// Passes a function's name and its bracket.
fn open(tokens: &mut Tokens) -> Result<(), Message> {
    tokens.advance()?;
    tokens.advance()
}

fn close(tokens: &mut Tokens) -> Result<(), Message> {
    tokens.expect(Token::Symbol(")"), "a bracket is open; close it")
}

/// Each term on the left times each on the right. As in R, `a:a` is `a`.
fn products(left: &[Term], right: &[Term], tokens: &Tokens) -> Result<Vec<Term>, Message> {
    let product =
        |a: &Term, b: &Term| a.iter().chain(b.iter().filter(|new| !a.contains(new))).cloned().collect();
    let mut terms = Vec::new();
    add(&mut terms, left.iter().flat_map(|a| right.iter().map(move |b| product(a, b))), tokens)?;
    Ok(terms)
}

/// Adds those of `more` that are new. `a:b` and `b:a` are one term.
fn add(terms: &mut Vec<Term>, more: impl IntoIterator<Item = Term>, tokens: &Tokens) -> Result<(), Message> {
    const MOST_FACTORS: usize = 8;
    for term in more {
        if !terms
            .iter()
            .any(|known| known.len() == term.len() && term.iter().all(|factor| known.contains(factor)))
        {
            if terms.len() == MOST_TERMS || term.len() > MOST_FACTORS {
                return Err(tokens.error(format!(
                    "it has more than {MOST_TERMS} terms, or one of more than {MOST_FACTORS} variables; use fewer"
                )));
            }
            terms.push(term);
        }
    }
    Ok(())
}

impl fmt::Display for ModelFormula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(outcome) = &self.outcome {
            write!(f, "{outcome} ~ ")?;
        }
        let terms =
            self.terms.iter().map(|term| Vec::from_iter(term.iter().map(Factor::to_string)).join(":"));
        let offsets = self.offsets.iter().map(|offset| format!("offset({offset})"));
        match Vec::from_iter(terms.chain(offsets)) {
            none if none.is_empty() => f.write_str("1"),
            all => f.write_str(&all.join(" + ")),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Variable(name) => syntax::write_name(f, name),
            Self::Log(name) => Factor { name: name.clone(), form: Form::Log }.fmt(f),
            Self::Condition(condition) => write!(f, "({condition})"),
        }
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (before, after) = match self.form {
            Form::Plain => ("", ""),
            Form::Log => ("log(", ")"),
            Form::Categorical => ("factor(", ")"),
        };
        f.write_str(before)?;
        syntax::write_name(f, &self.name)?;
        f.write_str(after)
    }
}
