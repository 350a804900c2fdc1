//! Wrong usage. Having a test here also makes `cargo test` build the program, which the system tests start.

use std::process::Command;

#[test]
fn half_of_tls_or_a_limit_of_zero_is_wrong_usage() {
    for (flag, value, named) in [("--tls-cert", "chain.pem", "--tls-key"), ("--max-jobs", "0", "--max-jobs")]
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_analytics-server"));
        let done = command.args(["--listen", "127.0.0.1:0", flag, value]).output().unwrap();
        assert_eq!(done.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&done.stderr).contains(named));
    }
}
