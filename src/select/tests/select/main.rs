mod language;
mod model;
mod properties;
