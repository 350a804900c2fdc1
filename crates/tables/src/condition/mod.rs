//! Conditions on rows, such as `age >= 55 and (sex == "F" or not cp == 4)`: how they are read and written.

mod evaluate;

use std::fmt;
use std::str::FromStr;

use messages::Message;

pub use self::evaluate::truths;
use crate::syntax::{self, Token, Tokens};

/// Comparisons, joined by `and`, `or` and `not`.
///
/// It is shown in a canonical form, which parses back to it and is safe on a terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition(Node<Comparison>);

#[derive(Clone, Debug, PartialEq)]
enum Node<T> {
    Leaf(T),
    Not(Box<Self>),
    Joined(Join, Vec<Self>),
}

/// In order of how tightly they bind.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Join {
    Or,
    And,
}

#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    name: String,
    relation: Relation,
    other: Operand,
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Name(String),
    Number(f64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Relation {
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Join {
    fn word(self) -> &'static str {
        if self == Self::Or { "or" } else { "and" }
    }
}

impl Relation {
    const ALL: [Self; 6] =
        [Self::Equal, Self::Unequal, Self::Below, Self::AtMost, Self::Above, Self::AtLeast];

    fn symbol(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }

    /// The same relation, with its sides exchanged.
    fn mirrored(self) -> Self {
        match self {
            Self::Below => Self::Above,
            Self::AtMost => Self::AtLeast,
            Self::Above => Self::Below,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }
}

impl Condition {
    /// The variables that it reads, each once, in order of appearance.
    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.0.gather(&mut names);
        names
    }

    pub(crate) fn parse(tokens: &mut Tokens) -> Result<Self, Message> {
        joined(tokens, Join::Or).map(Self)
    }
}

impl Node<Comparison> {
    fn gather<'a>(&'a self, names: &mut Vec<&'a str>) {
        match self {
            Self::Leaf(Comparison { name, other, .. }) => {
                let other = if let Operand::Name(other) = other { other } else { name };
                for name in [name, other] {
                    if !names.contains(&name.as_str()) {
                        names.push(name);
                    }
                }
            }
            Self::Not(inner) => inner.gather(names),
            Self::Joined(_, parts) => parts.iter().for_each(|part| part.gather(names)),
        }
    }

    /// Writes it, in brackets if it binds no tighter than what it stands `within`.
    fn write(&self, f: &mut fmt::Formatter, within: Option<Join>) -> fmt::Result {
        match self {
            Self::Leaf(comparison) => write!(f, "{comparison}"),
            Self::Not(inner) => {
                f.write_str("not ")?;
                inner.write(f, Some(Join::And))
            }
            Self::Joined(join, _) if Some(*join) <= within => {
                f.write_str("(")?;
                self.write(f, None)?;
                f.write_str(")")
            }
            Self::Joined(join, parts) => parts.iter().enumerate().try_for_each(|(at, part)| {
                if at > 0 {
                    write!(f, " {} ", join.word())?;
                }
                part.write(f, Some(*join))
            }),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.write(f, None)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        syntax::write_name(f, &self.name)?;
        write!(f, " {} ", self.relation.symbol())?;
        match &self.other {
            Operand::Name(name) => syntax::write_name(f, name),
            Operand::Text(text) => syntax::write_quoted(f, text, '"'),
            // Unlike `Display`, this writes very large and very small numbers with an exponent.
            Operand::Number(number) => f.write_str(format!("{number:?}").trim_end_matches(".0")),
        }
    }
}

impl FromStr for Condition {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        let mut tokens = Tokens::new("condition", text)?;
        let condition = Self::parse(&mut tokens)?;
        tokens
            .expect(Token::End, "the condition should end here; join comparisons with the words and, or")?;
        // The canonical form may be the longer, and has to parse too.
        syntax::check_length("condition", &condition.to_string())?;
        Ok(condition)
    }
}

fn joined(tokens: &mut Tokens, join: Join) -> Result<Node<Comparison>, Message> {
    let mut parts = Vec::new();
    loop {
        let part = if join == Join::Or { joined(tokens, Join::And)? } else { single(tokens)? };
        let more = tokens.take(join.word())?;
        match part {
            part if parts.is_empty() && !more => return Ok(part),
            Node::Joined(same, inner) if same == join => parts.extend(inner),
            part => parts.push(part),
        }
        if !more {
            return Ok(Node::Joined(join, parts));
        }
    }
}

fn single(tokens: &mut Tokens) -> Result<Node<Comparison>, Message> {
    if tokens.take("not")? {
        Ok(Node::Not(Box::new(tokens.nested(single)?)))
    } else if tokens.take("(")? {
        let inner = tokens.nested(|tokens| joined(tokens, Join::Or))?;
        tokens.expect(Token::Symbol(")"), "a bracket is open; close it, or go on with the word and, or")?;
        Ok(inner)
    } else {
        comparison(tokens).map(Node::Leaf)
    }
}

fn comparison(tokens: &mut Tokens) -> Result<Comparison, Message> {
    let left = operand(tokens)?;
    let relation = Relation::ALL.into_iter().find(|relation| tokens.next == Token::Symbol(relation.symbol()));
    let relation = relation.ok_or_else(|| {
        tokens.error("expected one of == != < <= > >=; put a name with spaces or signs in backquotes")
    })?;
    tokens.advance()?;
    let comparison = match (left, &tokens.next) {
        (Operand::Name(name), _) => Comparison { name, relation, other: operand(tokens)? },
        (other, Token::Name(name)) => {
            let name = name.clone();
            tokens.advance()?;
            Comparison { name, relation: relation.mirrored(), other }
        }
        _ => return Err(tokens.error("neither side is a name; put names in backquotes, not in quotes")),
    };
    Ok(comparison)
}

fn operand(tokens: &mut Tokens) -> Result<Operand, Message> {
    let negative = tokens.take("-")?;
    let operand = match (&tokens.next, negative) {
        // A difference, unlike a negation, gives no negative zero.
        (Token::Number(number), true) => Operand::Number(0.0 - number),
        (_, true) => return Err(tokens.error("expected a number after the minus")),
        (Token::Number(number), _) => Operand::Number(*number),
        (Token::Symbol("true"), _) => Operand::Number(1.0),
        (Token::Symbol("false"), _) => Operand::Number(0.0),
        (Token::Name(name), _) => Operand::Name(name.clone()),
        (Token::Text(text), _) => Operand::Text(text.clone()),
        _ => return Err(tokens.error("expected a name, a number or quoted text, as in age >= 55")),
    };
    tokens.advance()?;
    Ok(operand)
}
