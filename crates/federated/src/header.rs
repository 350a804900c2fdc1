//! What an update or a sum says in the clear.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use ckks_core::Parameters;
use ckks_core::internal::compact::is_compact;
use ckks_core::internal::{Grid, Terms};
use ckks_core::wire::Reader;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::capacity::{Kind, MAX_UPDATES, is_zero};
use crate::tensor::elements;
use crate::{Capacity, Dtype};
use encryptors::Result;

/// The longest name of a site.
pub(crate) const MAX_NAME_BYTES: usize = 64;
/// The hexadecimal digits of an update's id.
const ID_DIGITS: usize = 32;
/// The most that a site's grid moves one of its weights.
const GRID_ERROR: f64 = 1.0 / (1 << 18) as f64;

/// The bits of a site's grid: as coarse as its samples allow, up to what the noise of any sum needs.
pub(crate) fn grid_bits(parameters: &Parameters, samples: u64) -> u32 {
    let affordable = Grid::bits_within(parameters, GRID_ERROR) + samples.max(1).ilog2();
    affordable.min(Grid::bits_for(parameters, MAX_UPDATES))
}

/// What is in an update or a sum. Anyone who has the file can read this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many sites' updates it holds.
    pub updates: usize,
    /// Their samples together.
    pub samples: u64,
    /// The number of tensors.
    pub tensors: usize,
    /// The number of values in all tensors.
    pub values: usize,
    /// The round that they belong to, if the sites gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Form {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
}

impl Form {
    /// Saturating, so that a shape past counting is refused with the total.
    pub fn len(&self) -> usize {
        elements(&self.shape).unwrap_or(usize::MAX)
    }
}

/// After it come the floats of all tensors in order of name, packed end to end, and then the integers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Header {
    pub capacity: Capacity,
    pub tensors: BTreeMap<String, Form>,
    pub format: Option<String>,
    pub samples: u64,
    /// The random id of each update in it.
    pub updates: Vec<String>,
    /// In slots, every update's coefficients are multiples of 2 to this power. Release 0.1 has no grid.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub grid: u32,
    /// The tensors in the order that they were given, each by its place in `tensors`. Release 0.1 has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<usize>,
    /// For each compact update, whether its id is the seed of its masks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seeded: Vec<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
    /// The sites that gave a name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub sites: BTreeSet<String>,
}

/// The kind of file that starts with `note`, and what it holds, if it is an update or a sum.
pub fn describe(note: &str) -> Option<(&'static str, Value)> {
    let header: Header = serde_json::from_str(note).ok()?;
    let Summary { updates, samples, tensors, round, .. } = header.summary();
    let sites =
        Some(header.sites).filter(|sites| !sites.is_empty() && sites.iter().all(|site| is_site_name(site)));
    let kind = if updates == 1 { "federated update" } else { "federated sum" };
    Some((
        kind,
        json!({ "updates": updates, "samples": samples, "tensors": tensors, "round": round, "sites": sites }),
    ))
}

impl Header {
    pub fn new_id() -> Result<String> {
        let mut bytes = [0; ID_DIGITS / 2];
        getrandom::fill(&mut bytes).map_err(|error| ckks_core::Error::Randomness(error.to_string()))?;
        Ok(Self::id_of(u128::from_le_bytes(bytes)))
    }

    pub fn id_of(number: u128) -> String {
        format!("{number:0ID_DIGITS$x}")
    }

    pub fn read(reader: &mut Reader<impl Read>) -> Result<Self> {
        let header: Self = reader.read_note()?;
        let Summary { updates, samples, values, .. } = header.summary();
        let parameters = reader.context().parameters();
        let mut places = header.order.clone();
        places.sort_unstable();
        let fault = if !header.capacity.fits(parameters) {
            "its capacity does not match its parameters"
        } else if !(updates as u64..=header.capacity.samples).contains(&samples) {
            "its number of samples is impossible"
        } else if !(1..=MAX_UPDATES).contains(&updates)
            || header.updates.iter().any(|id| parse_id(id).is_none())
            || header.seeded.len() != if is_compact(parameters) { updates } else { 0 }
        {
            "its list of updates is impossible"
        } else if header.sites.len() > updates || !header.sites.iter().all(|site| is_site_name(site)) {
            "its list of sites is impossible"
        } else if !(1..usize::MAX).contains(&values) {
            "its shapes are impossible"
        } else if header.grid
            > if is_compact(parameters) { 0 } else { grid_bits(parameters, samples / updates as u64) }
        {
            "its grid is impossible"
        } else if !places.is_empty() && !places.into_iter().eq(0..header.tensors.len()) {
            "its order of tensors is impossible"
        } else {
            return Ok(header);
        };
        Err(reader.damaged(fault).into())
    }

    pub fn summary(&self) -> Summary {
        let values = self.values(Kind::Float).saturating_add(self.values(Kind::Integer));
        Summary {
            updates: self.updates.len(),
            samples: self.samples,
            tensors: self.tensors.len(),
            values,
            round: self.round,
        }
    }

    /// What each ciphertext of this kind is the sum of, in slots.
    pub fn terms(&self, parameters: &Parameters, kind: Kind) -> Terms {
        let count = self.updates.len();
        let spacing = |samples| f64::from(grid_bits(parameters, samples)).exp2();
        Terms {
            count,
            bound: self.capacity.range(kind) * kind.factor(self.samples),
            bits: self.grid,
            // No site has more than all the samples, and its spacing is at most in proportion to its own.
            spacing: (count as f64 * spacing(self.samples)).min(self.samples as f64 * spacing(1)),
        }
    }

    pub fn forms(&self, kind: Kind) -> impl Iterator<Item = (&String, &Form)> {
        self.tensors.iter().filter(move |(_, form)| form.dtype.kind() == kind)
    }

    pub fn values(&self, kind: Kind) -> usize {
        self.forms(kind).fold(0, |count, (_, form)| count.saturating_add(form.len()))
    }

    /// The seeds of the updates that were encrypted with the secret key.
    pub fn seeds(&self) -> Vec<u128> {
        self.updates
            .iter()
            .zip(&self.seeded)
            .filter(|(_, seeded)| **seeded)
            .filter_map(|(id, _)| parse_id(id))
            .collect()
    }
}

fn parse_id(id: &str) -> Option<u128> {
    u128::from_str_radix(id, 16).ok().filter(|&number| Header::id_of(number) == id)
}

/// Whether it is short, and prints as what it is.
pub(crate) fn is_site_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.trim() == name && !name.contains(char::is_control)
}

/// How errors speak of a round.
pub(crate) fn of_round(round: Option<u64>) -> String {
    round.map_or("of no round".into(), |round| format!("of round {round}"))
}
