//! `tacit._native`: the crates behind the Python package. Arrays come in as buffers and go out as bytes, and small
//! results go out as JSON; the package's Python gives them their pandas and NumPy form.

mod bridge;
mod error;
mod fed;
mod image;
mod keys;
mod plan;
mod session;
mod shards;
mod statistics;
mod table;
mod vector;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("PrecisionError", module.py().get_type::<error::PrecisionError>())?;
    module.add_class::<keys::Public>()?;
    module.add_class::<keys::Secret>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<shards::Layout>()?;
    module.add_class::<shards::Manifest>()?;
    module.add_class::<vector::Vector>()?;
    module.add_function(wrap_pyfunction!(fed::aggregate_updates, module)?)?;
    module.add_function(wrap_pyfunction!(fed::decrypt_update, module)?)?;
    module.add_function(wrap_pyfunction!(fed::encrypt_update, module)?)?;
    module.add_function(wrap_pyfunction!(plan::plan, module)?)?;
    module.add_function(wrap_pyfunction!(session::read_model, module)?)?;
    module.add_function(wrap_pyfunction!(table::read_labels, module)?)?;
    module.add_function(wrap_pyfunction!(shards::decrypt_sums, module)?)
}
