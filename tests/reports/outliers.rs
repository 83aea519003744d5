use rtl_testkit::Scratch;
use serde_json::{Value, json};

use crate::story::{self, MS, Story, US};
use crate::{assert_has, column, json, text};

fn slow_in(tell: impl FnOnce(&mut Story)) -> Value {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", tell);
    json(&scratch, "regions t.db")["slow"].take()
}

#[test]
fn four_stalls_in_two_thousand_steps_are_named_with_the_stalled_range() {
    let scratch = Scratch::new();
    let stall = |step| match step {
        250 | 750 | 1250 | 1750 => 20 * MS + step * US / 10,
        // What a busy machine adds.
        33 | 1033 => 3 * MS,
        _ => step % 7 * US,
    };
    story::write(&scratch, "t.db", |it| it.serve(2000, |it, step| _ = it.work(stall(step))));
    insta::assert_snapshot!(text(&scratch, "regions t.db").split("\n\n").last().unwrap(), @r"
    Slow instances
      step 1750: 21.0 ms, 26x the median; GPU idle 20.3 ms; host in schedule 20.3 ms
      step 1250: 20.9 ms, 26x the median; GPU idle 20.2 ms; host in schedule 20.2 ms
      step 750: 20.9 ms, 26x the median; GPU idle 20.2 ms; host in schedule 20.2 ms
      step 250: 20.8 ms, 26x the median; GPU idle 20.1 ms; host in schedule 20.1 ms
    (2 more slow instances; see --all)
    ");
    assert_has(&text(&scratch, "regions t.db --all"), "step 1033: ");
}

#[test]
fn a_step_is_compared_only_with_those_that_launch_similar_work() {
    let prefills: [fn(&mut Story); 3] = [
        |it| _ = it.launch("other", 30 * MS),
        |it| _ = it.launch_grid("gemm", 1 << 20, Some(30 * MS)),
        |it| (0..50).for_each(|_| _ = it.launch("gemm", 600 * US)),
    ];
    for prefill in prefills {
        let slow = slow_in(|it| {
            for step in 0..40 {
                it.range("step", |it| {
                    if step % 20 == 0 {
                        prefill(it)
                    } else {
                        _ = it.launch("gemm", 2 * MS)
                    }
                    it.work(US);
                    // The same in every step, but it waits for all that came before.
                    it.range("sample", |it| _ = it.launch("top_k", 10 * US).sync());
                });
            }
        });
        assert_eq!(slow, json!([]));
    }
}

/// `steps` of 3 ms; `more` runs in each before it waits for its kernels.
fn steps(count: i64, more: impl Fn(&mut Story, i64)) -> impl FnOnce(&mut Story) {
    move |it| {
        for step in 0..count {
            it.range(&format!("step {step}"), |it| {
                (0..6).for_each(|_| _ = it.launch("gemm", 500 * US));
                more(it, step);
                it.sync();
            });
        }
    }
}

#[test]
fn a_stall_that_launches_other_kernels_is_listed_with_them_however_often_it_comes() {
    for every in [60, 9] {
        let scratch = Scratch::new();
        let evict = |it: &mut Story, step| {
            (0..300 * i64::from(step % every == 8)).for_each(|_| _ = it.launch("evict", MS))
        };
        story::write(&scratch, "t.db", steps(60, evict));
        let slow = json(&scratch, "regions t.db")["slow"].take();
        let expected: Vec<_> =
            (0..60).filter(|step| step % every == 8).map(|step| format!("step {step}")).collect();
        assert_eq!(column(&slow, "selector"), json!(expected));
        assert_eq!(slow[0]["typical"]["host_ns"], 3 * MS);
        assert_has(
            &text(&scratch, "regions t.db"),
            "step 8: 303.0 ms, 101x the median; 300 more evict kernels 300.0 ms",
        );
    }
}

#[test]
fn a_stall_is_listed_whatever_else_its_step_launches() {
    let extras: [fn(&mut Story); 3] = [
        |it| (0..3).for_each(|_| _ = it.launch("gemm", US)),
        |it| (0..300).for_each(|_| _ = it.launch("gemm", US)),
        |it| _ = it.launch_grid("other", 1 << 20, Some(US)),
    ];
    for extra in extras {
        let slow = slow_in(steps(40, |it, step| {
            if step == 30 {
                extra(it.work(300 * MS))
            }
        }));
        assert_eq!(column(&slow, "selector"), json!(["step 30"]));
        assert_eq!(slow[0]["causes"][0]["kind"], "more_kernels");
    }
}

#[test]
fn among_few_steps_only_a_big_stall_is_listed() {
    for (count, stalled, ms, listed) in [(2, 1, 300, 1), (4, 1, 300, 1), (6, 2, 300, 2), (4, 1, 8, 0)] {
        let slow = slow_in(steps(count, |it, step| _ = it.work(i64::from(step < stalled) * ms * MS)));
        assert_eq!(slow.as_array().unwrap().len(), listed, "{stalled} of {count}");
    }
}

#[test]
fn a_big_stall_is_listed_beside_bigger_ones_and_among_steps_of_countless_kinds() {
    let scratch = Scratch::new();
    let stall =
        |step| [(10, 9000), (20, 8000), (199, 300)].iter().find(|it| it.0 == step).map_or(0, |it| it.1 * MS);
    story::write(
        &scratch,
        "t.db",
        steps(200, |it, step| _ = it.launch(&format!("k{step}"), US).work(stall(step))),
    );
    assert_has(&text(&scratch, "regions t.db"), "step 199: ");
}

#[test]
fn a_short_delay_inside_a_step_is_listed_only_if_the_step_is_slow() {
    for (delay_ms, listed) in [(2, json!([])), (4, json!(["step 7"]))] {
        let delayed = |it: &mut Story, step| {
            _ = it.sync().range("op", |it| _ = it.work(US + i64::from(step == 7) * delay_ms * MS))
        };
        assert_eq!(column(&slow_in(steps(30, delayed)), "selector"), listed);
    }
}

#[test]
fn a_split_copy_is_one_cause() {
    let split =
        |it: &mut Story, step| (0..8 * i64::from(step == 5)).for_each(|_| _ = it.copy(1 << 25, 5 * MS));
    let slow = slow_in(steps(20, |it, step| split(it.copy(64, US), step)));
    let copy =
        json!({"kind": "copy", "name": "HostToDevice", "duration_ns": 40 * MS, "bytes": 1 << 28, "count": 8});
    assert_eq!(column(&slow, "causes"), json!([[copy]]));
}

#[test]
fn durations_that_always_vary_are_not_slow() {
    let slow =
        slow_in(|it| (0..200).for_each(|nth| _ = it.range("poll", |it| _ = it.work(nth % 4 * 5 * MS + MS))));
    assert_eq!(slow, json!([]));
}

#[test]
fn a_synchronise_that_drains_the_queue_is_named_whenever_it_comes() {
    for planted in (20..=70).step_by(2) {
        let slow = slow_in(|it| {
            for step in 1..=100 {
                it.range("step", |it| {
                    it.launch("gemm", MS).work(200 * US);
                    if step == planted {
                        it.range("log", |it| _ = it.call("hipDeviceSynchronize", Story::sync));
                    }
                });
            }
        });
        assert_eq!(column(&slow, "occurrence"), json!([planted]));
        assert_eq!(column(&slow[0]["causes"], "name"), json!(["log", "hipDeviceSynchronize"]));
    }
}

#[test]
fn a_long_copy_and_a_long_kernel_are_named() {
    let slow = slow_in(|it| {
        for step in 1..=20 {
            it.range("step", |it| {
                if step == 5 {
                    it.copy(1 << 30, 40 * MS);
                }
                it.launch("all_reduce", if step == 9 { 30 * MS } else { MS }).sync();
            });
        }
    });
    let copy = json!({"kind": "copy", "name": "HostToDevice", "duration_ns": 40 * MS, "bytes": 1 << 30});
    let kernel = json!({"kind": "kernel", "name": "all_reduce", "duration_ns": 30 * MS});
    assert_eq!(column(&slow, "causes"), json!([[copy], [kernel]]));
}

#[test]
fn a_wait_that_every_step_has_is_not_blamed() {
    let slow = slow_in(|it| {
        for step in 1..=20 {
            it.range("step", |it| {
                it.range("load", |it| _ = it.work(if step == 5 { 110 * MS } else { MS }));
                it.launch("gemm", 90 * MS).call("hipStreamSynchronize", Story::sync);
            });
        }
    });
    assert_eq!(
        column(&slow, "causes"),
        json!([[{"kind": "range", "name": "load", "duration_ns": 110 * MS}]])
    );
}

#[test]
fn a_label_selects_its_instance_in_the_file_given() {
    let names = [
        ("mlp", "mlp[19]"),
        ("layer 2", "layer 2[19]"),
        ("aten::mm, op_id = NTH", "aten::mm[19]"),
        ("request NTH", "request 19"),
        ("!GET /a*, 1..2", r"\!GET \/a\*\, 1\..2[19]"),
    ];
    for (name, label) in names {
        let scratch = Scratch::new();
        story::write(&scratch, "other.db", |it| _ = it.range(name, |it| _ = it.work(US)));
        story::write(&scratch, "t.db", |it| {
            for nth in 1..=20 {
                it.range(if nth <= 8 { "prefill" } else { "decode" }, |it| {
                    it.range("layer 1", |it| _ = it.work(US));
                    let ns = if nth == 19 { 9 * MS } else { MS };
                    it.range(&name.replace("NTH", &nth.to_string()), |it| _ = it.work(ns));
                    it.work(50 * MS);
                });
            }
        });
        for command in ["regions t.db", "regions t.db -r decode", "regions other.db t.db"] {
            assert_eq!(column(&json(&scratch, command)["slow"], "selector"), json!([label]));
            assert_has(&text(&scratch, command), &format!("  {label}"));
        }
        let selected = scratch.rtl(["regions", "t.db", "--json", "-r", label]).without_simgpu().ok().json();
        assert_eq!(column(&selected["regions"], "host_ns"), json!([9 * MS]));
    }
}
