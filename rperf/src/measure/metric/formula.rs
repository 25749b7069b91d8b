//! Arithmetic on counts.

use std::fmt;
use std::ops::{Add, Div, Mul, Sub};

use crate::measure::event::EventSpec;

/// An event in one group. The same event in another group counts at other times, and is another term.
#[derive(Clone, Debug)]
pub struct FormulaTerm {
    pub group: String,
    pub event: EventSpec,
}

impl FormulaTerm {
    pub fn key(&self) -> String {
        format!("{} {}", self.group, self.event.name)
    }
}

#[derive(Clone, Debug)]
pub enum Formula {
    Number(f64),
    Count(Box<FormulaTerm>),
    Operation(Box<Self>, char, Box<Self>),
    NotBelowZero(Box<Self>),
}

impl Formula {
    pub fn not_below_zero(self) -> Self {
        Self::NotBelowZero(self.into())
    }

    pub fn terms(&self) -> Vec<&FormulaTerm> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Count(term) => vec![term],
            Self::Operation(left, _, right) => [left.terms(), right.terms()].concat(),
            Self::NotBelowZero(inner) => inner.terms(),
        }
    }

    /// `None` if a count is missing, or a divisor is zero.
    pub fn value(&self, count: &dyn Fn(&FormulaTerm) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Count(term) => count(term),
            Self::NotBelowZero(inner) => Some(inner.value(count)?.max(0.0)),
            Self::Operation(left, sign, right) => {
                let (left, right) = (left.value(count)?, right.value(count)?);
                let value = match sign {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    _ => left / right,
                };
                value.is_finite().then_some(value)
            }
        }
    }

    fn is_sum(&self) -> bool {
        matches!(self, Self::Operation(_, '+' | '-', _))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |part: &Self, in_brackets: bool| {
            if in_brackets { format!("({part})") } else { part.to_string() }
        };
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Count(term) => out.write_str(&term.event.name),
            Self::NotBelowZero(inner) => write!(out, "max({inner}, 0)"),
            Self::Operation(left, sign, right) => {
                let is_bound = match sign {
                    '+' => false,
                    '/' => matches!(**right, Self::Operation(..)),
                    _ => right.is_sum(),
                };
                let left = part(left, left.is_sum() && !self.is_sum());
                write!(out, "{left} {sign} {}", part(right, is_bound))
            }
        }
    }
}

impl From<f64> for Formula {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&Self> for Formula {
    fn from(formula: &Self) -> Self {
        formula.clone()
    }
}

/// Each operator takes formulas, references to them and numbers.
macro_rules! operators {
    ($($operator:ident $method:ident $sign:literal),*) => {$(
        impl<T: Into<Formula>> $operator<T> for Formula {
            type Output = Formula;

            fn $method(self, right: T) -> Formula {
                Formula::Operation(self.into(), $sign, Box::new(right.into()))
            }
        }

        impl<T: Into<Formula>> $operator<T> for &Formula {
            type Output = Formula;

            fn $method(self, right: T) -> Formula {
                self.clone().$method(right)
            }
        }

        impl $operator<Formula> for f64 {
            type Output = Formula;

            fn $method(self, right: Formula) -> Formula {
                Formula::from(self).$method(right)
            }
        }
    )*};
}

operators!(Add add '+', Sub sub '-', Mul mul '*', Div div '/');
