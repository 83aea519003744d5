mod language;
mod model;
mod pasting;
mod properties;
