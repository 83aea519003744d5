//! What a journal says of its process. It is written once, before any event.

use crate::ProcessIdentity;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// The id of the run.
    pub run: String,
    /// The process that folds the run.
    pub leader: ProcessIdentity,
    /// When the run began, on the wall clock.
    pub run_wall_ns: u64,
    pub process: ProcessIdentity,
    pub rank: Option<u32>,
    pub command: String,
    pub started_ns: u64,
    pub wall_offset_ns: i64,
    /// The scope is `thread`, not `process`.
    pub thread_scope: bool,
    pub slower_than_ns: Option<u64>,
    pub keep_last_bytes: Option<u64>,
    /// Under `RTL_SAMPLE`, the leader's trace, whose folder has the journal of samples.
    pub samples_output: Option<String>,
    /// The `RTL_` variables in force.
    pub settings: Vec<(String, String)>,
}

impl Description {
    /// Whether events may be dropped on purpose, and their space reused.
    pub fn discards(&self) -> bool {
        self.slower_than_ns.is_some() || self.keep_last_bytes.is_some()
    }

    pub fn setting(&self, variable: &str) -> Option<&str> {
        self.settings.iter().find(|(name, _)| name == variable).map(|(_, value)| value.as_str())
    }

    pub(crate) fn encode(&self) -> String {
        let optional = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
        let facts = [
            ("run", self.run.clone()),
            ("leader", self.leader.encode()),
            ("run_wall_ns", self.run_wall_ns.to_string()),
            ("process", self.process.encode()),
            ("rank", optional(self.rank.map(u64::from))),
            ("command", self.command.clone()),
            ("started_ns", self.started_ns.to_string()),
            ("wall_offset_ns", self.wall_offset_ns.to_string()),
            ("thread_scope", self.thread_scope.to_string()),
            ("slower_than_ns", optional(self.slower_than_ns)),
            ("keep_last_bytes", optional(self.keep_last_bytes)),
            ("samples_output", self.samples_output.clone().unwrap_or_default()),
        ];
        let settings = self.settings.iter().map(|(name, value)| (name.as_str(), value.clone()));
        facts
            .into_iter()
            .chain(settings)
            .flat_map(|(key, value)| [key.to_owned(), value])
            .map(|it| it + "\0")
            .collect()
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        let fields: Vec<_> = text.split('\0').collect();
        let pairs = || fields.chunks_exact(2).map(|pair| (pair[0], pair[1]));
        let fact = |wanted| pairs().find(|&(key, _)| key == wanted).map(|(_, value)| value);
        let settings = pairs().filter(|(key, _)| key.starts_with("RTL_"));
        Some(Self {
            run: fact("run")?.into(),
            leader: ProcessIdentity::decode(fact("leader")?)?,
            run_wall_ns: fact("run_wall_ns")?.parse().ok()?,
            process: ProcessIdentity::decode(fact("process")?)?,
            rank: fact("rank")?.parse().ok(),
            command: fact("command")?.into(),
            started_ns: fact("started_ns")?.parse().ok()?,
            wall_offset_ns: fact("wall_offset_ns")?.parse().ok()?,
            thread_scope: fact("thread_scope")?.parse().ok()?,
            slower_than_ns: fact("slower_than_ns")?.parse().ok(),
            keep_last_bytes: fact("keep_last_bytes")?.parse().ok(),
            samples_output: fact("samples_output").filter(|path| !path.is_empty()).map(String::from),
            settings: settings.map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }
}
