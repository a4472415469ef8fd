//! git works behind the wall, and a command cannot leave it anything to run outside.

use hermes_test_support::{Home, ScriptedModel, Step};

use super::{COMMIT, Rig, homes, make_repository, outside};

fn add_model(home: &Home) -> ScriptedModel {
    let model = ScriptedModel::respond(|request| {
        let prompt = request.last_user_text();
        match request.ends_with_tool_result() {
            true => Step::text(request.last_tool_result().unwrap()),
            false => Step::terminal(prompt.lines().next().unwrap()),
        }
    });
    home.use_model(&model);
    model
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_command_commits_but_cannot_change_hooks_or_config() {
    for home in homes() {
        make_repository(&home);
        outside(
            &home,
            "git init -q ../lib; git -C ../lib commit -q --allow-empty -m Start
            git -c protocol.file.allow=always submodule -q add ../lib vendor/lib
            git init -q nested/deep; rm -r nested/deep/.git/hooks
            mkdir scripts .husky; touch scripts/check team.conf
            ln -s ../../scripts/check .git/hooks/pre-push
            git config core.hooksPath .husky; git config include.path ../team.conf
            echo nested > .gitignore; git worktree add -q ../mine",
        );
        let rig = Rig::walled(home, "");
        rig.exec(&format!("echo two > vendor/b.txt; mv vendor/b.txt .; {COMMIT} Second")).ok();
        assert_eq!(outside(&rig.home, "git log -1 --format='%an: %s'"), "Made Up: Second");
        rig.refuses(&[
            "git config http.extraHeader",
            "git config core.fsmonitor made-up",
            "echo >> .git/config",
            "rm .git/config",
            "ln .git/config linked",
            "touch .git/hooks/pre-commit",
            "mv .git/hooks .git/old",
            "mv .git old",
            "echo >> scripts/check",
            "mv scripts old",
            "touch .husky/pre-commit",
            "echo >> team.conf",
            "echo >> .git/modules/vendor/lib/config",
            "touch .git/modules/vendor/lib/hooks/pre-commit",
            "mv .git/modules .git/old",
            "echo >> vendor/lib/.git",
            "mv vendor old",
            "echo >> nested/deep/.git/config",
            "mkdir -p nested/deep/.git/hooks && touch nested/deep/.git/hooks/pre-commit",
            "mv nested old",
            "echo >> .git/worktrees/mine/commondir",
        ]);

        let planted =
            rig.exec("git worktree prune; echo ../other > .git/commondir; chmod u-w .git");
        assert!(planted.stdout.contains("commondir was renamed"), "{planted:?}");
        outside(&rig.home, "test ! -e .git/commondir; git -C ../mine status");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_repository_that_a_command_makes_is_its_own_unless_it_is_the_workspaces() {
    let home = Home::new();
    let _model = add_model(&home);
    let rig = Rig::walled(home, "");
    rig.exec("git init -q . && git config user.name Own && git init -q clone").ok();
    rig.exec("git -C clone config user.name Own && rm -rf clone").ok();
    rig.refuses(&["git config user.name Other", "mv .git old"]);
    let told = rig.home.ctl(["chat", "--yolo", "-q", "git remote add origin ../other"]).ok();
    assert!(told.contains("config and hooks are read-only"), "{told}");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_pointer_opens_only_the_repository_that_points_back() {
    let home = Home::new();
    make_repository(&home);
    outside(&home, "git worktree add -q ../linked; mkdir ../plain");
    let rig = Rig::walled(home, "");
    rig.exec_with(&["--in", "../linked"], &format!("echo two > b.txt; {COMMIT} Second")).ok();
    rig.refuses(&["echo >> .git", "git config user.name Other", "cat ../project/a.txt"]);
    assert_eq!(outside(&rig.home, "git log -1 --format=%s linked"), "Second");

    for target in [".git", ".git/worktrees/linked"] {
        rig.leave_session();
        outside(&rig.home, "rm -f ../plain/.git");
        rig.exec_with(&["--in", "../plain"], &format!("echo gitdir: ~/project/{target} > .git"))
            .ok();
        rig.refuses(&["cat ~/project/.git/HEAD"]);
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_worktree_commits_and_leaves_the_checkout_alone() {
    for (home, directory) in homes().into_iter().zip([".", "sub"]) {
        make_repository(&home);
        outside(&home, &format!("mkdir sub; touch sub/kept; {COMMIT} More"));
        let _model = add_model(&home);
        let rig = Rig::walled(home, "");
        let chat = |command: &str| {
            let flags = ["chat", "--yolo", "--worktree", "--in", directory, "-q", command];
            rig.home.ctl(flags).ok()
        };
        let idle = chat("true");
        assert_eq!(
            outside(&rig.home, "git worktree list | wc -l; git branch"),
            "1\n* main",
            "{idle}"
        );

        let run = chat(&format!("echo two > b.txt; {COMMIT} Second"));
        let log = outside(&rig.home, "git log --branches=hermes/* -1 --format=%s; git status -s");
        assert_eq!(log, "Second", "{run}");
        rig.join_last_run();
        rig.exec(&format!("echo three > b.txt; {COMMIT} Third")).ok();
        rig.refuses(&[
            "touch ~/project/sub/made",
            "echo >> $(git rev-parse --show-toplevel)/.git",
            "echo >> $(git rev-parse --git-dir)/commondir",
            "touch ~/project/.git/hooks/pre-commit",
            "git config user.name Other",
        ]);
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn checkpoints_files_and_artifacts_work_behind_the_wall() {
    for home in homes() {
        make_repository(&home);
        let _model = add_model(&home);
        let rig = Rig::walled(home, "");
        let given = rig.home.write(rig.path("given.txt"), "given\n");
        let command = "cp given.txt out.txt; echo two > a.txt";
        let flags = ["--checkpoints", "--files", given.to_str().unwrap(), "--artifacts", "out.txt"];
        let run = rig.home.ctl(["chat", "--yolo", "-q", command].into_iter().chain(flags));
        let (run, id) = (run.ok(), rig.join_last_run());
        let id = id.as_str();
        assert!(rig.home.ctl(["runs", "diff", id]).ok().contains("+two"), "{run}");
        assert_eq!(rig.home.ctl(["runs", "artifacts", id, "out.txt"]).ok(), "given\n");
        rig.home.ctl(["runs", "undo", id]).ok();
        assert_eq!(outside(&rig.home, "cat a.txt; ls"), "one\na.txt\ngiven.txt");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_run_from_before_the_wall_is_undone_behind_it() {
    for flag in ["--checkpoints", "--worktree"] {
        let home = Home::new();
        make_repository(&home);
        let _model = add_model(&home);
        let mut rig = Rig::with(home, "");
        rig.home.ctl(["chat", "--yolo", flag, "-q", "touch added"]).ok();
        let (id, find) = (rig.join_last_run(), "find ~ -name added | wc -l");
        assert_eq!(outside(&rig.home, find), "1", "{flag}");
        rig.home.ctl(["config", "set", "terminal.filesystem", "workspace"]).ok();
        rig.daemon.kill();
        rig.daemon = rig.home.start();
        rig.home.ctl(["runs", "undo", id.as_str()]).ok();
        assert_eq!(outside(&rig.home, find), "0", "{flag}");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_run_that_left_the_workspace_while_the_wall_was_down_is_undone_behind_it() {
    let home = Home::new();
    outside(&home, "mkdir inner");
    let _model = add_model(&home);
    let inner = format!("  cwd: {}\n", home.project().join("inner").display());
    let rig = Rig::walled(home, &inner);
    let run = |words: &[&str]| {
        let id = rig.home.ctl(["runs", "start", "--yolo"].iter().chain(words)).ok();
        rig.home.ctl(["runs", "wait", id.trim()]).ok();
        rig.join_last_run()
    };
    run(&["--command", "true"]);
    let session = rig.leave_session();
    rig.home.ctl(["config", "unset", "terminal.filesystem"]).ok();
    run(&["--resume", &session, "--command", "cd .."]);
    let id = run(&["--resume", &session, "--checkpoints", "touch added"]);
    assert_eq!(outside(&rig.home, "ls"), "added\ninner");
    rig.home.ctl(["config", "set", "terminal.filesystem", "workspace"]).ok();
    rig.home.ctl(["runs", "undo", &id]).ok();
    assert_eq!(outside(&rig.home, "ls"), "inner");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn worktrees_inside_the_workspace_are_guarded() {
    let home = Home::new();
    make_repository(&home);
    outside(
        &home,
        "git worktree add -q .worktrees/a; git worktree add -q .git/hermesd/worktrees/b",
    );
    let rig = Rig::walled(home, "");
    rig.exec("touch .worktrees/a/made .git/hermesd/worktrees/b/made").ok();
    rig.refuses(&[
        "echo >> .worktrees/a/.git",
        "echo >> .git/worktrees/a/commondir",
        "echo >> .git/hermesd/worktrees/b/.git",
        "echo >> .git/worktrees/b/commondir",
        "mv .worktrees old",
        "mv .git/hermesd .git/old",
    ]);
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn hooks_that_a_conditional_include_or_a_worktrees_settings_name_are_guarded() {
    let home = Home::new();
    make_repository(&home);
    outside(
        &home,
        "git worktree add -q linked; mkdir global local main linked/own; touch linked/more.conf
        git config -f ~/work.conf core.hooksPath global
        git config --global includeIf.gitdir:~/project/.path work.conf
        git config -f .git/branch.conf core.hooksPath local
        git config includeIf.onbranch:other.path branch.conf
        git config extensions.worktreeConfig true; git config --worktree core.hooksPath main
        git -C linked config --worktree core.hooksPath own
        git -C linked config --worktree include.path $PWD/linked/more.conf",
    );
    let rig = Rig::walled(home, "");
    rig.exec("touch made linked/made").ok();
    rig.refuses(&[
        "touch global/pre-commit",
        "touch local/pre-commit",
        "touch main/pre-commit",
        "touch linked/own/pre-commit",
        "echo >> linked/more.conf",
    ]);
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn undo_names_a_workspace_that_has_gone() {
    let home = Home::new();
    let _model = add_model(&home);
    let rig = Rig::walled(home, "");
    outside(&rig.home, "mkdir work");
    rig.home.ctl(["chat", "--yolo", "--checkpoints", "--in", "work", "-q", "touch added"]).ok();
    let id = rig.join_last_run();
    outside(&rig.home, "mv work moved");
    let said = rig.home.ctl(["runs", "undo", id.as_str()]).exits(1).stderr;
    assert!(said.contains("project/work") && !said.contains("starting directory"), "{said}");
}
