//! What the processes of a run agree on.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rtl_journal::{Description, Folder, ProcessIdentity, clock};
use rtl_select::Scope;
use rtl_settings::{Lookup, Settings, rank};

use crate::with_suffix;

/// By this, a process knows the run that it was started in. Its value is private.
pub const RUN_VARIABLE: &str = "RTL_RUN";

/// Separates the fields of [`RUN_VARIABLE`]. Those that are paths are in hex.
const SEPARATOR: &str = ",";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub id: String,
    pub leader: ProcessIdentity,
    /// `RTL_TRACE_PERIOD` counts from here, so that all processes have the same windows.
    pub started_ns: u64,
    pub(crate) wall_ns: u64,
    /// The run is itself one rank of a job.
    rank: Option<u32>,
    /// The leader's `RTL_OUTPUT`. A descendant that was given another begins a run of its own.
    output_setting: OsString,
    /// What a relative output is relative to.
    folder: PathBuf,
    /// The leader's own trace.
    pub output: PathBuf,
}

impl Run {
    /// A run led by the current process.
    pub fn begin(settings: &Settings, lookup: Lookup) -> Self {
        let (leader, wall_ns) = (ProcessIdentity::current(), clock::wall_ns());
        let mut run = Self {
            // Ids sort by age.
            id: format!("{wall_ns:x}{:08x}", RandomState::new().hash_one(leader.encode()) as u32),
            leader,
            started_ns: clock::now_ns(),
            wall_ns,
            rank: rank(lookup),
            output_setting: settings.value_of("RTL_OUTPUT").unwrap_or_default().into(),
            folder: std::env::current_dir().unwrap_or_default(),
            output: PathBuf::new(),
        };
        run.output = run.output_of(run.leader.pid, settings, lookup);
        run
    }

    /// The run that the current process was started in, if it is to join it.
    pub fn inherited(settings: &Settings, lookup: Lookup) -> Option<Self> {
        let run = Self::decode(lookup(RUN_VARIABLE)?.to_str()?)?;
        let me = ProcessIdentity::current();
        let is_here = (&run.leader.host, &run.leader.boot_id) == (&me.host, &me.boot_id);
        (is_here && run.output_setting == settings.value_of("RTL_OUTPUT").unwrap_or_default()).then_some(run)
    }

    /// The trace that process `pid` belongs in.
    pub fn output_of(&self, pid: u32, settings: &Settings, lookup: Lookup) -> PathBuf {
        let path = self.folder.join(settings.output.expand(pid, &self.leader.host, lookup));
        match self.rank.filter(|_| !settings.output.tells_ranks_apart()) {
            Some(rank) => with_suffix(&path, &format!("rank{rank}")),
            None => path,
        }
    }

    /// Makes the folder for the journals of `output`, and tells the leader if it is not its own.
    pub fn enlist(&self, output: &Path, settings: &Settings) -> io::Result<Folder> {
        let create = |output: &Path| {
            if let Some(parent) = output.parent().filter(|_| settings.output.has_key_in_folder()) {
                std::fs::create_dir_all(parent)?;
            }
            Folder::create(output)
        };
        let folder = create(output)?;
        let me = ProcessIdentity::current();
        if output != self.output && self.leader.liveness(&me) != rtl_journal::Liveness::Dead {
            let note = format!("{}.{}-{}.output", self.id, me.pid, clock::now_ns());
            create(&self.output)?.replace(&note, output.as_os_str().as_bytes())?;
        }
        Ok(folder)
    }

    /// The head of the current process's journal.
    pub fn describe(&self, settings: &Settings, lookup: Lookup, command: String) -> Description {
        Description {
            run: self.id.clone(),
            leader: self.leader.clone(),
            run_wall_ns: self.wall_ns,
            process: ProcessIdentity::current(),
            rank: rank(lookup),
            command,
            started_ns: clock::now_ns(),
            wall_offset_ns: clock::wall_offset_ns(),
            thread_scope: settings.policy.scope == Scope::Thread,
            slower_than_ns: settings.slower_than.map(|it| it.as_nanos() as u64),
            keep_last_bytes: settings.keep_last,
            samples_output: settings.sample.and(self.output.to_str()).map(String::from),
            settings: settings.given.iter().map(|(name, value)| ((*name).into(), value.clone())).collect(),
        }
    }

    /// The value of [`RUN_VARIABLE`].
    pub fn encode(&self) -> String {
        let numbers = [Some(self.started_ns), Some(self.wall_ns), self.rank.map(u64::from)];
        let numbers = numbers.map(|number| number.map(|it| it.to_string()).unwrap_or_default());
        let paths = [&self.output_setting, self.folder.as_os_str(), self.output.as_os_str()].map(to_hex);
        [&[self.id.clone()][..], &numbers, &paths, &[self.leader.encode()]].concat().join(SEPARATOR)
    }

    fn decode(text: &str) -> Option<Self> {
        let mut fields = text.splitn(8, SEPARATOR);
        Some(Self {
            // It becomes part of file names.
            id: fields
                .next()
                .filter(|id| !id.is_empty() && id.bytes().all(|it| it.is_ascii_hexdigit()))?
                .into(),
            started_ns: fields.next()?.parse().ok()?,
            wall_ns: fields.next()?.parse().ok()?,
            rank: fields.next()?.parse().ok(),
            output_setting: from_hex(fields.next()?)?,
            folder: from_hex(fields.next()?)?.into(),
            output: from_hex(fields.next()?)?.into(),
            leader: ProcessIdentity::decode(fields.next()?)?,
        })
    }
}

fn to_hex(text: &OsStr) -> String {
    text.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(hex: &str) -> Option<OsString> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>().map(OsString::from_vec)
}
