use hermes_fuzz::{Target, fields};

use super::NoProxy;

#[test]
fn no_proxy() {
    let seeds = [
        "a.test, .b.test *.c.test:80\0x.a.test\0b.test",
        "10.0.0.0/8,[::1]:80,fd00::/8\0[fd00::1]\0*",
        "localhost:81,10.0.0.1\0LOCALHOST.\0localhost",
    ];
    let words = ", . * *. : :80 :65536 / /0 /33 [ ] :: a.test 10.0.0.1";
    Target { seeds: &seeds, words, cases: 2000, linear: true, check }.run();
}

fn check(input: &[u8]) {
    let [list, host, other] = fields(input);
    let covers = |list: &str, host: &str| NoProxy(list.to_ascii_lowercase()).covers(host, 80);
    let is_covered = covers(&list, &host);

    // Each entry stands alone, however broken its neighbours are.
    assert_eq!(covers(&format!("{list},{other}"), &host), is_covered || covers(&other, &host));
    assert!(covers(&format!("{list} *"), &host));
    assert_eq!(covers(&list, &host.to_ascii_uppercase()), is_covered);
    assert!(is_covered || !NoProxy(list.to_ascii_lowercase()).covers_every_port(&host));

    // A name goes past the proxy only if the list has `*` or names its last label.
    if !list.contains('*') && !list.to_ascii_lowercase().contains("unlisted") {
        assert!(!covers(&list, &format!("{host}.unlisted")));
    }
}
