//! The SQLite trace file: its schema, its writer and its reader.
