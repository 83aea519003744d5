//! Programs with unusual but lawful habits end as they would untraced, and are recorded.

use rtl_testkit::{Output, Scratch, WayIn};

use crate::{program, recover};

fn run(habit: &str) -> (Scratch, Output) {
    let scratch = Scratch::new();
    let plugin = program("exiting_plugin.c").shared("libexiting.so").build();
    let run = scratch.run(program("habits.c").linked().build()).arg(habit).env("PLUGIN", plugin);
    let output = run.via(WayIn::Linked).ok();
    assert_eq!(output.stdout, "done\n", "{output:?}");
    (scratch, output)
}

fn indulge(habit: &str) {
    let (scratch, output) = run(habit);
    let marks = "SELECT name FROM marks WHERE name IN ('first', 'last') ORDER BY time_ns";
    assert_eq!(recover(&scratch).column::<String>(marks), ["first", "last"], "{output:?}");
}

macro_rules! habits {
    ($($habit:ident)*) => {$(
        #[test]
        fn $habit() {
            indulge(stringify!($habit));
        }
    )*};
}

habits! {
    main_thread_ends_first
    exits_on_a_small_stack
    marks_in_a_destructor
    marks_in_atexit
    marks_as_a_thread_ends
    cancels_a_thread
    marks_in_a_signal_handler
    exits_in_a_signal_handler
    waits_for_a_signal
    starts_commands
    clears_its_environment
    exits_in_a_plugin
    uses_every_descriptor
}

#[test]
fn no_message_lands_in_a_file_that_took_the_place_of_stderr() {
    let (scratch, _) = run("gives_descriptor_2_to_a_file");
    assert_eq!(std::fs::read_to_string(scratch.join("data")).unwrap(), "");
    assert_eq!(scratch.trace().count("warnings WHERE message LIKE 'roctxRangePop%'"), 1);
}
