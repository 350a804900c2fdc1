use std::io::{Read, Write};
use std::net::TcpStream;

use ckks_core::wire::{Reader, Stored, Writer};
use ckks_core::*;
use serde_json::json;

use super::*;

/// One request by hand: the status, and the body.
fn http(server: &Embedded, method_and_path: &str, body: &[u8]) -> (u16, Vec<u8>) {
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let head = format!(
        "{method_and_path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    let start = reply.windows(4).position(|window| window == b"\r\n\r\n").unwrap() + 4;
    (String::from_utf8_lossy(&reply[9..12]).parse().unwrap(), reply.split_off(start))
}

fn key() -> SecretKey {
    SecretKey::generate(&Context::new(Parameters::fitting(1, 40, 1e4).unwrap(), Engine::Native).unwrap())
        .unwrap()
}

fn request(secret: &SecretKey, note: Value, keys: &KeySet) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), "request", secret.context(), secret.id()).unwrap();
    writer.write_note(&note).unwrap();
    writer.write(&secret.evaluation_keys(keys).unwrap()).unwrap();
    writer.write(&secret.encrypt(&Values::new(&[0.5, -1.0], 1.0)).unwrap()).unwrap();
    writer.finish().unwrap()
}

#[test]
fn bad_requests_get_a_reason_and_the_server_goes_on() {
    let ((_, server), secret, folder) = (session(), key(), Folder::with(&[]));
    secret.save(folder.path().join("secret.key")).unwrap();
    let ask = |blocks: u64| {
        request(&secret, json!({"blocks": blocks, "gaps": [false]}), &KeySet::new().products().totals())
    };
    let (good, mut flipped) = (ask(1), ask(1));
    flipped[5000] ^= 1;
    for (body, reason) in [
        (&b""[..], "empty"),
        (b"name,age\n", "not written by Tacit"),
        (&good[..good.len() - 1], "cut short"),
        (&flipped, "checksum"),
        (&std::fs::read(folder.path().join("secret.key")).unwrap(), "secret key"),
        (&secret.public_key().unwrap().to_bytes().unwrap(), "a public key where"),
        (&ask(u64::MAX), "the end where a ciphertext"),
        (&ask(0), "nothing to add"),
        (&request(&secret, json!({"blocks": 1, "gaps": [false]}), &KeySet::new()), "no key for products"),
        (&request(&secret, json!({"blocks": 1}), &KeySet::new()), "gaps"),
    ] {
        let (status, reply) = http(&server, "POST /v1/statistics", body);
        let reply: Value = serde_json::from_slice(&reply).unwrap();
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(reason),
            "{status} {reply}: {reason}"
        );
    }
    for (line, status) in [("GET /v1/score", 405), ("GET /nowhere", 404), ("GET /healthz", 200)] {
        let reply = http(&server, line, b"");
        assert!(reply.0 == status && serde_json::from_slice::<Value>(&reply.1).is_ok(), "{line}");
    }
    assert_eq!(http(&server, "POST /v1/statistics", &good).0, 200);
}

#[test]
fn a_reply_to_zero_weights_still_needs_the_key() {
    let ((_, server), secret) = (session(), key());
    let (_, reply) = http(
        &server,
        "POST /v1/score",
        &request(&secret, json!({"blocks": 1, "weights": [0.0]}), &KeySet::new()),
    );
    assert!(reply.iter().filter(|&&byte| byte == 0).count() < reply.len() / 100);
    let logits = Reader::in_context(&reply[..], "reply", secret.context()).unwrap().read().unwrap();
    assert!(secret.decrypt(&logits).unwrap().iter().all(|logit| logit.abs() < 1e-7));
}

#[test]
fn statistics_send_no_keys_and_their_reply_does_not_grow_with_the_rows() {
    let (session, _server) = session();
    let run = session.statistics(&table(&[("x", sample(1, 200_000))]).numeric().0).unwrap().run;
    assert!(run.bytes_up < 18 * 200_000 && run.bytes_down < 600_000, "{run:?}");
}

fn failure_at(url: &str) -> String {
    let session = Session::new(Client::new(url, None).unwrap());
    session.statistics(&table(&[("x", sample(1, 9))]).numeric().0).unwrap_err().to_string()
}

#[test]
fn a_wrong_path_is_named_though_the_request_is_long() {
    let (_, server) = session();
    let message = failure_at(&format!("{}/v1", server.url()));
    assert!(message.contains("no such route"), "{message}");
    assert_eq!(http(&server, "POST /healthz", &vec![0; 16 << 20]).0, 405);
    for url in ["ftp://127.0.0.1:1", "http://127.0.0.1:1/#top"] {
        assert!(Client::new(url, None).unwrap_err().to_string().contains("HTTP or HTTPS"));
    }
}

#[test]
fn an_answer_from_a_web_page_or_a_proxy_is_explained() {
    for (status, reason) in [(200, "not Tacit's answer"), (413, "too large"), (502, "behind it")] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
            let mut buffer = [0; 1 << 16];
            while !request.ends_with(b"\r\n0\r\n\r\n") {
                let count = stream.read(&mut buffer).unwrap();
                assert!(count > 0);
                request.extend(&buffer[..count]);
            }
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: 3\r\n\r\n<p>")
                .unwrap();
        });
        let message = failure_at(&url);
        assert!(message.contains(reason), "{message}");
    }
}
