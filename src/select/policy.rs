//! The settings that shape the rules.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub scope: Scope,
    pub pause_style: PauseStyle,
    /// Threads begin paused, and the program alone decides: no pause is ignored or reset.
    pub start_paused: bool,
}

/// Which threads a selected or excluded range acts on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Process,
    /// Only the thread that opened it.
    Thread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PauseStyle {
    /// The last call wins.
    #[default]
    Toggle,
    /// Pauses and resumes nest.
    Count,
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "process" => Ok(Self::Process),
            "thread" => Ok(Self::Thread),
            _ => Err("expected process or thread"),
        }
    }
}
