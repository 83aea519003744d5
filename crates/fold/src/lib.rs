//! Turns a run's journals into a trace file.
