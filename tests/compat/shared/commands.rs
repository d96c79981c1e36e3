//! Records what the command line accepts and prints.

use regex::Regex;

use super::{Fixture, Surface};
use crate::support::*;

/// Adds what a command accepts, and then does the same for the commands below it.
pub fn describe(project: &Project, command: &[&str], surface: &mut Surface) {
    let help = project.run(&[command, &["--help"]].concat()).succeeded();
    let usage = help.stdout.lines().find(|line| line.starts_with("Usage:"));
    let required: Vec<&str> = usage.unwrap().split(' ').collect();
    let mut accepted = Vec::new();

    let flags = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)( <)?").unwrap();
    for found in flags.captures_iter(&help.stdout) {
        let flag = &found[2];
        let value = if found.get(3).is_some() { " VALUE" } else { "" };
        accepted.push(format!("{flag}{value}"));
        if let Some(short) = found.get(1) {
            accepted.push(format!("{} is {flag}", short.as_str()));
        }
        if !required.contains(&flag) {
            accepted.push(format!("[{flag}]"));
        }
    }

    // An argument is known by its position, since its name is only for people.
    let arguments = Regex::new(r"(?m)^  ([<\[])\S+[>\]](\.\.\.)?").unwrap();
    for (position, found) in (1..).zip(arguments.captures_iter(&help.stdout)) {
        accepted.push(format!("${position}"));
        if &found[1] == "[" {
            accepted.push(format!("[${position}]"));
        }
        if found.get(2).is_some() {
            accepted.push(format!("${position}..."));
        }
    }
    surface.exact(
        &[&["toolcell"], command].concat().join(" "),
        json!(accepted),
    );

    let Some((_, listed)) = help.stdout.split_once("\nCommands:\n") else {
        return;
    };
    let listed = listed.split("\n\n").next().unwrap();
    for found in Regex::new(r"(?m)^  (\S+)").unwrap().captures_iter(listed) {
        if &found[1] != "help" {
            describe(project, &[command, &[&found[1]]].concat(), surface);
        }
    }
}

/// Runs commands under `--json`, and keeps the shape of what they print.
pub struct Recorder {
    pub fixture: Fixture,
    pub surface: Surface,
}

impl Recorder {
    pub fn new(fixture: Fixture) -> Self {
        Self {
            fixture,
            surface: Surface::default(),
        }
    }

    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Value {
        let output = self.fixture.run(&format!("{line} --json"));
        output.exited(status).json()
    }

    #[track_caller]
    pub fn record(&mut self, label: &str, line: &str, status: i32) -> Value {
        let printed = self.run(line, status);
        self.surface.shape(label, &printed);
        printed
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
