//! Decides, once, whether the library traces. That happens in its constructor, or at the first call
//! if another library's constructor is earlier.

use std::sync::OnceLock;

use rtl_journal::CriticalSection;
use rtl_run::{RUN_VARIABLE, Run};
use rtl_settings::{Settings, environment};

use super::environment::{self as variables, Library, OtherCopy};
use super::{isolation, local, messages, say, wrappers};

pub enum Role {
    /// No file, thread, hook or message: only the return values of AMD's library.
    Idle,
    Active(Box<Activation>),
    /// The process holds two copies of the library, and the other one traces.
    Forwarding(OtherCopy),
}

pub struct Activation {
    pub settings: Settings,
    pub run: Run,
}

static ROLE: OnceLock<Role> = OnceLock::new();

#[inline]
pub fn role() -> &'static Role {
    ROLE.get().unwrap_or_else(first_role)
}

#[cold]
fn first_role() -> &'static Role {
    // A call that deciding has caused must not wait for the decision.
    if CriticalSection::is_entered() { &Role::Idle } else { ROLE.get_or_init(decide) }
}

/// Whether [`role`] will never change.
pub fn is_decided() -> bool {
    ROLE.get().is_some()
}

pub fn is_active() -> bool {
    activation().is_some()
}

pub(super) fn activation() -> Option<&'static Activation> {
    if let Role::Active(activation) = role() { Some(activation) } else { None }
}

#[cold]
fn decide() -> Role {
    let _critical = CriticalSection::new();
    // A setuid program must not write where its caller's variables say.
    // SAFETY: `getauxval` has no preconditions.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let is_wanted = !is_privileged && (Settings::are_requested(&environment) || Library::is_a_tool());
    let Some(library) = is_wanted.then(Library::this).flatten() else { return Role::Idle };
    if let Some(other) = library.other_copy() {
        return Role::Forwarding(other);
    }
    messages::remember_stderr();
    isolation::report_panics();
    let settings = match Settings::read(&environment) {
        Ok(settings) => settings,
        Err(bad) => {
            say(format_args!("{bad}; the program runs untraced"));
            return Role::Idle;
        }
    };
    let run = Run::inherited(&settings, &environment).unwrap_or_else(|| {
        settings.warnings.iter().for_each(say);
        if settings.sample.is_some() {
            say("RTL_SAMPLE works only under `rtl trace`, which samples from outside the program");
        }
        let run = Run::begin(&settings, &environment);
        variables::set(RUN_VARIABLE, run.encode().as_ref());
        run
    });
    library.announce();
    local::prepare();
    if settings.stacks {
        rtl_unwind::prepare();
    }
    wrappers::attach(settings.domains);
    Role::Active(Box::new(Activation { settings, run }))
}
