//! The variables with which the GPU runtime loads the tracer and lets it work.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, mem};

const TOOLS: &str = "HSA_TOOLS_LIB";

/// Without this, a runtime that finds a tool of rocprofiler-sdk loads no other, and says nothing. The SDK
/// itself sets it to 0, which its process's children inherit.
pub const KEEP_OTHER_TOOLS: (&str, &str) = ("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");

/// Without this, newer SDKs take over each queue's write index, and never ring an intercepted one.
pub const NO_QUEUE_INTERPOSITION: (&str, &str) = ("ROCPROFILER_QUEUE_INTERPOSITION", "0");

/// What must change in this process's environment for the runtime to load the tracer at `library`.
pub fn variables(library: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = vec![(KEEP_OTHER_TOOLS.0, KEEP_OTHER_TOOLS.1.into())];
    // The tracer overrides another value later, when it knows that the SDK is there and can say so.
    if env::var_os(NO_QUEUE_INTERPOSITION.0).is_none() {
        variables.push((NO_QUEUE_INTERPOSITION.0, NO_QUEUE_INTERPOSITION.1.into()));
    }
    let is_library =
        |tool: &PathBuf| Some(tool.as_os_str()) == library.file_name() || is_same_file(tool, library);
    if !tools().iter().any(is_library) {
        let mut list = Vec::new();
        for &byte in library.as_os_str().as_bytes() {
            list.extend(b" \"\\".contains(&byte).then_some(b'\\'));
            list.push(byte);
        }
        // The first tool is the last to see a packet, so none can then take our signal out of it.
        if let Some(others) = env::var_os(TOOLS).filter(|others| !others.is_empty()) {
            list.extend([b" ", others.as_bytes()].concat());
        }
        variables.push((TOOLS, OsStr::from_bytes(&list).into()));
    }
    variables
}

/// The entries of `HSA_TOOLS_LIB`, split as the runtime does: at spaces, with quotes and backslashes.
pub fn tools() -> Vec<PathBuf> {
    let mut bytes = env::var_os(TOOLS).unwrap_or_default().into_vec().into_iter();
    let (mut tools, mut tool, mut quoted) = (Vec::new(), Vec::new(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => tool.extend(bytes.next()),
            b' ' if !quoted => tools.push(mem::take(&mut tool)),
            _ => tool.push(byte),
        }
    }
    tools.push(tool);
    tools.into_iter().filter(|it| !it.is_empty()).map(|it| OsString::from_vec(it).into()).collect()
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}
