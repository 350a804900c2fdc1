//! Which updates may be added together.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use ckks_core::wire::Reader;
use ckks_core::{Context, KeyId};
use messages::{Message, Remedy, Setting};

use crate::capacity::MAX_UPDATES;
use crate::header::{Form, Header, of_round};
use encryptors::{Error, Result, bad_input};

pub(crate) fn no_updates() -> Error {
    bad_input("the sum", "has no updates; give at least one")
}

/// The header of a sum as it grows, and the rules for what may join it.
#[derive(Debug)]
pub(crate) struct Ledger {
    pub context: Context,
    pub key: KeyId,
    pub total: Header,
    first: String,
    /// Where each update's id was met.
    sources: BTreeMap<String, Arc<str>>,
    /// Where each site was met.
    sites: BTreeMap<String, Arc<str>>,
}

impl Ledger {
    /// An empty ledger, for updates like this one.
    pub fn like(name: &str, header: &Header, reader: &Reader<impl Read>) -> Self {
        Self {
            context: reader.context().clone(),
            key: reader.key_id(),
            total: Header {
                samples: 0,
                updates: Vec::new(),
                seeded: Vec::new(),
                sites: BTreeSet::new(),
                ..header.clone()
            },
            first: name.to_owned(),
            sources: BTreeMap::new(),
            sites: BTreeMap::new(),
        }
    }

    pub fn enter(&mut self, name: &str, header: &Header, reader: &Reader<impl Read>) -> Result<()> {
        let key = reader.key_id();
        let (first, refuse) = (&self.first, |reason: String| Err(bad_input(name, reason)));
        if key != self.key {
            return refuse(format!(
                "is under key {key}, and {first} is under key {}; have every site use one public key",
                self.key
            ));
        }
        if header.capacity != self.total.capacity
            || reader.context().parameters() != self.context.parameters()
        {
            return refuse(format!(
                "states another capacity than {first}; have every site use one public key"
            ));
        }
        if header.round != self.total.round {
            let [this, that] = [header.round, self.total.round].map(of_round);
            return refuse(format!("is {this}, and {first} is {that}; add the updates of one round only"));
        }
        let (ours, theirs) = (&self.total.tensors, &header.tensors);
        if let Some(tensor) = ours.keys().chain(theirs.keys()).find(|&t| ours.get(t) != theirs.get(t)) {
            return refuse(format!(
                "tensor {tensor:?} is {} here, and {} in {first}; have every site send the same model",
                describe(theirs.get(tensor)),
                describe(ours.get(tensor))
            ));
        }
        let source = Arc::from(name);
        for id in &header.updates {
            if let Some(earlier) = self.sources.insert(id.clone(), Arc::clone(&source)) {
                return refuse(format!("repeats an update that is in {earlier}; give each update once"));
            }
        }
        for site in &header.sites {
            if let Some(earlier) = self.sites.insert(site.clone(), Arc::clone(&source)) {
                return refuse(format!(
                    "is from site {site:?}, and so is {earlier}; give one update for each site"
                ));
            }
        }
        if self.sources.len() > MAX_UPDATES {
            return refuse(format!("takes the sum past the limit of {MAX_UPDATES} updates; give fewer"));
        }
        let (samples, limit) = (self.total.samples + header.samples, self.total.capacity.samples);
        if samples > limit {
            let reason = format!(
                "takes the sum to {samples} samples, past the key's capacity of {limit}; make keys for more samples"
            );
            return Err(bad_input(name, Message::new(reason, &[Remedy::Raise(Setting::MaxSamples)])));
        }
        self.total.samples = samples;
        self.total.grid = self.total.grid.min(header.grid);
        if self.total.order.is_empty() {
            self.total.order.clone_from(&header.order);
        }
        self.total.updates.extend_from_slice(&header.updates);
        self.total.seeded.extend_from_slice(&header.seeded);
        self.total.sites.extend(header.sites.iter().cloned());
        self.total.format = self.total.format.take().or_else(|| header.format.clone());
        Ok(())
    }
}

fn describe(form: Option<&Form>) -> String {
    form.map_or("absent".into(), |Form { dtype, shape }| format!("{dtype:?} {shape:?}"))
}
