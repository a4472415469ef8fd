//! A place for skills that is named but missing.

use std::os::unix::fs::symlink;

use super::{Rig, homes, outside};

const SKILL: &str = "---\nname: made\ndescription: Made up\n---\nText.\n";

#[test]
#[ignore = "needs user namespaces"]
fn a_command_cannot_make_it_and_the_operator_still_can() {
    for home in homes() {
        home.write("skills/file/notes", "");
        for (target, link) in [("project/linked", "linked"), ("project/one.md", "file/SKILL.md")] {
            symlink(home.user_dir().join(target), home.path().join("skills").join(link)).unwrap();
        }
        outside(&home, "mkdir held; touch held/blocked");
        let named = "[~/project/team/skills, workspace/skills, ~/project/held/blocked/skills]";
        let rig = Rig::with(home, &format!("skills:\n  external_dirs: {named}\n"));
        let plant = |directory| format!("mkdir -p {directory} && touch {directory}/SKILL.md");
        rig.refuses(&[
            &plant("team/skills/a"),
            &plant("linked"),
            &plant("$HERMES_HOME/workspace/skills/a"),
            "echo text > one.md",
            "mv team old",
            "rm held/blocked",
        ]);

        rig.home.write(rig.path("project/team/skills/made/SKILL.md"), SKILL);
        assert!(rig.home.ctl(["skills", "list"]).ok().contains("Made up"));
    }
}
