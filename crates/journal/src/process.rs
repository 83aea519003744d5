//! Names a process so that its death can be proven.

use std::fs;
use std::os::unix::fs::MetadataExt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProcessIdentity {
    pub host: String,
    pub boot_id: String,
    pub pid_namespace: u64,
    pub pid: u32,
    /// In clock ticks since boot. It tells a process from a later one with its pid.
    pub start_ticks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// It ran on another host, or in another container.
    Unknown,
}

impl ProcessIdentity {
    pub fn current() -> Self {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Self {
            host: host_name(),
            boot_id: boot_id.trim().into(),
            pid_namespace: fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino()),
            pid: std::process::id(),
            start_ticks: Stat::read("self").map_or(0, |stat| stat.start_ticks),
        }
    }

    pub fn encode(&self) -> String {
        format!("{}/{}/{}/{}/{}", self.pid, self.start_ticks, self.pid_namespace, self.boot_id, self.host)
    }

    pub fn decode(text: &str) -> Option<Self> {
        let mut parts = text.splitn(5, '/');
        Some(Self {
            pid: parts.next()?.parse().ok()?,
            start_ticks: parts.next()?.parse().ok()?,
            pid_namespace: parts.next()?.parse().ok()?,
            boot_id: parts.next()?.into(),
            host: parts.next()?.into(),
        })
    }

    /// Whether this process lives, as far as `observer`, the current process, can tell.
    pub fn liveness(&self, observer: &Self) -> Liveness {
        let boots_known = !self.boot_id.is_empty() && !observer.boot_id.is_empty();
        if self.host != observer.host || !boots_known {
            return Liveness::Unknown;
        }
        if self.boot_id != observer.boot_id {
            return Liveness::Dead;
        }
        if self.pid_namespace != observer.pid_namespace {
            return Liveness::Unknown;
        }
        match Stat::read(&self.pid.to_string()) {
            Some(stat) if stat.start_ticks == self.start_ticks && !stat.has_ended => Liveness::Alive,
            // `/proc` may hide other users' processes.
            None if exists(self.pid) => Liveness::Unknown,
            _ => Liveness::Dead,
        }
    }
}

struct Stat {
    start_ticks: u64,
    has_ended: bool,
}

impl Stat {
    fn read(process: &str) -> Option<Self> {
        let line = fs::read(format!("/proc/{process}/stat")).ok()?;
        let after_name = str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
        // Numbered as in proc(5).
        let field = |number: usize| after_name.split_ascii_whitespace().nth(number - 3);
        // A process whose main thread alone has ended looks like a zombie too.
        let has_ended = matches!(field(3)?, "Z" | "X") && field(20)?.parse::<u32>().ok()? <= 1;
        Some(Self { start_ticks: field(22)?.parse().ok()?, has_ended })
    }
}

pub(crate) fn exists(pid: u32) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: signal 0 is never delivered.
    let found = unsafe { libc::kill(pid, 0) } == 0;
    found || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length is that of the buffer, less a byte that stays NUL.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
