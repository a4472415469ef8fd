use std::io::{BufReader, Cursor};
use std::path::Component;

use hermes_fuzz::Target;
use hermes_sandbox::{Input, Output};
use tar::{Builder, EntryType, Header};

use super::{Blocking, Channel, Found};
use crate::Error;
use crate::listing::hash;
use crate::path::InnerPath;

/// Gives `talk` a channel whose script has sent `reply` and ended.
fn receiving(reply: Vec<u8>, talk: impl FnOnce(&mut Channel)) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let _entered = runtime.enter();
    let request: Input = Box::new(tokio::io::sink());
    let reply: Output = Box::new(Cursor::new(reply));
    let (request, reply) = (Blocking(request), BufReader::new(Blocking(reply)));
    talk(&mut Channel { request, reply, reported: 0 });
}

/// The path stays in the workspace and out of `.git`, and can be stored.
fn check_path(path: &InnerPath) {
    assert!(
        path.as_path().components().all(
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"))
        )
    );
    let stored = serde_json::to_string(path).unwrap();
    assert_eq!(&serde_json::from_str::<InnerPath>(&stored).unwrap(), path);
}

#[test]
fn script_reports() {
    let seeds = [
        "f 644 12 1700000000.5 ./src/a b.rs\0d 755 0 1.0 ./src\0\0",
        "l 777 3 2 a/%41//./b\0p 600 0 0 ./a/.git/x\0f 1 1 1 ../x\0cut",
    ];
    let words = "/ . .. /../ .git .GIT % %2f f l d 8 -1 NaN 99999999999999999999";
    Target { seeds: &seeds, words, cases: 1000, linear: true, check: check_report }.run();
}

fn check_report(input: &[u8]) {
    receiving(input.to_vec(), |channel| {
        let mut read = Vec::new();
        while let Ok(field) = channel.field() {
            if let Some(found) = Found::parse(&field) {
                check_path(&found.path);
            }
            read.extend(field);
            read.push(0);
        }
        // Nothing is lost or made up, and a field that was cut short is none.
        let rest = input.strip_prefix(read.as_slice()).unwrap();
        assert!(rest.iter().take(super::MAX_FIELD_BYTES as usize).all(|byte| *byte != 0));
    });
}

#[test]
fn script_archives() {
    let seeds = ["./a\0one\0b/c\0the second file\0d\0three", "a/.git/x\0\0b\0text", "../x\0text"];
    let words = "/ . .. /../ .git % text";
    Target { seeds: &seeds, words, cases: 500, linear: true, check: check_archive }.run();
}

/// The input is names and contents in turn.
fn check_archive(input: &[u8]) {
    const LARGEST: u64 = 10;
    const TOTAL: u64 = 12;
    let fields: Vec<&[u8]> = input.split(|byte| *byte == 0).take(16).collect();
    let mut archive = Builder::new(Vec::new());
    let (mut expected, mut room, mut is_sound) = (Vec::new(), TOTAL, true);
    for (name, content) in fields.iter().step_by(2).zip(fields.iter().skip(1).step_by(2)) {
        // A long name, as the library refuses to write a bad short one.
        for (kind, data) in [(EntryType::GNULongName, *name), (EntryType::Regular, *content)] {
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(data.len() as u64);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_cksum();
            archive.append(&header, data).unwrap();
        }
        if is_sound && content.len() as u64 <= LARGEST.min(room) {
            room -= content.len() as u64;
            let path = InnerPath::new(name);
            is_sound = path.is_some();
            expected.extend(path.map(|path| (path, content.to_vec())));
        }
    }
    receiving(archive.into_inner().unwrap(), |channel| {
        let mut taken = Vec::new();
        let result = channel.receive_files((LARGEST, TOTAL), |path, node, content| {
            check_path(&path);
            assert_eq!((node.size, node.hash), (content.len() as u64, hash(&content)));
            taken.push((path, content));
            Ok(())
        });
        assert_eq!(taken, expected);
        assert!(matches!((is_sound, result), (true, Ok(())) | (false, Err(Error::Garbled))));
    });
}
