//! The crash-proof journal that a traced process appends to.
