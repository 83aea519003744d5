//! An LTTng session in snapshot mode, its fastest: events stay in a ring in memory.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rtl_testkit::{Program, root};

pub struct Lttng {
    pub library: PathBuf,
    session: String,
    /// It ends at once if one is running already, which is then used.
    daemon: Child,
}

impl Lttng {
    pub fn start() -> Result<Self> {
        let mut daemon = Command::new("lttng-sessiond");
        let daemon = daemon
            .args(["--no-kernel", "--quiet"])
            .stderr(Stdio::null())
            .spawn()
            .context("no lttng-sessiond")?;
        let flags =
            ["-O2".into(), format!("-I{}", root().join("bench/programs").display()), "-llttng-ust".into()];
        let library = Program::new("bench/programs/lttng.c").shared("liblttng_roctx.so").flags(flags).build();
        let lttng = Self { library, session: format!("rtl-bench-{}", std::process::id()), daemon };

        let is_up =
            |_| command(&["list"]).inspect_err(|_| std::thread::sleep(Duration::from_millis(100))).is_ok();
        ensure!((0..50).any(is_up), "lttng-sessiond did not start");
        command(&["create", &lttng.session, "--snapshot"])?;
        command(&["enable-event", "--session", &lttng.session, "--userspace", "rtl_bench:*"])?;
        command(&["start", &lttng.session])?;
        Ok(lttng)
    }
}

impl Drop for Lttng {
    fn drop(&mut self) {
        let _ = command(&["destroy", &self.session]);
        // SAFETY: the daemon has not been reaped, so the pid is still its own.
        unsafe { libc::kill(self.daemon.id() as libc::pid_t, libc::SIGTERM) };
        let _ = self.daemon.wait();
    }
}

fn command(arguments: &[&str]) -> Result<()> {
    let output = Command::new("lttng").arg("--no-sessiond").args(arguments).output()?;
    ensure!(
        output.status.success(),
        "lttng {}: {}",
        arguments[0],
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
