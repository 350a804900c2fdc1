//! A flame graph: each function is as wide as its share of the samples, and stands on its caller.

use std::collections::BTreeMap;

use super::escape;
use crate::profile::stacks::Stacks;

const WIDTH: f64 = 1100.0;
const ROW: usize = 17;
const LETTER: f64 = 6.7;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct Frame<'a> {
    samples: f64,
    callees: BTreeMap<&'a str, Frame<'a>>,
}

/// An SVG that stands alone, or in a page.
pub fn flame(stacks: &Stacks) -> String {
    let mut root = Frame::default();
    for (stack, &samples) in stacks {
        root.samples += samples as f64;
        stack.split(';').take(MAX_DEPTH).fold(&mut root, |caller, name| {
            let frame = caller.callees.entry(name).or_default();
            frame.samples += samples as f64;
            frame
        });
    }
    let (mut boxes, mut deepest) = (String::new(), 0);
    let mut pending = vec![("all threads", &root, 0.0, 0)];
    while let Some((name, frame, x, depth)) = pending.pop() {
        let share = frame.samples / root.samples.max(1.0);
        if share * WIDTH < 1.0 {
            continue;
        }
        boxes += &draw(name, frame.samples, share, x, depth);
        deepest = deepest.max(depth);
        let mut left = x;
        for (name, callee) in &frame.callees {
            pending.push((name, callee, left, depth + 1));
            left += WIDTH * callee.samples / root.samples;
        }
    }
    let height = (deepest + 1) * ROW;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' class='flame' viewBox='0 -{height} {WIDTH} {height}' \
         font-family='monospace' font-size='11'>{boxes}</svg>"
    )
}

fn draw(name: &str, samples: f64, share: f64, x: f64, depth: usize) -> String {
    let (width, top) = (share * WIDTH, (depth + 1) * ROW);
    let hue = name.bytes().fold(0u32, |hash, byte| (hash * 31 + u32::from(byte)) % 997) % 45 + 8;
    let room = ((width - 6.0) / LETTER) as usize;
    let own = name.trim_end_matches("::{{closure}}").rsplit("::").next().unwrap_or(name);
    let label = match [name, own].into_iter().find(|label| label.chars().count() <= room) {
        Some(label) => label.into(),
        None if room < 4 => String::new(),
        None => own.chars().take(room - 1).chain(['…']).collect(),
    };
    format!(
        "<g><title>{}: {samples} samples, {:.1}%</title><rect x='{x:.1}' y='-{top}' width='{:.1}' height='{}' \
         fill='hsl({hue},90%,68%)'/><text x='{:.1}' y='-{}'>{}</text></g>",
        escape(name),
        100.0 * share,
        width - 0.5,
        ROW - 1,
        x + 3.0,
        top - 12,
        escape(&label)
    )
}
