//! `tacit._native`: the crates behind the Python package. Arrays come in as buffers and go out as bytes, and small
//! results go out as JSON; the package's Python gives them their pandas and NumPy form.

mod bridge;
mod error;
mod fed;
mod image;
mod keys;
mod network;
mod passphrases;
mod plan;
mod predictions;
mod read;
mod session;
mod shards;
mod statistics;
mod studies;
mod table;
mod vector;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        error::{PrecisionError, UnanswerableError},
        fed::{aggregate_updates, decrypt_update, describe_update, encrypt_update, stream_updates},
        image::{filter_image, match_images},
        keys::{Public, Secret},
        network::Server,
        passphrases::{Passphrase, change_identity_passphrase, change_key_passphrase},
        plan::plan,
        predictions::{Compiled, predict_on},
        read::{read_labels, read_table},
        session::{Session, read_model},
        shards::{Layout, Manifest, decrypt_sums},
        studies::{Answer, Asked, Mapping, Plan, Rows, Site, Study, draft, identity},
        table::{condition_columns, rows_meeting},
        vector::Vector,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_GROUPS: usize = analytics::Cohort::MAX_GROUPS;
}
