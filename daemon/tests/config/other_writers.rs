//! Other programs that write the files while `config set` does.

use std::fs::{self, OpenOptions};
use std::io::{Seek, Write};
use std::thread;
use std::time::Duration;

use hermes_test_support::{Home, wait_until};

use super::{ENV, YAML, config};

/// Has `write` add numbered lines to `file` while `config set` changes both files over and over.
fn assert_no_line_is_lost(file: &str, line: fn(usize) -> String, write: fn(&Home, &str, &str)) {
    let home = Home::new();
    home.write(YAML, "terminal:\n  timeout: 1\n");
    home.write(ENV, "TERMINAL_TIMEOUT=1\n");
    let _daemon = home.start();
    let mut random = fastrand::Rng::with_seed(5);
    let mut count = 0;
    thread::scope(|scope| {
        let sets = scope.spawn(|| {
            let mut landed = 0;
            while landed < 10 {
                let ran = config(&home, &format!("set terminal.timeout {}", landed + 2));
                // On a busy disk it may find no pause long enough, and then says so.
                assert!(ran.code == Some(0) || ran.stderr.contains("still writing"), "{ran:?}");
                landed += usize::from(ran.code == Some(0));
            }
        });
        while !sets.is_finished() {
            write(&home, file, &line(count));
            count += 1;
            // Bursts, with pauses in which a change can land. They grow as the file does.
            let pause = 150 + count as u64 / 2;
            thread::sleep(Duration::from_millis(if random.u8(..8) == 0 { pause } else { 3 }));
        }
    });
    wait_until("every line", || {
        let text = home.read(file);
        (0..count).all(|index| text.matches(&line(index)).count() == 1)
    });
}

#[test]
fn no_line_appended_to_dotenv_is_lost() {
    assert_no_line_is_lost(
        ENV,
        |n| format!("LINE_{n}=1\n"),
        |home, file, line| home.append(file, line),
    );
}

#[test]
fn no_save_of_config_yaml_by_rename_is_lost() {
    assert_no_line_is_lost(
        YAML,
        |n| format!("# line {n}\n"),
        |home, file, line| {
            let saved = home.write("saved", home.read(file) + line);
            fs::rename(saved, home.path().join(file)).unwrap();
        },
    );
}

#[test]
fn a_program_that_opened_the_file_before_a_change_still_writes_to_it() {
    let home = Home::new();
    let _daemon = home.start();
    let mut shell = OpenOptions::new().append(true).open(home.write(ENV, "A_TOKEN=1\n")).unwrap();
    config(&home, "set A_TOKEN 2").ok();
    shell.write_all(b"FIRST=1\nSEC").unwrap();
    wait_until("the whole line", || home.read(ENV) == "A_TOKEN=2\nFIRST=1\n");
    config(&home, "set A_TOKEN 3").ok();
    shell.write_all(b"OND=2").unwrap();
    drop(shell);
    wait_until("the rest", || home.read(ENV) == "A_TOKEN=3\nFIRST=1\nSECOND=2");

    let mut editor = OpenOptions::new().write(true).open(home.write(YAML, "a: 1\n")).unwrap();
    config(&home, "set a 2").ok();
    editor.rewind().and_then(|()| editor.write_all(b"b: 3\n")).unwrap();
    drop(editor);
    wait_until("the save", || home.read(YAML) == "b: 3\n");
}
