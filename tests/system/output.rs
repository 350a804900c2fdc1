//! Where results go, and what they look like.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Output, Stdio};

use super::*;

const SCORE: &str = "score ward.csv --model model.json";
const SCORES: &str = "row,line,probability\n1,2,0.5\n2,3,\n";
const NOBODY: u32 = 65534;

fn ward() -> Folder {
    let model = r#"{"features": ["age"], "weights": [1], "intercept": -30}"#;
    Folder::with(&[("ward.csv", "age,sick\n30,1\nNA,0\n"), ("model.json", model), ("log", "earlier\n")])
}

fn names(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

impl Folder {
    /// Runs a line in which `$0` is the command.
    fn shell(&self, line: &str) -> Output {
        let arguments = ["-c", line, env!("CARGO_BIN_EXE_tacit")];
        Command::new("sh").args(arguments).current_dir(self.path()).output().unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path().join(name), Permissions::from_mode(mode)).unwrap();
    }
}

#[test]
fn an_open_descriptor_is_added_to() {
    let folder = ward();
    symlink("/dev/stdout", folder.path().join("link")).unwrap();
    for out in ["/dev/stdout >>log", "link >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log"] {
        let before = folder.read("log");
        let done = folder.shell(&format!(r#""$0" {SCORE} --out {out}"#));
        assert!(done.status.success(), "{out}: {done:?}");
        assert_eq!(folder.read("log"), before + SCORES, "{out}");
        assert!(String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).contains("wrote"), "{out}");
    }
    folder.shell(&format!(r#"{{ echo before; "$0" {SCORE} --out /dev/fd/1; echo after; }} >log"#));
    assert_eq!(folder.read("log"), format!("before\n{SCORES}after\n"));

    let before = folder.read("log");
    assert_eq!(folder.shell(&format!(r#""$0" {SCORE} --out /dev/stdin <log"#)).status.code(), Some(1));
    assert_eq!(folder.read("log"), before);
}

#[test]
fn a_run_that_is_stopped_leaves_nothing() {
    let folder = Folder::with(&[]);
    assert!(folder.shell("mkfifo weights").status.success());
    for signal in ["INT", "TERM", "KILL"] {
        let mut command = folder.command("fed aggregate weights --out sum");
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        // This opens once the command reads its input, by when it has started its output.
        let mut input = File::options().write(true).open(folder.path().join("weights")).unwrap();
        input.write_all(b"T").unwrap();
        assert_eq!(names(folder.path()), ["weights"]);
        folder.shell(&format!("kill -{signal} {}", child.id()));
        drop(input);
        assert!(!child.wait().unwrap().success());
        assert_eq!(names(folder.path()), ["weights"], "{signal}");
    }
}

#[test]
fn keygen_fills_the_folder_that_the_shell_is_in() {
    let folder = Folder::with(&[]);
    let done = folder.shell(r#""$0" keygen --for fed --out . >/dev/null && ls -A"#);
    assert_eq!(String::from_utf8_lossy(&done.stdout), "public.key\nsecret.key\n");
    folder.refused("keygen --for fed --out .", &["never overwritten"]);
}

#[test]
fn a_folder_need_only_be_writable() {
    let folder = ward();
    // Permissions do not hold root back, and another user may not reach the build.
    let program = folder.path().join("tacit");
    assert!(folder.shell(r#"ln "$0" tacit || cp "$0" tacit"#).status.success());
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    let succeeds = |line: &str| {
        let mut command = Command::new(&program);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(line.split(' ')).current_dir(folder.path()).output().unwrap().status.success()
    };
    let modes = [("volume", 0o777), ("drop", 0o333), ("blind", 0o333)];
    for (name, mode) in modes {
        fs::create_dir(folder.path().join(name)).unwrap();
        folder.set_mode(name, mode);
    }
    ["ward.csv", "model.json"].iter().for_each(|name| folder.set_mode(name, 0o644));
    folder.set_mode(".", 0o555);
    let keygen = |out: &str| succeeds(&format!("keygen --for fed --out {out}"));
    let made = ["volume", "drop/keys", "blind", "blind", "new"].map(keygen);
    let scored = succeeds(&format!("{SCORE} --out drop/scores.csv"));
    [".", "drop", "blind"].iter().for_each(|name| folder.set_mode(name, 0o755));

    assert_eq!((made, scored), ([true, true, true, false, false], true));
    assert_eq!(names(&folder.path().join("drop")), ["keys", "scores.csv"]);
    for keys in ["volume", "drop/keys", "blind"] {
        assert_eq!(names(&folder.path().join(keys)), ["public.key", "secret.key"]);
    }
}

#[test]
fn text_from_outside_starts_no_line() {
    const EVIL: &str = "a\nFORGED\rFORGED\u{85}FORGED\u{2028}FORGED\u{1b}[2K\u{202e}";
    let rows: String = (0..6).map(|i| format!("{i},\"{EVIL}{}\",\"{EVIL}\",{}\n", i % 2, i % 3)).collect();
    let table = format!("\"x{EVIL}\",\"y{EVIL}\",\"z{EVIL}\",snp\n{rows}");
    let folder = Folder::with(&[(EVIL, &table)]);
    // A reader makes every line end a line feed, and `@` stands for the text.
    let named = EVIL.replace('\r', "\n");
    for (line, status) in [
        ("stats FILE --by y@ --corr", 0),
        ("train FILE --label y@ --positive @1 --out m@", 0),
        ("score FILE --model m@ --out s@", 0),
        ("inspect m@", 0),
        ("gwas FILE --label y@ --positive @1", 0),
        ("keygen --for fed --out k@", 0),
        ("inspect k@", 0),
        ("stats absent@", 1),
        ("stats FILE --columns z@", 1),
        ("eval `@`+ FILE", 1),
        ("inspect FILE FILE", 2),
    ] {
        let arguments = line.split(' ').map(|word| word.replace('@', &named).replace("FILE", EVIL));
        let done = folder.command("").args(arguments).output().unwrap();
        let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert_eq!(done.status.code(), Some(status), "{line}: {text}");
        assert!(text.contains("FORGED") && !text.contains(['\r', '\u{85}', '\u{1b}']), "{line}: {text}");
        assert!(!text.contains(['\u{2028}', '\u{202e}']), "{line}: {text}");
        assert!(text.lines().all(|shown| !shown.trim_start().starts_with("FORGED")), "{line}: {text}");
    }
    folder.refused("eval x+*y absent", &["\n  x+*y\n    ^\n"]);
}

#[test]
fn columns_line_up() {
    let rows = [["年齢", "1"], ["a\nb", "12345"], ["", ""]].map(|row| row.map(String::from).to_vec());
    assert_eq!(terminal::table(&["id", "n"], rows), " id        n\n 年齢      1\n a\u{fffd}b   12345\n");
    assert!(
        ward().text(SCORE).starts_with(" row  probability\n 1            0.5\n 2              -\n\n2 rows")
    );
}

#[test]
fn two_images_never_get_one_name() {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.path().join("in")).unwrap();
    for name in ["a.jpg", "a.jpg.png"] {
        image::GrayImage::new(1, 1)
            .save_with_format(folder.path().join("in").join(name), image::ImageFormat::Png)
            .unwrap();
    }
    folder.refused("image apply in out", &["in/a.jpg and in/a.jpg.png would both become"]);
}
