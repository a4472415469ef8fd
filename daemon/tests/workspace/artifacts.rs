use std::fs;

use serde_json::json;

use super::{Rig, SECRET, left_out, warnings};
use crate::http::server::id_of;

#[test]
fn artifacts_are_kept_as_they_were_and_served_by_both_doors() {
    let rig = Rig::in_repository();
    let make = "$ mkdir -p dist/deep other; echo dist > .gitignore; echo r > report.xml; \
        echo n > other/no.xml; echo odd > 'dist/deep/a b#%.txt'; : > dist/empty; \
        head -c 2097152 /dev/urandom > dist/app.bin; cd other";
    let run = rig.run(make, json!({"artifacts": ["*.xml", "dist", "**/*.none"]}));
    let listed = json!([
        {"path": "dist/app.bin", "bytes": 2 << 20},
        {"path": "dist/deep/a b#%.txt", "bytes": 4},
        {"path": "dist/empty", "bytes": 0},
        {"path": "report.xml", "bytes": 2},
    ]);
    assert_eq!(run["receipt"]["artifacts"], listed);
    assert!(warnings(&run).contains("*.none"), "{run}");
    let app = fs::read(rig.project.join("dist/app.bin")).unwrap();
    rig.sh("rm -r dist report.xml");

    assert_eq!(rig.get(&run, "artifacts").ok()["data"], listed);
    let reply = rig.get(&run, "artifacts/dist/deep/a%20b%23%25.txt");
    assert_eq!(reply.header("Content-Type"), Some("application/octet-stream"));
    assert_eq!(reply.text(), "odd\n");
    assert_eq!(rig.get(&run, "artifacts/report.xml").text(), "r\n");
    for path in ["a.txt", "../diff", "dist", "%2e%2e/changes"] {
        rig.get(&run, &format!("artifacts/{path}")).refused(404, "artifact_not_found");
    }

    let id = id_of(&run, "run_id");
    assert_eq!(rig.home.ctl(["runs", "artifacts", &id, "--json"]).json(), listed);
    assert_eq!(rig.home.ctl(["runs", "artifacts", &id, "report.xml"]).ok(), "r\n");
    let save = ["runs", "artifacts", &id, "-o", "saved"];
    assert!(rig.home.ctl(save).ok().contains("dist/app.bin"));
    assert!(fs::read(rig.project.join("saved/dist/app.bin")).unwrap() == app);
    assert!(rig.home.ctl(save).exits(1).stderr.contains("--force"));
}

#[test]
fn no_artifact_is_a_link_a_refused_file_a_secret_or_too_large() {
    let rig = Rig::new();
    rig.set("DEPLOY_TOKEN", SECRET);
    rig.sh(&format!(
        "mkdir ../outside; echo private > ../outside/file; ln -s ../outside dir; \
         ln -s ../outside/file link; mkfifo pipe; echo A=1 > .env; truncate -s 33M huge; \
         echo 'token {SECRET}' > log; printf '\\0{SECRET}' > core; touch {SECRET}; \
         iconv -t UTF-16 log > wide"
    ));
    let run = rig.run("look", json!({"artifacts": ["**", "dir/file", "dir/*"]}));
    assert_eq!(run["receipt"]["artifacts"], json!([{"path": "log", "bytes": 23}]));
    assert_eq!(rig.get(&run, "artifacts/log").text(), "token [hermesd:masked]\n");
    let expected = [
        "secret core",
        "secret [hermesd:masked]",
        "secret wide",
        "size huge",
        "refused .env",
        "link dir",
        "link link",
        "unreadable pipe",
    ];
    assert_eq!(left_out(&run), expected);
}
