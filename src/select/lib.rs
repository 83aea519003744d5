//! The selector language, and the rules that decide whether a thread records.
