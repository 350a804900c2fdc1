//! Named tokens: their rights, their quotas and their end.

use super::*;

pub const MODEL: &str = r#"{"features": ["creatinine"], "weights": [0.03125], "intercept": 0}"#;
const STUDY: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const TOKEN_FILE: &str = "store/access/tokens.json";

/// Each route, and the rights that open it to a token that does not administer.
const ROUTES: &[(&str, &str)] = &[
    ("GET /healthz", "anyone"),
    ("GET /metrics", "metrics"),
    ("GET /openapi.json", "named"),
    ("POST /v1/inner-products", "compute"),
    ("POST /v1/products", "compute"),
    ("POST /v1/statistics", "compute"),
    ("POST /v1/eval", "compute"),
    ("POST /v1/score", "compute"),
    ("POST /v1/gwas", "compute"),
    ("POST /v1/train", "compute"),
    ("POST /v1/fed/aggregate", "compute"),
    ("POST /v1/image/process", "compute"),
    ("POST /v1/image/match", "compute"),
    ("POST /v1/image/match-l1", "compute"),
    ("POST /api/analytics/mean", "compute"),
    ("POST /api/analytics/variance", "compute"),
    ("POST /api/analytics/score", "compute"),
    ("GET /v1/datasets", "named"),
    ("GET /v1/datasets/{name}", "create append query shared"),
    ("POST /v1/datasets/{name}", "create"),
    ("DELETE /v1/datasets/{name}", ""),
    ("POST /v1/datasets/{name}/rows", "create append shared"),
    ("GET /v1/datasets/{name}/uploads", "create append query"),
    ("DELETE /v1/datasets/{name}/uploads/{upload}", "create append"),
    ("POST /v1/datasets/{name}/totals", "query"),
    ("POST /v1/datasets/{name}/statistics", "query"),
    ("POST /v1/datasets/{name}/score", "query"),
    ("GET /v1/models", "named"),
    ("GET /v1/models/{name}", "fetch"),
    ("PUT /v1/models/{name}", ""),
    ("DELETE /v1/models/{name}", ""),
    ("PUT /v1/models/{name}/compiled", ""),
    ("GET /v1/models/{name}/interface", "predict"),
    ("POST /v1/models/{name}/keys", "predict"),
    ("POST /v1/models/{name}/predict", "predict"),
    ("PUT /v1/studies/{name}", "study"),
    ("DELETE /v1/studies/{name}", ""),
    ("POST /v1/studies/{name}/messages", "study"),
];

pub fn program(folder: &Folder, line: &str) -> Command {
    let name = format!("analytics-server{}", std::env::consts::EXE_SUFFIX);
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_tacit")).with_file_name(name));
    command
        .args(words(line))
        .current_dir(folder.path())
        .env_remove("TACIT_TOKEN")
        .env_remove("TACIT_APPEND_TOKEN");
    command
}

/// Runs one of the operator's commands on the data folder.
pub fn operate(folder: &Folder, line: &str) -> Result<String, String> {
    let done = program(folder, &format!("{line} --data-dir store")).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if done.status.success() { Ok(text(done.stdout)) } else { Err(text(done.stderr)) }
}

impl Server {
    #[track_caller]
    pub fn token(&self, name_and_rights: &str) -> String {
        operate(&self.folder, &format!("token create {name_and_rights}")).unwrap()
    }

    pub fn send(&self, line: &str, token: &str, body: &[u8]) -> Answer {
        let head =
            format!("Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
        let mut stream = self.open(&format!("{line} HTTP/1.1\r\n{head}\r\n\r\n"));
        stream.write_all(body).unwrap();
        Answer::from(&stream)
    }

    /// Kills it, and starts another on its folder.
    pub fn restart(mut self, variables: &[(&str, &str)]) -> Self {
        let folder = std::mem::replace(&mut self.folder, Folder::with(&[]));
        drop(self);
        Self::start(folder, "", variables)
    }

    fn listed(&self) -> Value {
        serde_json::from_str::<Value>(&operate(&self.folder, "token list --json").unwrap()).unwrap()["tokens"]
            .take()
    }

    /// Moves the year 2999 into the past.
    fn let_tokens_expire(&self) {
        let file = self.folder.path().join(TOKEN_FILE);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"2999-", "\"1999-")).unwrap();
    }
}

#[test]
fn every_route_is_tried_with_every_kind_of_token() {
    let server = Server::start(Folder::with(&[]), "", TOKENS);
    // Each kind, with the words of `ROUTES` that let it in, and its status where none does.
    let mut kinds = vec![
        ("no", String::new(), vec![], 401),
        ("wrong", format!("tacit_{STUDY}"), vec![], 401),
        ("expired", server.token("expired --admin --expires 2999-01-01"), vec![], 401),
        ("revoked", server.token("revoked --admin"), vec![], 401),
        ("replaced", server.token("replaced --admin"), vec![], 401),
        ("shared append", APPEND.into(), vec!["shared"], 403),
        ("main", MAIN.into(), vec!["all"], 0),
        ("admin", server.token("admin --admin"), vec!["all"], 0),
    ];
    server.let_tokens_expire();
    operate(&server.folder, "token revoke revoked").unwrap();
    operate(&server.folder, "token reissue replaced --admin").unwrap();
    for right in ["compute", "metrics"] {
        kinds.push((right, server.token(&format!("{right} --{right}")), vec!["named", right], 403));
    }
    // One name serves for the set, the model and the study, so a right for one kind is tried on the others.
    let mut elsewhere = String::from("elsewhere");
    for right in ["create", "append", "query", "predict", "fetch", "study"] {
        kinds.push((right, server.token(&format!("{right} --{right} {STUDY}")), vec!["named", right], 403));
        elsewhere += &format!(" --{right} {}", STUDY.replacen('a', "b", 1));
    }
    kinds.push(("elsewhere", server.token(&elsewhere), vec!["named"], 403));

    let document: Value = serde_json::from_str(&server.ask("GET /openapi.json", MAIN).body).unwrap();
    let mut tried = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = format!("{} {path}", method.to_uppercase());
            let (_, rights) = ROUTES.iter().find(|(known, _)| *known == route).expect(&route);
            let line = route.replace("{name}", STUDY).replace("{upload}", "u");
            let let_in = server.ask(&line, MAIN).status;
            assert!(![401, 403, 405].contains(&let_in), "{route}");
            for (kind, token, has, refused) in &kinds {
                let may = *rights == "anyone"
                    || has == &["all"]
                    || rights.split(' ').any(|right| has.contains(&right));
                assert_eq!(
                    server.ask(&line, token).status,
                    if may { let_in } else { *refused },
                    "{kind}: {route}"
                );
            }
            tried.insert(route);
        }
    }
    assert!(tried.len() > 30);
}

#[test]
fn each_party_does_its_own_work_and_sees_only_its_own() {
    let server = Server::start(Folder::with(&[SMALL, ("risk.json", MODEL)]), "", &[]);
    let admin = server.token("admin --admin");
    let owner = server.token("owner --create cohort,pilot --query cohort");
    let north = server.token("north --append cohort");
    let ward = server.token("ward --fetch risk --compute");
    let patient = server.token("patient --predict risk --compute");
    let run = |token: &str, line: &str| server.tacit(line, &[("TACIT_TOKEN", token)]);
    server.folder.text("keygen --out keys");
    for set in ["cohort", "pilot"] {
        run(&owner, &format!("upload small.csv --dataset {set} --keys keys")).unwrap();
    }
    run(&north, "upload small.csv --append --batch north --dataset cohort --keys keys").unwrap();
    assert!(run(&owner, "stats --dataset cohort --keys keys").unwrap().contains("4 rows"));
    says(run(&north, "stats --dataset cohort --keys keys"), "north lacks the right query:cohort");
    says(run(&north, "stats small.csv"), "lacks the right compute");
    says(run(&owner, "datasets delete cohort"), "lacks the right admin");

    for model in ["risk", "other"] {
        run(&admin, &format!("models put {model} risk.json")).unwrap();
    }
    run(&ward, "score small.csv --model-name risk").unwrap();
    says(run(&patient, "score small.csv --model-name risk"), "lacks the right fetch:risk");
    assert_eq!(server.ask("GET /v1/models", &patient).body, r#"{"models":["risk"]}"#);
    assert_eq!(server.ask("GET /v1/models", &north).body, r#"{"models":[]}"#);

    // A name is judged as its handler reads it.
    assert_eq!(server.ask("GET /v1/datasets/c%6Fhort", &north).status, 200);
    for name in ["cohort%2F..%2Fpilot", "Cohort", "cohort2", "%FF"] {
        server.ask(&format!("GET /v1/datasets/{name}"), &north).is(403, "lacks the right");
    }
    let sees =
        |token| ["cohort", "pilot"].map(|set| server.ask("GET /v1/datasets", token).body.contains(set));
    for _ in ["sound", "damaged"] {
        assert_eq!(
            [&admin, &north, &ward].map(|token| sees(token)),
            [[true, true], [true, false], [false, false]]
        );
        fs::write(server.folder.path().join("store/datasets/pilot/index"), "").unwrap();
    }
}

#[test]
fn tokens_hold_at_once_and_losing_them_never_opens_the_server() {
    let mut server = Server::start(Folder::with(&[]), "", &[]);
    let status = |server: &Server, token: &str| server.ask("GET /v1/models", token).status;
    assert_eq!(status(&server, ""), 200);
    let first = server.token("north --compute");
    assert_eq!([status(&server, ""), status(&server, &first)], [401, 200]);
    operate(&server.folder, "token revoke north").unwrap();
    server.ask("GET /v1/models", &first).is(401, "was revoked");
    for name in ["north", "North"] {
        says(operate(&server.folder, &format!("token create {name} --compute")), "has been given out");
    }
    server = server.restart(&[]);
    assert_eq!([status(&server, ""), status(&server, &first)], [401, 401]);

    let second = operate(&server.folder, "token reissue north --compute").unwrap();
    assert_eq!([status(&server, &first), status(&server, &second)], [401, 200]);
    assert_eq!([0, 1].map(|at| server.listed()[at]["state"].take()), ["revoked", "active"]);
    let file = server.folder.path().join(TOKEN_FILE);
    let whole = fs::read_to_string(&file).unwrap();
    let log = fs::read_to_string(server.folder.path().join("store/audit/log.jsonl")).unwrap();
    assert!(![&whole, &log].iter().any(|text| text.contains(&second[6..])));
    #[cfg(unix)]
    for file in [TOKEN_FILE, "store/audit/log.jsonl"] {
        let metadata = server.folder.path().join(file).metadata().unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777, 0o600);
    }

    let later = whole.replace("\"version\": 1", "\"version\": 2");
    for damaged in [Some(""), Some("{}"), Some(&whole[..whole.len() / 2]), Some(&later), None] {
        match damaged {
            Some(text) => fs::write(&file, text).unwrap(),
            None => fs::remove_dir_all(file.parent().unwrap()).unwrap(),
        }
        for _ in ["running", "restarted"] {
            assert_eq!([status(&server, ""), status(&server, &second)], [401, 500], "{damaged:?}");
            server = server.restart(&[]);
        }
        says(operate(&server.folder, "token create south --compute"), "restore it from a backup");
    }
    fs::remove_file(server.folder.path().join("store/needs-token")).unwrap();
    assert_eq!(status(&server, ""), 401);
    fs::write(&file, "").unwrap();
    assert_eq!(status(&server.restart(TOKENS), MAIN), 200);
}

#[test]
fn a_quota_counts_only_answers_and_outlives_the_server() {
    let (mut server, request) =
        (Server::start(Folder::with(&[]), "--max-jobs 1", TOKENS), scoring_request(1));
    let token = server.token("north --compute --append cohort --quota 2");
    let mut job = server.open(&format!("{UPLOAD} 100\r\nAuthorization: Bearer {MAIN}\r\n\r\n"));
    job.read_exact(&mut [0; 25]).unwrap();
    (0..3).for_each(|_| server.send("POST /v1/score", &token, &request).is(503, "busy"));
    drop(job);
    server.wait_until_idle();
    server.ask("POST /v1/score", &token).is(400, "empty");
    server.wait_until_idle();
    assert_eq!(server.send("POST /v1/score", &token, &request).status, 200);
    assert_eq!(server.listed()[0]["used"], 1);

    server = server.restart(&[]);
    let mut answers = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| server.send("POST /v1/score", &token, &request)))
            .map(|one| one.join().unwrap())
    });
    answers.sort_by_key(|answer| answer.status);
    assert_eq!(answers[0].status, 200);
    for answer in &answers[1..] {
        answer.is(429, "used up its quota of 2 requests");
        assert!(!answer.head.contains("retry-after"));
    }
    assert_eq!(server.listed()[0]["state"], "used up");
    // A party can always take its rows back.
    assert_eq!(server.ask("DELETE /v1/datasets/cohort/uploads/u", &token).status, 404);
}

#[test]
fn the_command_refuses_a_token_that_makes_no_sense() {
    let folder = Folder::with(&[]);
    for (line, reason) in [
        ("create north", "--append"),
        ("create 'a b' --admin", "not a name"),
        ("create north --append ../set", "not a name"),
        ("create north --study heart", "fingerprint"),
        ("create north --admin --expires 2001-01-01", "is past"),
        ("create north --admin --expires soon", "no time"),
        ("create north --admin --expires 4000000000d", "no time"),
        ("create north --admin --quota 0", "--quota"),
        ("revoke north", "no token is named"),
        ("list", "no folder"),
    ] {
        says(operate(&folder, &format!("token {line}")), reason);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    std::thread::scope(|scope| {
        for (at, expires) in ["2999-06-30", "2999-06-30T12:00:00+02:00", "90d", "12h"].into_iter().enumerate()
        {
            let folder = &folder;
            scope.spawn(move || {
                operate(folder, &format!("token create t{at} --admin --expires {expires}")).unwrap()
            });
        }
    });
    let list = operate(&folder, "token list").unwrap();
    assert!(list.contains("2999-06-30T23:59:59Z") && list.contains("2999-06-30T10:00:00Z"), "{list}");
    assert_eq!(list.matches("active").count(), 4);
    operate(&folder, "audit verify").unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_serves_although_its_standard_error_is_full_or_closed() {
    for redirection in ["2>/dev/full", "2>&-"] {
        // It cannot say where it listens. No other test uses this address of loopback, so the port stays free.
        let address = std::net::TcpListener::bind("127.0.0.21:0").unwrap().local_addr().unwrap();
        let folder = Folder::with(&[]);
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec \"$0\" --listen {address} {redirection}")]);
        shell
            .arg(program(&folder, "").get_program())
            .env_remove("TACIT_TOKEN")
            .env_remove("TACIT_APPEND_TOKEN");
        let _server = crate::studies::Running(shell.spawn().unwrap());
        for _ in 0..3 {
            let connect = |_| {
                TcpStream::connect(address)
                    .inspect_err(|_| std::thread::sleep(Duration::from_millis(50)))
                    .ok()
            };
            let mut stream = (0..600).find_map(connect).unwrap();
            stream.write_all(b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
            Answer::from(&stream).is(404, "no such route");
        }
        assert_eq!(shell.status().unwrap().code(), Some(1), "a second server finds the address taken");
    }
}
