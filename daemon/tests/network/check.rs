//! `hermesctl sandbox check` on the network wall and on placeholders.

use super::rig::{WALLS, with_both_users};
use crate::walls::check::results;

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_check_reports_what_each_mode_really_stops() {
    with_both_users(WALLS, |rig| {
        for (mode, network, secrets) in [
            ("allowlist", &["holds", "holds"][..], ["holds", "holds"]),
            ("audit", &["holds", "open"][..], ["holds", "holds"]),
            ("none", &["holds", "holds"][..], ["holds", "untried"]),
            ("host", &["open"][..], ["holds", "holds"]),
        ] {
            rig.set("terminal.network", mode);
            let check = rig.home.ctl(["sandbox", "check", "--json"]).json();
            assert_eq!(results(&check, "network"), network, "{mode}: {check}");
            assert_eq!(results(&check, "secrets"), secrets, "{mode}: {check}");
        }
        assert_eq!(rig.log(), "ready\n");
    });
}
