//! Where a report is going: how wide it may be, and whether it may use colour.

use std::env;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use terminal_size::terminal_size_of;

const WIDTH_OF_A_FILE: usize = 120;
const LEAST_WIDTH: usize = 40;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub width: usize,
    pub colour: bool,
    /// Print names whole, however long the lines get.
    pub full_names: bool,
    /// Lines are not wrapped, and the width only limits names.
    pub markdown: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Plain,
    Bold,
    Faint,
    Bad,
    Good,
    Caution,
}

impl Style {
    /// For a file.
    pub fn plain() -> Self {
        Self { width: WIDTH_OF_A_FILE, colour: false, full_names: false, markdown: false }
    }

    pub fn for_stdout() -> Self {
        Self::for_stream(io::stdout())
    }

    pub fn for_stderr() -> Self {
        Self::for_stream(io::stderr())
    }

    fn for_stream(stream: impl AsFd + IsTerminal) -> Self {
        let variable = |name| env::var_os(name).unwrap_or_default();
        let asked = variable("COLUMNS").to_str().and_then(|text| text.parse::<u16>().ok());
        let columns = asked.filter(|&it| it > 0).or_else(|| terminal_size_of(&stream).map(|size| size.0.0));
        Self {
            width: columns.map_or(WIDTH_OF_A_FILE, usize::from).max(LEAST_WIDTH),
            colour: stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb",
            ..Self::plain()
        }
    }

    pub(crate) fn paint(&self, ink: Ink, text: &str) -> String {
        let code = match ink {
            Ink::Bold => 1,
            Ink::Faint => 2,
            Ink::Bad => 31,
            Ink::Good => 32,
            Ink::Caution => 33,
            Ink::Plain => return text.into(),
        };
        if self.colour && !text.is_empty() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }
}
