//! A formula's plan as JSON, for `tacit plan` and the Python package.

use ckks_core::cost::{Prediction, Source};
use ckks_core::formula::{FormulaPlan, Measured};
use serde_json::{Value, json};

/// The plan's parameters and promises, with what was predicted and measured of it.
pub fn report(
    plan: &FormulaPlan,
    prediction: &Prediction,
    source: &Source,
    measured: Option<Measured>,
) -> Value {
    let (parameters, spec) = (&plan.plan.parameters, &plan.plan.spec);
    let limits =
        plan.limits.iter().map(|limit| json!({ "term": limit.term, "holds_from": limit.holds_from }));
    json!({
        "ring": parameters.ring(),
        "log_qp": parameters.log_qp(),
        "depth": parameters.depth(),
        "bootstraps": plan.plan.bootstraps(),
        "security": spec.security.bits(),
        "primes": {
            "base": spec.base, "levels": spec.levels, "extra": spec.scaling.extra_prime_bits(),
            "special": spec.special, "digit": spec.digit_primes,
        },
        "scaling": spec.scaling.to_string(),
        "batch_size": plan.slots,
        "blocks": plan.blocks(),
        "bytes": { "ciphertext": plan.plan.ciphertext_bytes(), "keys": plan.plan.key_bytes(), "memory": plan.memory_bytes },
        "promised": {
            "bits": plan.promised_bits, "error": plan.error_bound, "holds_from": plan.holds_from,
            "limits": Value::from_iter(limits),
        },
        "predicted": {
            "bits": plan.predicted_bits, "seconds": prediction.seconds, "coverage": prediction.coverage,
            "calibration": source,
        },
        "measured": measured.map(|run| json!({ "bits": run.bits, "error": run.error, "seconds": run.seconds })),
        "explanation": plan.plan.explanation(),
    })
}
