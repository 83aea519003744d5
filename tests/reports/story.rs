//! Writes the trace of an imagined program, whose every time is known: one thread, and one GPU queue.

use rtl_store::*;
use rtl_testkit::Scratch;

pub const US: i64 = 1000;
pub const MS: i64 = 1000 * US;

pub struct Story {
    pub writer: Writer,
    pub process: Process,
    now: i64,
    gpu_free: i64,
    inside: Option<Id>,
    next_kernel: Kernel,
}

pub fn write(scratch: &Scratch, file: &str, tell: impl FnOnce(&mut Story)) {
    let mut writer = Writer::create(&scratch.join(file)).unwrap();
    let (host, pci_address) = (String::from("node"), Some("0000:03:00.0".into()));
    let gpu = Gpu { host: host.clone(), model: Some("MI210".into()), pci_address, ..Gpu::default() };
    writer.insert(gpu).unwrap();
    writer.insert(Thread { id: 1, process_id: 1, tid: 700, name: Some("main".into()) }).unwrap();
    writer.insert(Queue { id: 1, process_id: 1, ..Queue::default() }).unwrap();
    let (command, journal, boot_id) = ("./serve".into(), file.into(), "boot".into());
    let process =
        Process { id: 1, pid: 700, host, command, journal, boot_id, complete: true, ..Process::default() };
    let mut story =
        Story { writer, process, now: 0, gpu_free: 0, inside: None, next_kernel: Kernel::default() };
    tell(&mut story);
    story.writer.insert(Process { end_ns: story.now.max(story.gpu_free), ..story.process }).unwrap();
    story.writer.finish().unwrap();
}

impl Story {
    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.span(name, false, body)
    }

    /// A range in which the program dies.
    pub fn last_range(&mut self, name: &str, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.process.complete = false;
        self.span(name, true, body)
    }

    fn span(&mut self, name: &str, unclosed: bool, body: impl FnOnce(&mut Self)) -> &mut Self {
        let (id, name_id) = (self.writer.next_id::<Range>(), self.writer.text(name).unwrap());
        let (start_ns, parent_id) = (self.now, self.inside.replace(id));
        body(self);
        self.inside = parent_id;
        let end_ns = (!unclosed).then_some(self.now);
        let range =
            Range { id, thread_id: 1, name_id, parent_id, cross_thread: false, start_ns, end_ns, unclosed };
        self.writer.insert(range).unwrap();
        self
    }

    /// The host computes.
    pub fn work(&mut self, ns: i64) -> &mut Self {
        self.now += ns;
        self
    }

    /// The host waits for the GPU.
    pub fn sync(&mut self) -> &mut Self {
        self.now = self.now.max(self.gpu_free);
        self
    }

    pub fn launch(&mut self, symbol: &str, ns: i64) -> &mut Self {
        self.launch_grid(symbol, 256, Some(ns))
    }

    /// Without a duration, the kernel never ends.
    pub fn launch_grid(&mut self, symbol: &str, grid_x: u32, ns: Option<i64>) -> &mut Self {
        let symbol_id = self.writer.symbol(&KernelName::from_symbol(symbol)).unwrap();
        let shape = Shape { symbol_id, grid_x, grid_y: 1, grid_z: 1, ..Shape::default() };
        let shape_id = self.writer.shape(shape).unwrap();
        let (start_ns, end_ns) = ns.map(|ns| self.enqueue(ns)).unzip();
        *(if ns.is_some() { &mut self.process.recorded } else { &mut self.process.unfinished }) += 1;
        let kernel = Kernel {
            thread_id: 1,
            queue_id: 1,
            shape_id,
            start_ns,
            end_ns,
            ..std::mem::take(&mut self.next_kernel)
        };
        self.writer.add(|id| Kernel { id, launch_ns: self.now, range_id: self.inside, ..kernel }).unwrap();
        self
    }

    /// On a stream of its own, which starts it at once. `call` is the RCCL function with its arguments.
    pub fn collective(&mut self, call: &str, ns: i64) -> &mut Self {
        let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
        let [domain_id, name_id, args_id] =
            ["rccl_api", name, arguments].map(|it| self.writer.text(it).unwrap());
        let (start_ns, range_id, call_id) = (self.now, self.inside, self.writer.next_id::<Call>());
        let call = Call {
            id: call_id,
            thread_id: 1,
            domain_id,
            name_id,
            args_id,
            start_ns,
            range_id,
            ..Call::default()
        };
        self.writer.insert(Call { end_ns: Some(start_ns), ..call }).unwrap();
        let busy_until = std::mem::replace(&mut self.gpu_free, start_ns);
        self.next_kernel.call_id = Some(call_id);
        self.launch("ncclDevKernel_Generic", ns);
        self.gpu_free = self.gpu_free.max(busy_until);
        self
    }

    /// The next kernel is launched by a thread that has no range open.
    pub fn on_worker(&mut self) -> &mut Self {
        self.next_kernel.cross_thread = true;
        self
    }

    pub fn copy(&mut self, bytes: i64, ns: i64) -> &mut Self {
        let (kind_id, (start_ns, end_ns)) =
            (self.writer.text("HostToDevice").unwrap(), Some(self.enqueue(ns)).unzip());
        let copy = MemoryCopy {
            thread_id: 1,
            kind_id,
            bytes,
            gpu_id: Some(0),
            start_ns,
            end_ns,
            ..Default::default()
        };
        self.writer.add(|id| MemoryCopy { id, launch_ns: self.now, range_id: self.inside, ..copy }).unwrap();
        self
    }

    /// A HIP call, which has not returned if the program dies in it.
    pub fn call(&mut self, name: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let [domain_id, name_id, args_id] =
            ["hip_runtime_api", name, ""].map(|it| self.writer.text(it).unwrap());
        let (start_ns, range_id) = (self.now, self.inside);
        let end_ns = Some(body(self).now).filter(|_| self.process.complete);
        let call = |id| Call {
            id,
            thread_id: 1,
            domain_id,
            name_id,
            args_id,
            stream_id: None,
            start_ns,
            end_ns,
            range_id,
        };
        self.writer.add(call).unwrap();
        self
    }

    fn enqueue(&mut self, ns: i64) -> (i64, i64) {
        let start = self.now.max(self.gpu_free);
        self.gpu_free = start + ns;
        (start, self.gpu_free)
    }

    /// `step 1` and so on, each a `schedule` of 100 us and a `decode` that waits for 700 us of kernels.
    /// `more` runs at the end of `schedule`.
    pub fn serve(&mut self, steps: i64, more: impl Fn(&mut Self, i64)) {
        for step in 1..=steps {
            self.range(&format!("step {step}"), |it| {
                it.range("schedule", |it| more(it.work(100 * US), step));
                it.range("decode", |it| _ = it.launch("attention", 200 * US).launch("gemm", 500 * US).sync());
            });
        }
    }
}
