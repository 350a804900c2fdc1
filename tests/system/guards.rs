//! Tokens, TLS, limits, shutdown and logs, on the real program.

mod audit;
mod predictions;
mod rights;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Stdio};
use std::time::Duration;

use analytics_server::Tokens;
use ckks_core::wire::Writer;
use ckks_core::{Context, Engine, KeySet, Parameters, SecretKey, Values};
use serde_json::json;

use super::*;

const MAIN: &str = "main-6f1d";
const APPEND: &str = "append-93ab";
const TOKENS: &[(&str, &str)] = &[("TACIT_TOKEN", MAIN), ("TACIT_APPEND_TOKEN", APPEND)];
const SMALL: (&str, &str) = ("small.csv", "creatinine\n30\n40\n");
const UPLOAD: &str = "POST /v1/score HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length:";

struct Server {
    child: Child,
    log: BufReader<ChildStderr>,
    /// The URL, or else why it did not start.
    url: String,
    folder: Folder,
}

impl Server {
    fn start(folder: Folder, flags: &str, variables: &[(&str, &str)]) -> Self {
        // Cargo names only this package's programs, but builds the server beside them.
        let program = format!("analytics-server{}", std::env::consts::EXE_SUFFIX);
        let mut child = Command::new(Path::new(env!("CARGO_BIN_EXE_tacit")).with_file_name(program))
            .args(format!("--listen 127.0.0.1:0 --data-dir store {flags}").split_whitespace())
            .current_dir(folder.path())
            .env_remove("TACIT_TOKEN")
            .env_remove("TACIT_APPEND_TOKEN")
            .envs(variables.iter().copied())
            .stderr(Stdio::piped())
            .spawn()
            .expect("run `cargo build --bins` first");
        let (mut log, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        Self { child, log, url: line.trim().trim_start_matches("listening on ").into(), folder }
    }

    fn open(&self, start: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.split_once("://").expect(&self.url).1).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, line: &str, token: &str) -> Answer {
        Answer::from(
            &self.open(&format!(
                "{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
            )),
        )
    }

    /// A job that the server has taken on, and that waits for its body.
    fn job(&self, bytes: usize) -> TcpStream {
        let (mut stream, mut go_on) = (self.open(&format!("{UPLOAD} {bytes}\r\n\r\n")), [0; 25]);
        stream.read_exact(&mut go_on).unwrap();
        assert!(go_on.starts_with(b"HTTP/1.1 100"));
        stream
    }

    fn tacit(&self, line: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let mut command = self.folder.command(&format!("{line} --server {}", self.url));
        let done = command.env_remove("TACIT_CA_FILE").envs(variables.iter().copied()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if done.status.success() { Ok(text(done.stdout)) } else { Err(text(done.stderr)) }
    }

    fn wait_until_idle(&self) {
        let is_idle = |_| {
            std::thread::sleep(Duration::from_millis(50));
            self.ask("GET /metrics", MAIN).body.contains("tacit_jobs 0\n")
        };
        assert!((0..600).any(is_idle));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn from(mut stream: &TcpStream) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    fn is(&self, status: u16, reason: &str) {
        let json: Value = serde_json::from_str(&self.body).unwrap();
        let said = format!("{} {}", json["error"].as_str().unwrap(), json["remedies"]);
        assert!(self.status == status && said.contains(reason), "{self:?}");
    }
}

#[track_caller]
fn says(result: Result<String, String>, words: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(words), "{message}");
}

/// With a table whose request is larger than any socket's buffer.
fn tables() -> Folder {
    let rows: String = (0..400_000).map(|i| format!("{}\n", 30 + i % 10)).collect();
    Folder::with(&[SMALL, ("large.csv", &format!("creatinine\n{rows}"))])
}

fn scoring_request(blocks: usize) -> Vec<u8> {
    let context = Context::new(Parameters::fitting(1, 40, 1e4).unwrap(), Engine::Native).unwrap();
    let secret = SecretKey::generate(&context).unwrap();
    let mut writer = Writer::new(Vec::new(), "request", &context, secret.id()).unwrap();
    writer.write_note(&json!({"blocks": blocks, "weights": [0.5]})).unwrap();
    writer.write(&secret.evaluation_keys(&KeySet::new()).unwrap()).unwrap();
    let block = secret.encrypt(&Values::new(&[0.5], 1.0)).unwrap();
    (0..blocks).for_each(|_| writer.write(&block).unwrap());
    writer.finish().unwrap()
}

#[test]
fn tokens_must_make_sense() {
    assert!(Tokens::new(Some(MAIN), Some(MAIN)).is_err() && Tokens::new(Some(" "), None).is_err());
    let server = Server::start(Folder::with(&[]), "", &TOKENS[1..]);
    assert!(server.url.contains("without TACIT_TOKEN"), "{}", server.url);
}

#[test]
fn the_document_lists_the_routes_and_each_needs_its_token() {
    let server = Server::start(Folder::with(&[]), "", TOKENS);
    let document: Value = serde_json::from_str(&server.ask("GET /openapi.json", MAIN).body).unwrap();
    assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    let paths = document["paths"].as_object().unwrap();
    for (path, methods) in paths {
        for method in ["GET", "POST", "PUT", "DELETE", "PATCH"] {
            let line = format!("{method} {}", path.replace("{name}", "cohort"));
            let answer = server.ask(&line, MAIN);
            let is_routed = answer.status != 405 && !answer.body.contains("no such route");
            assert_eq!(is_routed, methods.get(method.to_lowercase()).is_some(), "{line}");
            if line == "GET /healthz" {
                assert_eq!(server.ask(&line, "").status, 200);
                continue;
            }
            server.ask(&line, "").is(401, "needs a token");
            server.ask(&line, &MAIN[..8]).is(401, "wrong");
            let may_append = ["GET /v1/datasets/cohort", "POST /v1/datasets/cohort/rows"].contains(&&*line);
            assert_eq!(
                server.ask(&line, APPEND).status,
                if may_append { answer.status } else { 403 },
                "{line}"
            );
        }
    }
    assert!(server.ask("GET /nowhere", "").head.contains("www-authenticate: Bearer"));
    // The metrics have a series for each route of the router, used or not.
    let metrics = server.ask("GET /metrics", MAIN).body;
    let routed: BTreeSet<_> = metrics.lines().filter_map(|line| line.split('"').nth(1)).collect();
    assert_eq!(routed, paths.keys().map(String::as_str).chain(["other"]).collect());
    assert!(metrics.contains("tacit_requests_total{route=\"/v1/score\",status=\"401\"} 10\n"), "{metrics}");
}

#[test]
fn the_client_shows_why_a_large_upload_is_refused() {
    let server = Server::start(tables(), "--max-body-mib 1", TOKENS);
    says(server.tacit("stats large.csv", &[]), "401: this server needs a token");
    says(server.tacit("stats large.csv", &[("TACIT_TOKEN", APPEND)]), "403: this token can only append");
    says(server.tacit("stats large.csv", TOKENS), "413: the request is past the limit of 1 MiB");
    says(server.tacit("stats large.csv", TOKENS), "(raise the server's --max-body-mib)");
    let declared = format!("{UPLOAD} 1048577\r\nAuthorization: Bearer {MAIN}\r\n\r\n");
    Answer::from(&server.open(&declared)).is(413, "raise max_body_mib");
}

#[test]
fn a_job_keeps_its_place_until_its_reply_is_gone() {
    let (server, request) = (Server::start(tables(), "--max-jobs 1", &[]), scoring_request(256));
    let mut job = server.job(request.len());
    says(server.tacit("stats large.csv", &[("TACIT_RETRY_SECONDS", "0")]), "503: the server is busy");
    job.write_all(&request).unwrap();
    let mut status = [0; 12];
    job.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    server.ask("GET /v1/datasets", "").is(503, "busy");
    assert_eq!(server.ask("GET /healthz", "").status, 200);
    drop(job);
    server.wait_until_idle();
    server.tacit("stats small.csv", &[]).unwrap();
}

#[test]
fn a_client_that_stalls_is_cut_off() {
    let (server, request) =
        (Server::start(Folder::with(&[]), "--stall-seconds 2", &[]), scoring_request(256));
    let mut deaf = server.job(request.len());
    deaf.write_all(&request).unwrap();
    let (in_headers, in_body) = (server.open("GET /healthz HT"), server.job(100));
    Answer::from(&in_headers).is(503, "stalled in its headers");
    Answer::from(&in_body).is(503, "raise stall_seconds");
    server.wait_until_idle();
    let server = Server::start(Folder::with(&[]), "--max-seconds 1", &[]);
    Answer::from(&server.job(100)).is(503, "raise max_seconds");
    server.wait_until_idle();
}

#[test]
fn a_name_cannot_leave_the_data_folder() {
    let model = r#"{"features": ["x"], "weights": [1], "intercept": 0}"#;
    let server = Server::start(Folder::with(&[("kept.json", model)]), "", &[]);
    let kept = server.folder.path().join("kept");
    fs::create_dir(&kept).unwrap();
    let absolute: String = kept.to_str().unwrap().bytes().map(|byte| format!("%{byte:02X}")).collect();
    for name in ["..", "%2E%2E", "..%2F..%2Fkept", "..%5C..%5Ckept", "a%00", &absolute] {
        for route in ["GET /v1/datasets", "DELETE /v1/datasets", "GET /v1/models", "DELETE /v1/models"] {
            server.ask(&format!("{route}/{name}"), "").is(400, "not a name");
        }
        let put = format!(
            "PUT /v1/models/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{model}",
            model.len()
        );
        Answer::from(&server.open(&put)).is(400, "not a name");
        let request = scoring_request(1);
        let mut create = server.open(&format!(
            "POST /v1/datasets/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
            request.len()
        ));
        create.write_all(&request).unwrap();
        Answer::from(&create).is(400, "not a name");
    }
    assert!(kept.is_dir() && server.folder.path().read_dir().unwrap().count() == 3);
}

#[test]
fn https_needs_a_trusted_certificate_and_waits_for_no_slow_handshake() {
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let folder = || {
        let folder = tables();
        for (name, made) in [("ours", &ours), ("other", &other)] {
            fs::write(folder.path().join(format!("{name}.pem")), made.cert.pem()).unwrap();
            fs::write(folder.path().join(format!("{name}.key")), made.signing_key.serialize_pem()).unwrap();
        }
        folder
    };
    let server = Server::start(folder(), "--tls-cert ours.pem --tls-key ours.key --max-body-mib 4", &[]);
    let (mut slow, trust) = (server.open("\x16\x03"), [("TACIT_CA_FILE", "ours.pem")]);
    let client = Client::with_authority(&server.url, None, &server.folder.path().join("ours.pem")).unwrap();
    assert!(server.url.starts_with("https://") && client.models().unwrap().is_empty());
    slow.set_nonblocking(true).unwrap();
    assert_eq!(slow.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    assert!(server.tacit("stats small.csv", &trust).unwrap().contains("35"));
    says(server.tacit("stats large.csv", &trust), "413");
    says(server.tacit("stats small.csv", &[]), "set TACIT_CA_FILE");
    says(server.tacit("stats small.csv", &[("TACIT_CA_FILE", "other.pem")]), "invalid peer certificate");
    says(server.tacit("stats small.csv", &[("TACIT_CA_FILE", "ours.key")]), "no certificate");
    says(server.tacit("stats small.csv", &[("TACIT_CA_FILE", "absent.pem")]), "set TACIT_CA_FILE");
    let keyless = Server::start(folder(), "--tls-cert ours.pem --tls-key ours.pem", &[]);
    assert!(keyless.url.contains("--tls-key"), "{}", keyless.url);
    let mismatched = Server::start(folder(), "--tls-cert ours.pem --tls-key other.key", &[]);
    assert!(mismatched.url.contains("its own key"), "{}", mismatched.url);
}

#[cfg(unix)]
impl Server {
    /// Sends `signal`, and gives the log up to the point where the server acts on it.
    fn stop(&mut self, signal: &str) -> String {
        let kill = format!("kill -{signal} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        (&mut self.log).lines().map(Result::unwrap).take_while(|line| !line.contains("stopping")).collect()
    }
}

#[cfg(unix)]
#[test]
fn a_signal_lets_a_job_finish_within_the_grace() {
    let request = scoring_request(1);
    for signal in ["TERM", "INT"] {
        let mut server = Server::start(Folder::with(&[]), "", &[]);
        let mut job = server.job(request.len());
        server.stop(signal);
        job.write_all(&request).unwrap();
        assert_eq!(Answer::from(&job).status, 200);
        assert!(server.child.wait().unwrap().success());
    }
    let (mut server, mut log) = (Server::start(Folder::with(&[]), "--grace-seconds 0", &[]), String::new());
    let _never_sent = server.job(100);
    server.stop("TERM");
    server.log.read_to_string(&mut log).unwrap();
    assert!(log.contains("unfinished") && !log.contains("panic"), "{log}");
}

#[cfg(unix)]
#[test]
fn a_server_stops_although_nobody_reads_its_output() {
    let (unread, output) = std::io::pipe().unwrap();
    let mut child = Command::new(Path::new(env!("CARGO_BIN_EXE_tacit")).with_file_name("analytics-server"))
        .args(["--listen", "127.0.0.1:0"])
        .stdout(output.try_clone().unwrap())
        .stderr(output)
        .spawn()
        .unwrap();
    let line = BufReader::new(&unread).lines().next().unwrap().unwrap();
    // Enough lines to fill the pipe, and then the log's own queue.
    for _ in 0..5500 {
        let mut stream = TcpStream::connect(line.split_once("://").unwrap().1).unwrap();
        stream.write_all(b"GET /absent HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    let status = (0..600).find_map(|_| {
        std::thread::sleep(Duration::from_millis(50));
        child.try_wait().unwrap()
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(status.is_some_and(|status| status.success()), "{status:?}");
}

#[cfg(unix)]
#[test]
fn clinics_append_at_once_with_their_token_and_no_name_is_logged() {
    let mut server = Server::start(Folder::with(&[SMALL]), "", TOKENS);
    server.folder.text("keygen --out owner");
    let on = "--dataset cohort --keys owner";
    server.tacit(&format!("upload small.csv {on}"), TOKENS).unwrap();
    std::thread::scope(|scope| {
        for batch in 0..4 {
            let (server, line) = (&server, format!("upload small.csv --append --batch {batch} {on}"));
            scope.spawn(move || server.tacit(&line, &[("TACIT_TOKEN", APPEND)]).unwrap());
        }
    });
    let totals = server.tacit(&format!("stats {on} --json"), TOKENS).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&totals).unwrap()["rows"], 10);
    server.ask("cohort /cohort?cohort", "cohort").is(401, "token");
    let told = server.ask("GET /metrics", MAIN).body;
    let log = server.stop("TERM");
    assert!(log.contains("/v1/datasets/{name}/rows"), "{log}");
    for private in ["cohort", "creatinine", MAIN, APPEND] {
        assert!(!log.contains(private) && !told.contains(private), "{private}");
    }
}

#[test]
fn a_log_that_nobody_reads_does_not_stop_the_server() {
    let server = Server::start(Folder::with(&[]), "", &[]);
    assert!((0..1500).all(|_| server.ask("GET /nowhere", "").status == 404));
}

#[test]
fn a_server_with_no_token_answers_no_foreign_host_or_page() {
    let (open, guarded) =
        (Server::start(Folder::with(&[]), "", &[]), Server::start(Folder::with(&[]), "", TOKENS));
    let status = |server: &Server, headers: &str| {
        let request =
            format!("GET /v1/datasets HTTP/1.1\r\n{headers}\r\nAuthorization: Bearer {MAIN}\r\n\r\n");
        Answer::from(&server.open(&request)).status
    };
    for headers in
        ["Host: 127.0.0.1:8000", "Host: [::1]:80", "Host: LocalHost\r\nOrigin: http://localhost:8888"]
    {
        assert_eq!(status(&open, headers), 200, "{headers}");
    }
    for headers in [
        "Host: rebound.example:8000",
        "Host: 127.0.0.1.example",
        "Host: localhost\r\nOrigin: https://page.example",
        "Host: localhost\r\nOrigin: null",
    ] {
        assert_eq!((status(&open, headers), status(&guarded, headers)), (403, 200), "{headers}");
    }
}
