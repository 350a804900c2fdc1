//! The libraries' remedies, in the command's flags.

use std::fmt::Display;

use ckks_core::wire::Fault;
use messages::{Message, Remedy, Setting, flag};

/// Release 0.1 made these errors bare strings, which programs match on, so they cannot carry a [`Remedy`].
const PLAIN_REMEDIES: [(&str, &str); 6] = [
    ("; withdraw each by its id", "pass --upload"),
    (", so list the uploads", "see `tacit datasets uploads`"),
    ("; give it a headroom of", "pass --headroom"),
    ("; use fewer steps", "lower --steps"),
    ("; choose fewer", "pass --columns"),
    ("; choose which to upload", "pass --columns"),
];

/// The remedies of an error from any of the libraries.
pub fn of(error: &anyhow::Error) -> &[Remedy] {
    (error.downcast_ref().map(analytics::Error::remedies))
        .or_else(|| error.downcast_ref().map(encryptors::Error::remedies))
        .or_else(|| error.downcast_ref().map(imaging::Error::remedies))
        .or_else(|| error.downcast_ref().map(inference::Error::remedies))
        .or_else(|| error.downcast_ref().map(study::Error::remedies))
        .or_else(|| error.downcast_ref().map(protocol::Error::remedies))
        .or_else(|| error.downcast_ref().map(|message: &Message| &message.remedies[..]))
        .unwrap_or_default()
}

/// The scheme's own error, whichever library passed it on.
pub fn of_scheme(error: &anyhow::Error) -> Option<&ckks_core::Error> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(analytics::Error::Ckks(cause)), _) | (_, Some(imaging::Error::Ckks(cause))) => Some(cause),
        _ => error.downcast_ref(),
    }
}

/// `text`, and then the flags of its `remedies`.
pub fn with_flags(text: impl Display, remedies: &[Remedy]) -> String {
    messages::worded(text, remedies, wording)
}

/// An error, and then the flags of its remedies.
pub fn explained(error: &anyhow::Error) -> String {
    if let Some(ckks_core::Error::Wire { fault: Fault::Refused(refusal), .. }) = of_scheme(error)
        && let ckks_core::Error::NoKeysFor { purpose, .. } = &**refusal
    {
        return format!("{error} (see `tacit keygen --for {purpose}`)");
    }
    let text = with_flags(error, of(error));
    match PLAIN_REMEDIES.iter().find(|(words, _)| text.contains(words)) {
        Some((_, flag)) if of(error).is_empty() => format!("{text} ({flag})"),
        _ => text,
    }
}

pub fn wording(remedy: Remedy) -> Option<String> {
    let (verb, setting) = remedy.change()?;
    let verb = match remedy {
        Remedy::Set(_) => "pass",
        Remedy::Unset(_) => "leave out",
        _ => verb,
    };
    Some(match setting {
        _ if setting.is_servers() => return messages::for_operator(remedy),
        Setting::Header => format!("{verb} --header or --no-header"),
        Setting::Append => format!("{verb} --append in `tacit upload`"),
        Setting::AllowScore => format!("{verb} --allow-score when the set is made"),
        Setting::Bounds => format!("{verb} --bound"),
        Setting::Dataset => "see `tacit datasets list`".into(),
        Setting::Upload => "see `tacit datasets uploads`, and pass --replace --upload ID".into(),
        Setting::ModelName => "see `tacit models list`".into(),
        Setting::CaFile => "set TACIT_CA_FILE".into(),
        Setting::Op => "name each --op in `tacit keygen --for image`".into(),
        Setting::Reach => format!("{verb} --reach in `tacit image encrypt`"),
        Setting::MaxRows
        | Setting::MaxSamples
        | Setting::WeightRange
        | Setting::IntegerRange
        | Setting::SpareLevel => format!("{verb} {} in `tacit keygen`", flag(setting)),
        _ => format!("{verb} {}", flag(setting)),
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn takes(command: &clap::Command, flag: &str) -> bool {
        command.get_arguments().any(|argument| argument.get_long() == Some(flag))
            || command.get_subcommands().any(|command| takes(command, flag))
    }

    #[test]
    fn every_flag_that_a_remedy_names_exists() {
        let command = crate::Arguments::command();
        for &setting in Setting::ALL.iter().filter(|setting| !setting.is_servers()) {
            let words = wording(Remedy::Set(setting)).unwrap();
            let mut flags = words.split([' ', '`']).filter_map(|word| word.strip_prefix("--"));
            assert!(flags.all(|flag| takes(&command, flag)), "{words}");
        }
    }
}
