//! What a PyTorch trace says of the whole process, before or after its events.

use std::io::Read;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Gpu, Id};
use serde_json::Value;

use crate::import::Builder;
use crate::import::json::Json;

#[derive(Default)]
pub struct Header {
    /// The top-level keys that only the profiler writes were seen.
    pub is_profilers: bool,
    devices: Vec<Value>,
    rank: Option<u32>,
    host: String,
    /// The wall time that the events count from. Without it they count from 1970.
    base_ns: Option<i64>,
    /// By pid, and by pid and tid.
    pub process_names: HashMap<i64, String>,
    pub thread_names: HashMap<(u32, u32), String>,
}

impl Header {
    /// Reads or skips the value of a top-level key.
    pub fn read(&mut self, json: &mut Json<impl Read>, key: &str) -> Result<()> {
        match key {
            "deviceProperties" | "computeProperties" => {
                self.is_profilers = true;
                self.devices = json.value::<Value>()?.as_array_mut().map(std::mem::take).unwrap_or_default();
            }
            "schemaVersion" => {
                self.is_profilers = true;
                json.skip()?;
            }
            "distributedInfo" => json.object(|json, key| match key {
                "rank" => json.value().map(|rank: Value| self.rank = small(&rank)),
                _ => json.skip(),
            })?,
            "host_name" => self.host = json.value::<Value>()?.as_str().unwrap_or_default().into(),
            "baseTimeNanoseconds" => self.base_ns = json.value::<Value>()?.as_i64(),
            _ => json.skip()?,
        }
        Ok(())
    }

    /// Describes the processes and threads that have events, and the GPUs `used`.
    pub fn apply(mut self, builder: &mut Builder, used: impl Iterator<Item = Id>) {
        builder.gpus.extend(used.map(|id| (id, self.gpu(id))));
        if builder.processes().is_empty() {
            builder.process(0);
        }
        // A file that is cut off may have lost its base.
        let wall_offset_ns = self.base_ns.or((!builder.is_cut_off).then_some(0));
        let mut pids = Vec::new();
        for process in builder.processes() {
            process.command = self.process_names.remove(&process.pid.into()).unwrap_or_default();
            (process.rank, process.wall_offset_ns) = (self.rank, wall_offset_ns);
            process.host.clone_from(&self.host);
            process.boot_id =
                wall_offset_ns.map_or(String::new(), |ns| format!("wall time of {} from {ns}", self.host));
            pids.push(process.pid);
        }
        for thread in builder.threads() {
            thread.name = self.thread_names.remove(&(pids[thread.process_id as usize - 1], thread.tid));
        }
    }

    /// On AMD's GPUs the events' numbers count the CPUs too, so they may miss the list.
    fn gpu(&self, id: Id) -> Gpu {
        let all_alike = self.devices.iter().all(|device| device["name"] == self.devices[0]["name"]);
        let device =
            self.devices.iter().find(|device| all_alike || device["id"] == id).unwrap_or(&Value::Null);
        let model = device["name"].as_str().filter(|name| !name.is_empty());
        let is_nvidias = model.is_some_and(|name| ["NVIDIA", "Tesla"].iter().any(|it| name.starts_with(it)));
        let architecture = match small(&device["computeMajor"]).zip(small(&device["computeMinor"])) {
            Some((major, minor)) if is_nvidias => Some(format!("sm_{major}{minor}")),
            Some((9, 4)) => Some("gfx942".into()),
            Some((9, 5)) => Some("gfx950".into()),
            // Any other version stands for several of AMD's architectures.
            _ => None,
        };
        let (host, model, compute_units) =
            (self.host.clone(), model.map(String::from), small(&device["numSms"]));
        Gpu { host, model, architecture, compute_units, ..Gpu::default() }
    }
}

fn small(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
