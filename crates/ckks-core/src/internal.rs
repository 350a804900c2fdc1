//! What only Tacit's other crates need. Any of it may change in any release.

pub use crate::dry_run::memory::memory_of;
pub use crate::error::{in_file, wrong_key};
pub use crate::evaluator::bootstrap::bootstrap_reals;
pub use crate::evaluator::polynomial::{series_depth, times_series};
pub use crate::formula::circuit::working_set;
pub use crate::formula::plan::plan_if_attainable;
pub use crate::formula::run::{encrypt_block, verify_with_seed};
pub use crate::formula::shift::is_shift_invariant;
pub use crate::gram::{Gram, GramKey, GramPlan, Total};
pub use crate::grid::{Grid, Terms};
pub use crate::integers::{Extent, Integers};
pub use crate::keys::secret::decrypt_chunks;
pub use crate::keys::zero::EncryptedZero;
pub use crate::keys::{is_fresh, rotations_up_to};
pub use crate::linear::{Entries, Usage, map_rotations, repeating_map};
pub use crate::memory::require_memory;
pub use crate::noise::bootstrapping_limits;
pub use crate::operation::{Counts, Operation};
pub use crate::parameters::bootstrap::bootstrappable_nested;
pub use crate::planner::cost::key_bytes;
pub use crate::tenseal::{ClientContext, ClientVector};
pub use crate::wire::file::OutputFile;
pub use crate::wire::frame::{IDENTITY_MAGIC, Kind as FrameKind};
pub use crate::wire::inspect::{Contents, inspect, read_frames};
pub use crate::wire::objects::write_new_keys;
pub use crate::wire::reader::expect_reply;
pub use crate::wire::rehearsal::{Outline, Rehearsal};
pub use crate::wire::writer::outline;

pub mod calibration {
    //! Timing the primitives, and keeping their times.
    pub use crate::cost::calibration::{Calibration, Share};
    pub use crate::cost::grid::Grid;
    pub use crate::cost::sample::timed;
    pub use crate::cost::store::{Machine, Store};
}

pub mod compact {
    //! Small ciphertexts for exact sums, for federated averaging.
    pub use crate::compact::{Compact, Decryptor, Encryptor, SCALE_BITS, Widths, is_compact, parameters};
}

pub mod flood {
    //! Flooding by a noise that was measured, for private prediction.
    pub use crate::flooding::{TAIL, decrypt_with_flood};
    pub use crate::noise::flood_factor;
}

pub mod leaky {
    //! The building blocks of the published caching schemes, and of the attacks on them.
    pub use crate::danger::leaky::{Declared, add_noise, assume_len, combine, second_polynomial, top_scale};
}

pub mod wide {
    //! Parameters under which totals and scores are flooded.
    pub use crate::wide::{Rows, flood_sole_totals, flood_totals, flood_weighted_sum, is_wide, parameters};
}

pub mod exact {
    //! Exact arithmetic under a collective key, for studies.
    pub use crate::multiparty::masks::Masks;
    pub use crate::multiparty::sums::Sums;
    pub use crate::multiparty::zero_test::ZeroTest;
}
