//! Writes a real journal with chosen times, and folds it.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_fold::Fold;
use rtl_journal::format::Counter;
use rtl_journal::record::{Close, Completion, Launch, Open, Symbol};
use rtl_journal::{Description, EventWriter, Folder, Hooks, Journal, Reader};
use rtl_store::{Trace, Writer};
use tempfile::TempDir;

pub struct Scene {
    pub journal: Journal,
    folder: TempDir,
}

impl Scene {
    pub fn new(description: Description) -> Self {
        let folder = TempDir::new().unwrap();
        let hooks = Hooks { disk_failed: |error| panic!("{error}"), wants_preparing: || {} };
        let journal = Journal::create(&folder.path().join("t.db"), description, hooks).unwrap();
        journal.declare(0, &Symbol::default(), b"_Z1kv.kd");
        Self { journal, folder }
    }

    /// A thread with writers of its own.
    pub fn thread(&self, tid: u32) -> Actor<'_> {
        let [markers, launches, completions] = [(); 3].map(|()| self.journal.writer());
        Actor { journal: &self.journal, tid, markers, launches, completions }
    }

    pub fn file(&self) -> PathBuf {
        Folder::path_for(&self.folder.path().join("t.db")).join(self.journal.name())
    }

    pub fn fold(&self) -> Trace {
        fold(&self.file(), &self.folder.path().join("t.db")).unwrap()
    }
}

pub fn fold(journal: &Path, output: &Path) -> Result<Trace> {
    let mut writer = Writer::create(output)?;
    let mut fold = Fold::new(&mut writer);
    fold.add("journal", &Reader::new(File::open(journal)?)?, None)?;
    fold.finish(true)?;
    writer.finish()?;
    Trace::open(output)
}

/// The one column of a query, as text.
pub fn column(trace: &Trace, query: &str) -> Vec<String> {
    let mut statement = trace.connection().prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

pub struct Actor<'j> {
    journal: &'j Journal,
    tid: u32,
    pub markers: EventWriter<'j>,
    launches: EventWriter<'j>,
    completions: EventWriter<'j>,
}

impl Actor<'_> {
    pub fn open(&mut self, time_ns: u64, name: &str) {
        self.open_as(time_ns, name, Open::default());
    }

    pub fn open_as(&mut self, time_ns: u64, name: &str, open: Open) {
        assert!(self.markers.append(self.tid, time_ns, &open, name.as_bytes()));
    }

    pub fn close(&mut self, time_ns: u64, opened_ns: u64) {
        self.close_for(self.tid, time_ns, opened_ns);
    }

    pub fn close_for(&mut self, opener: u32, time_ns: u64, opened_ns: u64) {
        assert!(self.markers.append(opener, time_ns, &Close { opened_ns }, &[]));
    }

    /// A kernel that never finishes.
    pub fn launch(&mut self, time_ns: u64) {
        let launch = Launch { sequence: time_ns, queue: self.tid, ..Launch::default() };
        assert!(self.launches.append(self.tid, time_ns, &launch, &[]));
        self.journal.count(Counter::Launched, 0, 1);
    }

    /// A kernel that runs long after its launch.
    pub fn kernel(&mut self, time_ns: u64) {
        self.launch(time_ns);
        let (sequence, queue) = (time_ns, self.tid);
        let completion =
            Completion { sequence, queue, reserved: 0, start_ns: time_ns + 500, end_ns: time_ns + 600 };
        assert!(self.completions.append(self.tid, time_ns, &completion, &[]));
    }
}
