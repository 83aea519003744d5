//! Who waits for whom: ranks by steps as a heat map, and the report's findings.

use maud::{Markup, html};
use rtl_report::text::Topic;
use rtl_report::text::units::{counted, duration};

use crate::blocks::{Choice, blocks};
use crate::names::short;
use crate::run::Run;
use crate::values::{Rank, Waiting};

const MAX_CELLS: usize = 12_800;

pub fn section(run: &Run) -> Option<Markup> {
    let (ranks, text) = run.ranks.as_ref()?;
    Some(html! {
        @if let Some(waiting) = &ranks.waiting { (heat_map(waiting)) }
        (blocks(text.of(Topic::Waiting), &run.keys, Choice::Narrows))
        h3 { "Regions, by rank" }
        (blocks(text.of(Topic::Regions), &run.keys, Choice::Narrows))
    })
}

fn heat_map(Waiting { ranks, matrix }: &Waiting) -> Markup {
    let most_ns = matrix.waited_ns.iter().flatten().copied().max().unwrap_or(0);
    let mut rows: Vec<_> = ranks.iter().zip(&matrix.waited_ns).enumerate().collect();
    // Of very many ranks, those that wait least are the ones that the others wait for.
    rows.sort_by_key(|(_, (_, waits))| waits.iter().copied().fold(0, i64::saturating_add));
    rows.truncate(MAX_CELLS / matrix.columns.len().max(1));
    rows.sort_by_key(|&(at, _)| at);
    let name = |it: &Rank| match it.rank {
        Some(rank) if ranks.iter().filter(|other| other.rank == it.rank).count() == 1 => {
            format!("rank {rank}")
        }
        _ => format!("pid {}", it.pid),
    };
    let columns: Vec<_> = matrix.columns.iter().map(|it| rtl_report::text::clip(&short(it), 30)).collect();
    html! {
        figure {
            figcaption {
                "How long each rank waited in each step: 0 " span.ramp {} " " (duration(most_ns)) ". "
                span.note {
                    "An empty cell in a filled column is the rank that came last."
                    @if matrix.steps_per_column > 1 { " A column is " (counted(matrix.steps_per_column as i64, "step")) "." }
                    @if rows.len() < ranks.len() { " These are the " (rows.len()) " ranks that waited least." }
                }
            }
            table.heat {
                @for (_, (rank, waits)) in rows {
                    tr {
                        th scope="row" { (name(rank)) }
                        @for (column, &ns) in columns.iter().zip(waits) {
                            td title={ (column) ": " (duration(ns)) }
                                style={ "--heat:" ((100.0 * ns as f64 / most_ns.max(1) as f64).round()) "%" } {}
                        }
                    }
                }
            }
            p.note.ends { span { (columns.first().map_or("", String::as_str)) } span { (columns.last().map_or("", String::as_str)) } }
        }
    }
}
