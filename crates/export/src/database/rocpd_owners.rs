//! What rocpd's events refer to: hosts, processes, threads, agents, queues, streams and kernel symbols.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rtl_store::{Id, Process, Symbol, Thread};
use serde_json::json;

use super::{Database, PID_STRIDE, row};
use crate::rocprof;
use crate::source::Source;

/// The keys of a node, of a process on it, and of one of its threads.
pub type Keys = [i64; 3];

/// Writes them all, and returns the keys for each thread.
pub fn write(source: &Source, database: &mut Database) -> Result<BTreeMap<Id, Keys>> {
    let (mut nodes, mut processes, mut repeats) = (HashMap::default(), BTreeMap::new(), HashMap::default());
    for process in source.processes.values() {
        let Process { id, pid, start_ns, end_ns, ref host, ref command, rank, .. } = *process;
        let nid = *nodes.entry(host.as_str()).or_insert(id);
        if nid == id {
            let row = row![id, id, host.clone(), "Linux".to_owned(), host.clone()];
            database.insert("rocpd_info_node (id, hash, machine_id, system_name, hostname)", row)?;
        }
        let key = unique(pid, &mut repeats);
        processes.insert(id, [nid, key]);
        let row = row![
            key,
            nid,
            pid,
            start_ns,
            end_ns,
            start_ns,
            end_ns,
            command.clone(),
            json!({ "rank": rank }).to_string()
        ];
        database.insert(
            r#"rocpd_info_process (id, nid, pid, init, fini, start, "end", command, extdata)"#,
            row,
        )?;
    }
    let keys = |id| processes.get(&id).copied().with_context(|| source.trace.missing::<Process>(id));

    let mut threads = BTreeMap::new();
    repeats.clear();
    for Thread { id, process_id, tid, name } in source.threads.values().cloned() {
        let ([nid, pid], key) = (keys(process_id)?, unique(tid, &mut repeats));
        threads.insert(id, [nid, pid, key]);
        database.insert("rocpd_info_thread (id, nid, pid, tid, name)", row![key, nid, pid, tid, name])?;
    }
    for queue in source.queues.values() {
        let [nid, pid] = keys(queue.process_id)?;
        database.insert(
            "rocpd_info_queue (id, nid, pid, name)",
            row![queue.id, nid, pid, format!("Queue {}", queue.number)],
        )?;
    }
    const STREAM: &str = "rocpd_info_stream (id, nid, pid, name)";
    for stream in source.streams.values() {
        let ([nid, pid], name) = (keys(stream.process_id)?, stream.name.clone());
        database.insert(
            STREAM,
            row![stream.id, nid, pid, name.unwrap_or_else(|| format!("Stream {:#x}", stream.handle))],
        )?;
    }

    // The first process owns what belongs to none in our trace, but must in this one.
    let Some(&first @ [nid, pid]) = processes.values().next() else { return Ok(threads) };
    database.insert(STREAM, row![0, nid, pid, "Unknown stream".to_owned()])?;
    agents(source, database, |host| nodes.get(host).map_or(first, |id| processes[id]))?;
    let row = row![1, nid, pid, rocprof::host_agent(source), String::new()];
    database.insert("rocpd_info_code_object (id, nid, pid, agent_id, uri)", row)?;
    symbols(source, database, first)?;
    Ok(threads)
}

/// Readers show these keys as pids and tids, so they differ from them only where one is repeated.
fn unique(number: u32, repeats: &mut HashMap<u32, i64>) -> i64 {
    i64::from(number) + *repeats.entry(number).and_modify(|count| *count += 1).or_default() * PID_STRIDE
}

fn agents(source: &Source, database: &mut Database, owner: impl Fn(&str) -> [i64; 2]) -> Result<()> {
    const AGENT: &str = "rocpd_info_agent (id, nid, pid, type, absolute_index, logical_index, type_index, name, \
                         model_name, vendor_name, product_name, user_name, extdata)";
    for gpu in source.gpus.values() {
        let ([nid, pid], id, name) =
            (owner(&gpu.host), gpu.id, gpu.architecture.as_deref().unwrap_or("GPU").to_owned());
        let (model, vendor, about) =
            (&gpu.model, rocprof::vendor(gpu).to_owned(), rocprof::gpu_agent(gpu).to_string());
        let row = row![
            id,
            nid,
            pid,
            "GPU".to_owned(),
            id,
            id,
            id,
            name,
            model.clone(),
            vendor,
            model.clone(),
            gpu.name.clone(),
            about
        ];
        database.insert(AGENT, row)?;
    }
    let ([nid, pid], id) = (owner(""), rocprof::host_agent(source));
    let row = row![id, nid, pid, "CPU".to_owned(), id, id, 0, "host".to_owned()];
    database
        .insert("rocpd_info_agent (id, nid, pid, type, absolute_index, logical_index, type_index, name)", row)
}

fn symbols(source: &Source, database: &mut Database, [nid, pid]: [i64; 2]) -> Result<()> {
    const SYMBOL: &str = "rocpd_info_kernel_symbol (id, nid, pid, code_object_id, kernel_name, display_name, \
                          arch_vgpr_count, accum_vgpr_count, sgpr_count, extdata)";
    let registers = rocprof::registers_of_symbols(source)?;
    for symbol in source.trace.rows::<Symbol>() {
        let Symbol { id, name_id, signature_id, mangled_id } = symbol?;
        let (name, signature, mangled) =
            (source.text(name_id)?, source.text(signature_id)?, source.text(mangled_id)?);
        let label = if source.trace.is_overloaded(id)? { &signature } else { &name };
        let about = json!({
            "kernel_id": id, "formatted_kernel_name": *signature, "demangled_kernel_name": *signature,
            "truncated_kernel_name": *name,
        });
        let [vgprs, agprs, sgprs] = registers.get(&id).copied().unwrap_or_default();
        database.insert(
            SYMBOL,
            row![
                id,
                nid,
                pid,
                1,
                mangled.to_string(),
                label.to_string(),
                vgprs,
                agprs,
                sgprs,
                about.to_string()
            ],
        )?;
    }
    Ok(())
}
