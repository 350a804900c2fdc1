//! The audit's image: a smiling face on stripes, over a grey ramp.

use super::{KNOWN, SIDE};

/// The known rows are a strip of 16 greys, as on a test card. The ramp has greys that the strip lacks.
pub(super) fn pixel(x: usize, y: usize) -> u8 {
    let within = |across: f64, down: f64, radius: f64| (x as f64 - across).hypot(y as f64 - down) < radius;
    let grey = |step: usize| (17 * step) as u8;
    let is_eye = within(23.5, 24.0, 3.2) || within(39.5, 24.0, 3.2);
    let is_mouth = y > 34 && within(31.5, 30.0, 15.0) && !within(31.5, 30.0, 11.5);
    match y {
        _ if y < KNOWN / SIDE => grey(16 * x / SIDE),
        56.. => (4 * x + y % 4) as u8,
        _ if is_eye || is_mouth => 0,
        _ if within(31.5, 30.0, 22.0) => grey(15 - (x + y) / 24),
        _ => grey(3 + (x + y) / 6 % 4),
    }
}
