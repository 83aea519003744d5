//! The arithmetic in which AMD defines derived counters.

use std::fmt;
use std::str::FromStr;

/// Bounds the depth of every recursion over a formula. AMD's longest has about 40.
pub(crate) const MAX_TOKENS: usize = 400;

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Number(f64),
    /// It may end in an index, as `TCC_HIT[3]` does.
    Name(String),
    Operation(char, Box<[Formula; 2]>),
    /// `reduce(X, sum)` or `accumulate(X, HIGH_RES)`.
    Call {
        function: String,
        argument: Box<Formula>,
        option: String,
    },
}

impl Formula {
    /// None if a name has no value, or a divisor is 0.
    pub fn evaluate(&self, value_of: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(name) => value_of(name),
            Self::Operation(operator, operands) => {
                let (left, right) = (operands[0].evaluate(value_of)?, operands[1].evaluate(value_of)?);
                let result = match operator {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    _ => left / right,
                };
                result.is_finite().then_some(result)
            }
            Self::Call { .. } => None,
        }
    }

    /// Whether `is_known` holds for each name in it.
    pub fn has_all(&self, is_known: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::Number(_) => true,
            Self::Name(name) => is_known(name),
            Self::Operation(_, operands) => operands.iter().all(|it| it.has_all(is_known)),
            Self::Call { argument, .. } => argument.has_all(is_known),
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Self::Operation('+' | '-', _) => 0,
            Self::Operation(..) => 1,
            _ => 2,
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Name(name) => out.write_str(name),
            Self::Call { function, argument, option } => write!(out, "{function}({argument}, {option})"),
            Self::Operation(operator, operands) => {
                let operand = |it: &Self, least| match it.precedence() >= least {
                    true => it.to_string(),
                    false => format!("({it})"),
                };
                let (left, right) = (&operands[0], &operands[1]);
                let own = self.precedence();
                write!(out, "{} {operator} {}", operand(left, own), operand(right, own + 1))
            }
        }
    }
}

impl FromStr for Formula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text, tokens_taken: 0 };
        let formula = parser.sum()?;
        parser.expect("")?;
        Ok(formula)
    }
}

struct Parser<'t> {
    rest: &'t str,
    tokens_taken: usize,
}

impl<'t> Parser<'t> {
    /// The next word or sign. Empty at the end.
    fn peek(&self) -> &'t str {
        let rest = self.rest.trim_start();
        let is_in_word = |it: char| it.is_ascii_alphanumeric() || "_.[]".contains(it);
        let word = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
        &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))]
    }

    fn take(&mut self) -> Result<&'t str, String> {
        let token = self.peek();
        self.rest = &self.rest.trim_start()[token.len()..];
        self.tokens_taken += 1;
        if self.tokens_taken > MAX_TOKENS {
            return Err(format!("it has more than {MAX_TOKENS} words and signs"));
        }
        Ok(token)
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        match self.take()? {
            found if found == wanted => Ok(()),
            found => Err(format!("expected {}, and found {}", spelled(wanted), spelled(found))),
        }
    }

    fn sum(&mut self) -> Result<Formula, String> {
        self.chain(['+', '-'], |parser| parser.chain(['*', '/'], Self::operand))
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        operand: fn(&mut Self) -> Result<Formula, String>,
    ) -> Result<Formula, String> {
        let mut formula = operand(self)?;
        while let Some(operator) = self.peek().chars().next().filter(|it| operators.contains(it)) {
            self.take()?;
            formula = Formula::Operation(operator, Box::new([formula, operand(self)?]));
        }
        Ok(formula)
    }

    fn operand(&mut self) -> Result<Formula, String> {
        let token = self.take()?;
        let is_name = token.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
        match token {
            "(" => {
                let inner = self.sum()?;
                self.expect(")")?;
                Ok(inner)
            }
            "-" => Ok(Formula::Operation('-', Box::new([Formula::Number(0.0), self.operand()?]))),
            "reduce" | "accumulate" => {
                self.expect("(")?;
                let argument = Box::new(self.sum()?);
                self.expect(",")?;
                let option = self.take()?.into();
                self.expect(")")?;
                Ok(Formula::Call { function: token.into(), argument, option })
            }
            _ if is_name && self.peek() == "(" => {
                Err(format!("it calls {token}(), and rtl knows only reduce() and accumulate()"))
            }
            _ if is_name => Ok(Formula::Name(token.into())),
            _ => token
                .parse()
                .map(Formula::Number)
                .map_err(|_| format!("expected a name or a number, and found {}", spelled(token))),
        }
    }
}

fn spelled(token: &str) -> String {
    if token.is_empty() { "the end".into() } else { format!("'{token}'") }
}
