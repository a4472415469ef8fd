//! What a command's environment does for it: programs in the home, and nobody to wait for.

use hermes_test_support::Home;

use super::exec;

#[test]
fn programs_in_the_home_end_the_path_of_commands_logins_and_secret_sources() {
    let home = Home::new();
    home.write_script("node/bin/from-node", "#!/bin/sh\necho node\n");
    home.write_script("bin/from-bin", "#!/bin/sh\necho FETCHED=made-up-fetched\n");
    home.write("config.yaml", "secrets: {command: {enabled: true, command: from-bin}}\nterminal: {env_passthrough: [FETCHED]}\n");
    let _daemon = home.start();
    assert_eq!(exec(&home, "from-node; echo ${#FETCHED}").ok(), "node\n15\n");
    let (path, own) = (exec(&home, "echo $PATH").ok(), home.path().display());
    assert!(path.ends_with(&format!(":{own}/node/bin:{own}/bin\n")), "{path}");
    assert_eq!(path.matches("/.hermes/").count(), 2, "{path}");

    home.ctl(["config", "set", "terminal.credential_files", "[bin/npx]"]).ok();
    assert!(home.ctl(["sandbox", "check"]).stdout.contains("hold programs"));
}

#[test]
#[ignore = "needs git"]
fn git_waits_for_no_editor_or_password_unless_the_command_brings_its_own() {
    let home = Home::new();
    let waits = home.write_script(home.user_dir().join("waits"), "#!/bin/sh\nsleep 600\n");
    let home = home.env("EDITOR", &waits).env("SSH_ASKPASS", &waits);
    let config =
        format!("[user]\nname=a\nemail=a@example.com\n[core]\neditor={}\n", waits.display());
    home.write(home.user_dir().join(".gitconfig"), config);
    let _daemon = home.start();
    let amend = "commit -q --allow-empty --amend; git log -1 --format=%s";
    exec(&home, "git init -q; git commit -q --allow-empty -m first").ok();
    assert_eq!(exec(&home, &format!("git {amend}; git rebase -qi --root")).ok(), "first\n");
    assert_eq!(exec(&home, &format!("git -c core.editor=vim {amend}")).ok(), "first\n");
    let own = format!("git -c core.editor='sed -i s/first/second/' {amend}");
    assert_eq!(exec(&home, &own).ok(), "second\n");
    let asked = exec(&home, "echo url=https://git.invalid | git credential fill").exits(128);
    assert!(asked.stdout.contains("prompts disabled"), "{asked:?}");
    exec(&home, "git config core.askPass echo").ok();
    let given = exec(&home, "echo url=https://git.invalid | git credential fill").ok();
    assert!(given.contains("password=Password for"), "{given}");
}

#[test]
fn a_profile_can_have_a_home_of_its_own() {
    let home = Home::new();
    home.write("config.yaml", "terminal: {home_mode: profile}\n");
    let _daemon = home.start();
    exec(&home, "echo kept > ~/.toolrc").ok();
    assert_eq!(home.read("home/.toolrc"), "kept\n");
}
