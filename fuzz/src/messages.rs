//! What a study's parties and its server read from each other. An input's first byte says which it is.

use ckks_core::internal::exact::Sums;
use mailbox::{Hash, Header, Mailbox, Poll, Reply, Roster};
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::{Target, plans};

const SITES: usize = 3;

pub fn target() -> Target {
    let keys = [0, 1, 2, 3].map(|party| Ed25519KeyPair::from_seed_unchecked(&[party; 32]).unwrap());
    let public = keys.each_ref().map(|key| Hash(key.public_key().as_ref().try_into().unwrap()));
    let roster = Roster { sites: public[..SITES].into(), analyst: public[SITES], terms: Hash::default() };
    let (sums, rows) = (Sums::new(1, [7; 32]).unwrap(), plans::rows());

    let poll = Poll { request: Hash::default(), round: 1, have: 5 };
    let reply = Reply { is_over: false, posted: 3, messages: vec![b"one".into(), b"another".into()] };
    let share = sums.committee().secret_share(0).unwrap().1;
    let mut seeds = vec![
        [&[0], &poll.to_bytes(b"message")[..]].concat(),
        [&[1], &reply.to_bytes()[..]].concat(),
        [&[2], &share.to_bytes()[..]].concat(),
        [&[3][..], &[0, 0, 3], &[0, 0, 0], &[0, 0, 1], &[0, 0, 2], &[0, 1, 3], &[0, 255, 1], &[1, 0, 3]]
            .concat(),
    ];
    seeds.extend(
        rows.1.report().iter().map(|question| [vec![4], serde_json::to_vec(question).unwrap()].concat()),
    );

    Target::new(seeds, move |input| match input {
        [0, rest @ ..] => {
            Poll::parse(rest).inspect(|(poll, message)| assert_eq!(poll.to_bytes(message), rest)).is_some()
        }
        [1, rest @ ..] => {
            Reply::parse(rest).inspect(|reply| assert_eq!(reply.to_bytes()[1..], rest[1..])).is_some()
        }
        [2, rest @ ..] => sums.committee().read_share(rest).is_ok_and(|share| {
            let _ = sums.decode(&share, None, 3, 64);
            sums.committee().public_key(&share).is_ok()
        }),
        [3, rest @ ..] => converse(rest, &roster, &keys),
        [4, rest @ ..] => serde_json::from_slice(rest).is_ok_and(|question| plans::answer(&question, &rows)),
        _ => mailbox::Envelope::open(input, &roster).is_ok(),
    })
}

/// Posts a well-signed message for each three bytes, which are its request, its round and its sender.
fn converse(steps: &[u8], roster: &Roster, keys: &[Ed25519KeyPair]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let mailbox = Mailbox::new(folder.path().into());
    mailbox.register(roster.id(), roster).unwrap();
    let study = mailbox.study(roster.id()).unwrap();
    let post = |&[request, round, sender]: &[u8; 3]| {
        let (request, round) = (Hash([request; 32]), round as i8 as u32);
        let header = Header { study: roster.id(), request, round, sender, history: Hash::default() };
        let posted = study.post(&header.sign(&[1], &keys[usize::from(sender) % keys.len()]).0);
        let _ = study.read(&Poll { request, round, have: sender.into() }, false);
        posted.is_ok()
    };
    steps.as_chunks().0.iter().take(32).filter(|step| post(step)).count() > 0
}
