//! The `mercator` program.

mod check;
mod draw;
mod export;
mod formats;
mod load;
mod query;
mod serve;

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use rx_tests::Rig;

pub fn mercator() -> Command {
    let found = rx_cli::server::library("rx_query")
        .unwrap()
        .ancestors()
        .map(|folder| folder.join("mercator"))
        .find(|path| path.is_file());
    Command::new::<PathBuf>(found.expect("the program is built"))
}

/// The program with these arguments, quoted as in a shell, for the server at the URL.
pub fn client(url: &str, arguments: &str) -> Command {
    let mut command = mercator();
    command.env("MERCATOR_URL", url).env_remove("REDISCLI_AUTH").args(shlex::split(arguments).unwrap());
    command
}

/// What it prints, or if it fails, its complaint.
fn outcome(command: &mut Command) -> Result<String, String> {
    let Output { status, stdout, stderr } = command.output().unwrap();
    if status.success() { Ok(String::from_utf8(stdout).unwrap()) } else { Err(String::from_utf8(stderr).unwrap()) }
}

/// Runs in the server's folder.
fn run(rig: &Rig, arguments: &str) -> Result<String, String> {
    outcome(client(&rig.server.url(), arguments).current_dir(&rig.server.dir))
}

fn piped(url: &str, arguments: &str, input: impl AsRef<[u8]>) -> Result<String, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    outcome(client(url, arguments).stdin(file))
}

fn load_with(rig: &Rig, options: &str, content: impl AsRef<[u8]>) -> Result<String, String> {
    std::fs::write(rig.server.dir.path().join("input"), content).unwrap();
    run(rig, &format!("load input {options}"))
}

fn load(rig: &Rig, content: impl AsRef<[u8]>) -> Result<String, String> {
    load_with(rig, "", content)
}
