//! Traces built row by row, to hold what a run on one machine cannot be made to give.

use std::path::Path;

use rtl_store::*;

/// A trace with one process, which has two threads, a GPU and two queues. Ids of each count from 1.
pub struct Sample {
    pub writer: Writer,
}

pub const MAIN: Id = 1;
pub const WORKER: Id = 2;

/// Rank `rank` on a host of its own name, alive for the first second of its clock.
pub fn process(host: &str, rank: u32) -> Process {
    Process {
        id: 1,
        pid: 700,
        rank: Some(rank),
        host: host.into(),
        boot_id: format!("boot of {host}"),
        command: "/usr/bin/train --fast".into(),
        journal: format!("{host}-{rank}"),
        complete: true,
        runtime_loaded: true,
        end_ns: 1_000_000_000,
        wall_offset_ns: Some(1_700_000_000_000_000_000),
        ..Process::default()
    }
}

pub fn gpu(host: &str, pci_address: &str) -> Gpu {
    Gpu { host: host.into(), pci_address: Some(pci_address.into()), ..Gpu::default() }
}

impl Sample {
    pub fn new(path: &Path, process: Process, gpu: Gpu) -> Self {
        let mut writer = Writer::create(path).unwrap();
        for (id, tid, name) in [(MAIN, process.pid, None), (WORKER, process.pid + 1, Some("loader".into()))] {
            writer.insert(Thread { id, process_id: 1, tid, name }).unwrap();
            writer
                .insert(Queue {
                    id,
                    process_id: 1,
                    gpu_id: 0,
                    number: id as u32 - 1,
                    address: id,
                    stream_id: None,
                })
                .unwrap();
        }
        writer.insert(Stream { id: 1, process_id: 1, handle: 0xa0, name: Some("compute".into()) }).unwrap();
        writer.insert(VisibleGpu { id: 1, process_id: 1, gpu_id: 0 }).unwrap();
        writer
            .insert(Setting { id: 1, process_id: 1, name: "RTL_MODE".into(), value: "hip".into() })
            .unwrap();
        writer.insert(process).unwrap();
        writer.insert(gpu).unwrap();
        Self { writer }
    }

    /// A range that `change` may alter before it is stored.
    pub fn range(&mut self, name: &str, [start_ns, end_ns]: [i64; 2], change: impl FnOnce(&mut Range)) -> Id {
        let (id, name_id) = (self.writer.next_id::<Range>(), self.writer.text(name).unwrap());
        let mut range =
            Range { id, thread_id: MAIN, name_id, start_ns, end_ns: Some(end_ns), ..Range::default() };
        change(&mut range);
        self.writer.insert(range).unwrap();
        id
    }

    pub fn mark(&mut self, name: &str, time_ns: i64) {
        let name_id = self.writer.text(name).unwrap();
        self.writer.add(|id| Mark { id, thread_id: MAIN, name_id, time_ns }).unwrap();
    }

    pub fn call(
        &mut self,
        domain: &str,
        name: &str,
        [start_ns, end_ns]: [i64; 2],
        range_id: Option<Id>,
    ) -> Id {
        let [domain_id, name_id, args_id] =
            [domain, name, "size=4"].map(|text| self.writer.text(text).unwrap());
        let (stream_id, end_ns) = (Some(1), Some(end_ns));
        let call = |id| Call {
            id,
            thread_id: MAIN,
            domain_id,
            name_id,
            args_id,
            stream_id,
            start_ns,
            end_ns,
            range_id,
        };
        self.writer.add(call).unwrap()
    }

    /// The times are those of its launch, its start and its end.
    pub fn kernel(
        &mut self,
        name: &str,
        [launch_ns, start, end]: [i64; 3],
        change: impl FnOnce(&mut Kernel),
    ) {
        let spellings =
            KernelName { name: name.into(), signature: format!("{name}(int)"), mangled: format!("_Z{name}") };
        let symbol_id = self.writer.symbol(&spellings).unwrap();
        let shape =
            Shape { symbol_id, grid_x: 512, grid_y: 2, grid_z: 1, workgroup_x: 64, ..Shape::default() };
        let mut kernel = Kernel {
            id: self.writer.next_id::<Kernel>(),
            thread_id: MAIN,
            queue_id: 1,
            shape_id: self.writer.shape(Shape { workgroup_y: 1, workgroup_z: 1, ..shape }).unwrap(),
            launch_ns,
            start_ns: Some(start),
            end_ns: Some(end),
            ..Kernel::default()
        };
        change(&mut kernel);
        self.writer.insert(kernel).unwrap();
    }

    pub fn copy(
        &mut self,
        kind: &str,
        [launch_ns, start, end]: [i64; 3],
        change: impl FnOnce(&mut MemoryCopy),
    ) {
        let mut copy = MemoryCopy {
            id: self.writer.next_id::<MemoryCopy>(),
            thread_id: MAIN,
            kind_id: self.writer.text(kind).unwrap(),
            bytes: 4096,
            gpu_id: Some(0),
            launch_ns,
            start_ns: Some(start),
            end_ns: Some(end),
            ..MemoryCopy::default()
        };
        change(&mut copy);
        self.writer.insert(copy).unwrap();
    }

    /// Steps of a microsecond each, from `first_ns`, with every kind of event and link.
    pub fn steps(mut self, first_ns: i64, count: i64, tag: &str) -> Self {
        for at in (0..count).map(|step| first_ns + step * 1000) {
            let step = self.range(&format!("step{tag}"), [at, at + 900], |_| {});
            let inner = Some(
                self.range(&format!("decode{tag}"), [at + 10, at + 500], |it| it.parent_id = Some(step)),
            );
            self.mark(&format!("token{tag}"), at + 20);
            let call = Some(self.call(
                "hip_runtime_api",
                &format!("hipLaunchKernel{tag}"),
                [at + 30, at + 60],
                inner,
            ));
            self.kernel(&format!("gemm{tag}"), [at + 40, at + 301, at + 703], |it| {
                (it.range_id, it.call_id) = (inner, call)
            });
            let call = Some(self.call(
                "hip_runtime_api",
                &format!("hipMemcpy{tag}"),
                [at + 600, at + 890],
                Some(step),
            ));
            self.copy("DeviceToHost", [at + 610, at + 710, at + 880], |it| {
                (it.range_id, it.call_id) = (Some(step), call)
            });
        }
        self
    }

    pub fn finish(self) {
        self.writer.finish().unwrap();
    }
}
