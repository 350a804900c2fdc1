//! `tacit inspect`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use analytics::Model;
use anyhow::{Result, anyhow, bail};
use ckks_core::internal::Contents;
use ckks_core::wire::Fault;
use serde::Serialize;
use serde_json::{Value, json};

use crate::options::Common;
use crate::output;

#[derive(clap::Args)]
pub struct Inspect {
    /// Any file that Tacit writes, or a key folder
    #[arg(value_name = "FILE")]
    path: PathBuf,
}

#[derive(Default, Serialize)]
struct Description {
    file: String,
    kind: &'static str,
    /// Always true: anything else is an error.
    whole: bool,
    /// Whether it holds a secret key.
    secret: bool,
    #[serde(flatten)]
    encryption: Option<Encryption>,
    holds: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Description>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Encryption {
    version: u16,
    key: String,
    ring: usize,
    log_qp: u32,
    depth: usize,
    /// 0 if the parameters reach no level.
    security: u32,
}

impl Inspect {
    pub fn run(self, common: &Common) -> Result<()> {
        let description = if self.path.is_dir() { key_folder(&self.path) } else { file(&self.path) }?;
        output::report(common, &description, || description.text())
    }
}

fn key_folder(path: &Path) -> Result<Description> {
    let name = path.display().to_string();
    let paths = fs::read_dir(path).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| anyhow!("{name}: {error}"))?;
    paths.retain(|path| {
        ["public.key", "secret.key"].iter().any(|key| path.ends_with(key))
            || path.extension().is_some_and(|extension| extension == "columns" || extension == "invitation")
    });
    paths.sort();
    let files = paths.iter().map(|path| file(path)).collect::<Result<Vec<_>>>()?;
    let Some(public) = files.iter().find(|file| file.kind == "public keys") else {
        bail!("{name} is not a key folder, or is a damaged one: it has no public.key; name a file in it");
    };
    if let Some(stray) = files.iter().find(|file| file.encryption != public.encryption) {
        bail!(
            "{name}: damaged ({} and {} are of different keys); put back the files that were made together",
            stray.file,
            public.file
        );
    }
    let (encryption, secret) = (public.encryption.clone(), files.iter().any(|file| file.secret));
    let mut holds = json!({ "keys_for": public.holds["keys_for"] });
    if let Some(key) = files.iter().find(|file| file.secret) {
        holds["passphrase"] = key.holds["passphrase"].clone();
    }
    Ok(Description { file: name, kind: "key folder", whole: true, secret, encryption, holds, files })
}

fn file(path: &Path) -> Result<Description> {
    let name = path.display().to_string();
    let source = File::open(path).map_err(|error| anyhow!("{name}: {error}; check the name"))?;
    let contents = match ckks_core::internal::inspect(source, &name) {
        Err(foreign @ ckks_core::Error::Wire { fault: Fault::Foreign, .. }) => {
            return text_file(path, foreign);
        }
        contents => contents?,
    };
    let (kind, mut holds) = classify(&contents);
    if kind == "data set columns" {
        // Release 0.1 could not read the file if it said so itself.
        let invitation = path.with_extension("invitation");
        let beside = (invitation != path).then(|| file(&invitation).ok()).flatten();
        holds["allows_score"] = match beside.filter(|beside| beside.holds["dataset"] == holds["dataset"]) {
            Some(mut invitation) => invitation.holds["allows_score"].take(),
            None => json!("unknown; the set's invitation says, and an append warns of it"),
        };
    }
    let Contents { version, parameters, key, ciphertexts, totals, switching_keys, .. } = &contents;
    let counts = [("ciphertexts", ciphertexts), ("totals", totals), ("switching_keys", switching_keys)];
    for (what, count) in counts.into_iter().filter(|(_, count)| **count > 0) {
        holds[what] = json!(count);
    }
    let encryption = Some(Encryption {
        version: *version,
        key: key.to_string(),
        ring: parameters.ring(),
        log_qp: parameters.log_qp(),
        depth: parameters.depth(),
        security: parameters.security().map_or(0, |security| security.bits()),
    });
    let secret = contents.secret_keys > 0;
    Ok(Description { file: name, kind, whole: true, secret, encryption, holds, files: Vec::new() })
}

fn text_file(path: &Path, foreign: ckks_core::Error) -> Result<Description> {
    let file = path.display().to_string();
    if let Some(is_locked) = study::Identity::is_locked_file(path) {
        let holds = json!({ "passphrase": is_locked });
        return Ok(Description {
            file,
            kind: "identity",
            whole: true,
            secret: true,
            holds,
            ..Default::default()
        });
    }
    if inference::Model::is_at(path) {
        let model = inference::Model::open(path)?;
        let holds = json!({
            "features": model.interface().features(),
            "outputs": model.interface().output_names().len(),
            "tolerance": model.interface().tolerance(),
            "weights": "in the clear; give this file only to the model's server",
        });
        return Ok(Description { file, kind: "compiled model", whole: true, holds, ..Default::default() });
    }
    if let Ok(study) = study::Study::read(path) {
        let holds = json!({ "fingerprint": study.fingerprint(), "sites": study.sites().len() });
        return Ok(Description { file, kind: "study", whole: true, holds, ..Default::default() });
    }
    if let Ok(member) = study::Member::read(path) {
        let holds = json!({ "name": member.name(), "fingerprint": member.fingerprint() });
        return Ok(Description { file, kind: "public identity", whole: true, holds, ..Default::default() });
    }
    match Model::read(path) {
        Ok(model) => {
            let holds = json!({ "features": model.features().len() });
            Ok(Description { file, kind: "model", whole: true, holds, ..Default::default() })
        }
        Err(error) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) => {
            bail!("{file}: damaged, or not a model ({error})")
        }
        Err(_) => Err(foreign.into()),
    }
}

/// Each crate knows the notes that start its own files. Any other file is named by its frames.
fn classify(contents: &Contents) -> (&'static str, Value) {
    if contents.secret_keys > 0 {
        return ("secret key", json!({ "passphrase": contents.locked_keys > 0 }));
    }
    if let Some(purpose) = contents.keys_for() {
        let capacity = contents.notes.get(1).and_then(|note| serde_json::from_str::<Value>(note).ok());
        return ("public keys", json!({ "keys_for": purpose, "capacity": capacity }));
    }
    let owners = [
        federated::describe,
        imaging::internal::describe,
        compute::store::describe,
        analytics::internal::describe_invitation,
        analytics::dataset::shards::describe,
    ];
    owners.iter().find_map(|describe| describe(contents.notes.first()?)).unwrap_or_else(|| {
        let kinds = [
            (contents.ciphertexts, "ciphertexts"),
            (contents.totals, "encrypted totals"),
            (contents.switching_keys, "evaluation keys"),
            (contents.public_keys, "public key"),
        ];
        (kinds.into_iter().find(|&(count, _)| count > 0).map_or("stream", |(_, kind)| kind), json!({}))
    })
}

impl Description {
    fn text(&self) -> String {
        let mut lines = vec![format!("{}: {}, whole", self.file, self.kind)];
        if let Some(Encryption { version, key, ring, log_qp, depth, security }) = &self.encryption {
            let security =
                if *security == 0 { "NOT SECURE".into() } else { format!("{security}-bit security") };
            lines.push(format!("format version {version}, key {key}"));
            lines.push(format!("ring {ring}, {log_qp}-bit modulus, depth {depth}, {security}"));
        }
        for (what, value) in
            self.holds.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            match value.as_array().filter(|_| what == "terms") {
                Some(terms) => lines.extend(terms.iter().filter_map(Value::as_str).map(str::to_owned)),
                None => {
                    let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    lines.push(format!("{}: {value}", what.replace('_', " ")));
                }
            }
        }
        lines.extend(self.files.iter().map(|file| {
            let scores =
                if file.holds["allows_score"] == true { "; its owner can read every row" } else { "" };
            format!("{}: {}{scores}", file.file, file.kind)
        }));
        if self.secret {
            lines.push("holds a secret key; do not share it".into());
        }
        Vec::from_iter(lines.iter().map(|line| output::printable(line))).join("\n  ")
    }
}
