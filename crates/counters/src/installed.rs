//! The file in which rocprofiler-sdk defines its counters.

use std::path::{Path, PathBuf};
use std::{env, fs};

use yaml_rust2::{Yaml, YamlLoader};

use crate::{Architecture, Definition, Source};

const VARIABLE: &str = "ROCPROFILER_METRICS_PATH";
/// Newer releases use the second.
const FILE_NAMES: [&str; 2] = ["counter_defs.yaml", "config.yaml"];

pub struct Installed {
    pub path: PathBuf,
    /// Each with the architectures that it holds for.
    entries: Vec<(String, Vec<String>, Definition)>,
}

impl Installed {
    /// Looks where `ROCPROFILER_METRICS_PATH` says, or else in the usual places of ROCm.
    pub fn find() -> Result<Option<Self>, String> {
        let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let in_folder = |folder: &Path| FILE_NAMES.iter().map(|it| folder.join(it)).find(|it| it.is_file());
        if let Some(given) = variable(VARIABLE) {
            let path = in_folder(&given).or_else(|| given.is_file().then(|| given.clone()));
            let [old, new] = FILE_NAMES;
            let complaint = || format!("{VARIABLE} is {}, which has no {old} or {new}", given.display());
            return Self::read(&path.ok_or_else(complaint)?).map(Some);
        }
        let roots = variable("ROCM_PATH").into_iter().chain(["/opt/rocm", "/usr"].map(PathBuf::from));
        let found = roots.filter_map(|root| in_folder(&root.join("share/rocprofiler-sdk"))).next();
        found.map(|path| Self::read(&path)).transpose()
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let entries = fs::read_to_string(path).map_err(|error| error.to_string()).and_then(|it| entries(&it));
        let complaint = |problem| format!("cannot use the definitions in {}: {problem}", path.display());
        Ok(Self { path: path.into(), entries: entries.map_err(complaint)? })
    }

    pub(crate) fn definitions(
        &self,
        architecture: Architecture,
    ) -> impl Iterator<Item = (String, Definition)> {
        let own =
            self.entries.iter().filter(move |(_, all, _)| all.iter().any(|it| it == architecture.name()));
        own.map(|(name, _, definition)| (name.clone(), definition.clone()))
    }
}

fn entries(text: &str) -> Result<Vec<(String, Vec<String>, Definition)>, String> {
    let documents = YamlLoader::load_from_str(text.trim_start_matches('\u{feff}'));
    let documents = documents.map_err(|error| error.to_string())?;
    let root = documents.first().unwrap_or(&Yaml::Null);
    let mut entries = Vec::new();
    let mut add = |name: &Yaml, counter: &Yaml, architectures: Vec<&str>, variant: &Yaml| {
        let words = variant["description"].as_str().or(counter["description"].as_str()).unwrap_or_default();
        if let (Some(name), Some(source)) = (name.as_str(), source(variant)) {
            let definition = Definition { source, description: words.trim().into() };
            entries.push((name.into(), architectures.into_iter().map(String::from).collect(), definition));
        }
    };
    for counter in items(&root["rocprofiler-sdk"]["counters"]) {
        for variant in items(&counter["definitions"]) {
            let architectures = items(&variant["architectures"]).filter_map(Yaml::as_str).collect();
            add(&counter["name"], counter, architectures, variant);
        }
    }
    // Before ROCm 7 the file was a map of names, each with a map whose keys are like `gfx90a/gfx942`.
    for (name, counter) in root.as_hash().into_iter().flatten() {
        for (architectures, variant) in counter["architectures"].as_hash().into_iter().flatten() {
            add(name, counter, architectures.as_str().unwrap_or_default().split('/').collect(), variant);
        }
    }
    if entries.is_empty() { Err("it defines no counter".into()) } else { Ok(entries) }
}

fn items(list: &Yaml) -> impl Iterator<Item = &Yaml> {
    list.as_vec().into_iter().flatten()
}

fn source(variant: &Yaml) -> Option<Source> {
    let text = |key: &str| match &variant[key] {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        _ => None,
    };
    let raw = || Some(Source::Raw { block: text("block")?, event: text("event")?.parse().ok()? });
    raw().or_else(|| text("expression").map(Source::Derived))
}
