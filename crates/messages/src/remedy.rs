//! What a user can change, as a value that each front end words for its own users.

use std::fmt;

macro_rules! settings {
    ($($(#[$doc:meta])* $setting:ident = $name:literal,)*) => {
        /// Something that a user chooses.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Setting {
            $($(#[$doc])* $setting,)*
        }

        impl Setting {
            /// Every setting.
            pub const ALL: &[Self] = &[$(Self::$setting),*];

            /// Its name in a server's refusals, such as `skip_rows`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$setting => $name,)*
                }
            }
        }
    };
}

settings! {
    /// What separates a table's cells.
    Delimiter = "delimiter",
    /// A table's decimal mark.
    Decimal = "decimal",
    /// Whether a table starts with column names.
    Header = "header",
    /// How many lines lie above a table.
    SkipRows = "skip_rows",
    /// A table's text encoding.
    Encoding = "encoding",
    /// A workbook's sheet.
    Sheet = "sheet",
    /// A table's codes for a missing cell.
    Missing = "missing",
    /// Whether a table's dates have the day or the month first.
    DateOrder = "date_order",
    /// The column to predict.
    Label = "label",
    /// The label's positive value.
    Positive = "positive",
    /// The columns that are no features.
    Ignore = "ignore",
    /// The columns that are categories.
    Categorical = "categorical",
    /// A model's outcome and terms.
    Formula = "formula",
    /// The weight of a fit's penalty.
    Penalty = "penalty",
    /// The condition that rows must meet.
    Where = "where",
    /// The columns that are SNPs, whatever they look like.
    Include = "include",
    /// Whether the server computes a score's sigmoid.
    ServerSigmoid = "server_sigmoid",
    /// Which stored set is meant.
    Dataset = "dataset",
    /// Which stored model is meant.
    ModelName = "model_name",
    /// Whether an upload adds to a set that exists.
    Append = "append",
    /// The label of an upload, or how many inputs a model takes together.
    Batch = "batch",
    /// Whether results are flooded.
    Flood = "flood",
    /// Whether an upload takes the place of an earlier one.
    Replace = "replace",
    /// Which upload is meant, by its id.
    Upload = "upload",
    /// The declared bounds of a set's columns.
    Bounds = "bounds",
    /// The declared levels of a set's columns.
    Levels = "levels",
    /// Whether a set gives scores.
    AllowScore = "allow_score",
    /// Whether an encryptor may leak.
    AllowLeaky = "allow_leaky",
    /// The rows that keys have room for.
    MaxRows = "max_rows",
    /// The samples that keys have room for.
    MaxSamples = "max_samples",
    /// The range of weights that keys have room for.
    WeightRange = "weight_range",
    /// The range of integers that keys have room for.
    IntegerRange = "integer_range",
    /// Whether keys have a level for the encryptor.
    SpareLevel = "spare_level",
    /// The name of the site that makes an update.
    Site = "site",
    /// The tensors that are left out of an update.
    Exclude = "exclude",
    /// The image operations that keys are made for.
    Op = "op",
    /// The margin that an image is encrypted with.
    Reach = "reach",
    /// The error that a compiled model may have.
    Tolerance = "tolerance",
    /// The room in a compiled model's intervals.
    Margin = "margin",
    /// What a model's training subtracted from its pixels.
    Mean = "mean",
    /// What it then divided them by.
    Std = "std",
    /// The certificate of a private authority.
    CaFile = "ca_file",
    /// A server's address.
    Listen = "listen",
    /// Where a server keeps sets and models.
    DataDir = "data_dir",
    /// A server's certificates.
    TlsCert = "tls_cert",
    /// A server's private key.
    TlsKey = "tls_key",
    /// A server's largest request.
    MaxBodyMib = "max_body_mib",
    /// How many jobs a server runs at once.
    MaxJobs = "max_jobs",
    /// A server's longest request.
    MaxSeconds = "max_seconds",
    /// How long a server lets a client stall.
    StallSeconds = "stall_seconds",
    /// The slowest that a server lets a client send or read.
    MinKibPerSecond = "min_kib_per_second",
}

impl Setting {
    /// Whether it is for a server's operator to choose, and not for a client.
    pub fn is_servers(self) -> bool {
        use Setting::*;
        matches!(
            self,
            Listen
                | DataDir
                | TlsCert
                | TlsKey
                | MaxBodyMib
                | MaxJobs
                | MaxSeconds
                | StallSeconds
                | MinKibPerSecond
        )
    }
}

/// A change that may put something right. It is shown, and sent by a server, as `raise max_rows`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Give the setting a value, or another one, or turn it on.
    Set(Setting),
    /// Leave the setting out.
    Unset(Setting),
    /// Give the setting a larger value.
    Raise(Setting),
    /// Give the setting a smaller value.
    Lower(Setting),
    /// Correct a cell of the table.
    CorrectCell,
}

impl Remedy {
    /// The verb and the setting, if it changes one.
    pub fn change(self) -> Option<(&'static str, Setting)> {
        match self {
            Self::Set(setting) => Some(("set", setting)),
            Self::Unset(setting) => Some(("unset", setting)),
            Self::Raise(setting) => Some(("raise", setting)),
            Self::Lower(setting) => Some(("lower", setting)),
            Self::CorrectCell => None,
        }
    }

    /// The change of a setting that is shown as `text`. A later release may send one that this one does not know.
    pub fn parse(text: &str) -> Option<Self> {
        let changes = |&setting| [Self::Set, Self::Unset, Self::Raise, Self::Lower].map(|how| how(setting));
        Setting::ALL.iter().flat_map(changes).find(|remedy| remedy.to_string() == text)
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.change() {
            Some((verb, setting)) => write!(f, "{verb} {}", setting.name()),
            None => f.write_str("correct the cell"),
        }
    }
}

/// A warning, or the reason for an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The cause, the place and the remedy, in words that suit any program.
    pub text: String,
    /// The changes that the text suggests.
    pub remedies: Vec<Remedy>,
}

impl Message {
    /// A `text` that suggests these `remedies`.
    pub fn new(text: impl Into<String>, remedies: &[Remedy]) -> Self {
        Self { text: text.into(), remedies: remedies.to_vec() }
    }
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self::new(text, &[])
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Message {}

/// `text`, and after it in brackets each of the `remedies` that a front end has a `wording` for.
pub fn worded(text: impl fmt::Display, remedies: &[Remedy], wording: fn(Remedy) -> Option<String>) -> String {
    let worded: Vec<_> = remedies.iter().copied().filter_map(wording).collect();
    if worded.is_empty() { text.to_string() } else { format!("{text} ({})", worded.join(", or ")) }
}

/// A `remedy` in the flags of `analytics-server`, if it is for the server's operator. No front end has other words
/// for those.
pub fn for_operator(remedy: Remedy) -> Option<String> {
    let (verb, setting) = remedy.change().filter(|(_, setting)| setting.is_servers())?;
    Some(format!("{verb} the server's {}", flag(setting)))
}

/// The flag that is named after `setting`.
pub fn flag(setting: Setting) -> String {
    format!("--{}", setting.name().replace('_', "-"))
}

#[cfg(test)]
mod tests {
    use super::Remedy::{self, *};
    use super::Setting::{self, *};
    use super::{for_operator, worded};

    #[test]
    fn a_remedy_is_read_as_it_is_shown() {
        for remedy in Setting::ALL.iter().flat_map(|&s| [Set(s), Unset(s), Raise(s), Lower(s)]) {
            assert_eq!(Remedy::parse(&remedy.to_string()), Some(remedy));
        }
        assert_eq!(Remedy::parse("raise the roof"), None);
    }

    #[test]
    fn only_remedies_with_a_wording_are_added() {
        assert_eq!(worded("no", &[CorrectCell, Set(Sheet)], for_operator), "no");
        assert_eq!(
            worded("no", &[Raise(MaxJobs), Set(Sheet), Set(DataDir)], for_operator),
            "no (raise the server's --max-jobs, or set the server's --data-dir)"
        );
    }
}
